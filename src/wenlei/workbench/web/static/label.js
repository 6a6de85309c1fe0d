// The labelling screen: one document at a time, and one key for each decision.
import { enqueue, requestJson } from "./api.js";
import { $, isComposing, selectAll } from "./page.js";
import { pushChange, undoChange } from "./undo.js";
import { getRoute, setQuery, showHtml, updateOnRejection } from "./view.js";

const SCROLL_PAGES = { ArrowDown: 0.25, ArrowUp: -0.25, PageDown: 0.9, PageUp: -0.9 };

// Not kept in storage, which a duplicated tab would share.
const tab = String(crypto.getRandomValues(new Uint32Array(1))[0]);
let card = null;
let isDeciding = false;

const isMultiLabel = () => $("task").dataset.several === "true";
const getPressedIds = () => selectAll('.choice[aria-pressed="true"]').map((choice) => Number(choice.value));
const fetchCard = () => requestJson(`/api/next?tab=${tab}&${getRoute().query}`);

function showCard(nextCard) {
  showHtml(nextCard.html);
  card = nextCard;
}

export async function open() {
  card = null; // If the next document does not arrive, no key may decide the previous one again.
  showCard(await fetchCard());
}

// A key that is pressed before the next document shows is dropped, since nobody has read that document.
async function runExclusively(action) {
  if (isDeciding) return;
  isDeciding = true;
  await enqueue(action);
  isDeciding = false;
}

function openDocument(documentId) {
  const { name, query } = getRoute();
  if (name !== "label") return;
  if (documentId === undefined) query.delete("document");
  else query.set("document", documentId);
  setQuery(query);
  return open();
}

function saveDecision(action, classes = []) {
  const decidedCard = card;
  runExclusively(async () => {
    if (!decidedCard) return open();
    const body = { documents: { [decidedCard.document]: decidedCard.version }, action, classes, tab };
    const { change } = await updateOnRejection(requestJson("/api/labels", body), () => openDocument(decidedCard.document));
    pushChange(change);
    await openDocument();
  });
}

// A document that has a label keeps it. In a review, it also stays on the list.
function skipDocument() {
  if (!card?.labelled) return saveDecision("skip");
  runExclusively(() => {
    const { query } = getRoute();
    if (card?.reason === "suspect") query.set("review", Number(query.get("review")) + 1);
    setQuery(query);
    return openDocument();
  });
}

const undoDecision = () => runExclusively(async () => openDocument(await undoChange()));

function chooseClass(choice) {
  if (!choice) return;
  if (!isMultiLabel()) return saveDecision("label", [Number(choice.value)]);
  choice.setAttribute("aria-pressed", choice.getAttribute("aria-pressed") !== "true");
  closeSearch();
}

function acceptProposal() {
  if ($("accept")) saveDecision("label", getPressedIds());
}

function filterChoices() {
  const term = $("find").value.trim().toLowerCase();
  for (const choice of selectAll(".choice")) {
    choice.hidden = !choice.dataset.words.includes(term);
    choice.classList.remove("best");
  }
  const matches = term ? selectAll(".choice:not([hidden])") : [];
  const best =
    matches.find((choice) => choice.dataset.name === term) ??
    matches.find((choice) => choice.dataset.name.includes(term)) ??
    matches[0];
  best?.classList.add("best");
  best?.scrollIntoView({ block: "nearest" });
}

function closeSearch() {
  $("find").value = "";
  filterChoices();
  document.activeElement.blur(); // So that Enter saves, and does not press that class again.
}

// Keyed by physical key, so that the shortcuts work with any layout or input method.
const SHORTCUTS = {
  Enter: acceptProposal,
  NumpadEnter: acceptProposal,
  KeyS: skipDocument,
  KeyZ: undoDecision,
  Slash: () => $("find").focus(),
};

export function keydown(event) {
  if (isComposing(event) || event.altKey || !$("key-form").hidden) return;
  if (event.target.id === "find") {
    if (event.key === "Enter" && !event.repeat) chooseClass(document.querySelector(".choice.best"));
    if (event.key === "Escape") closeSearch();
    return;
  }
  const text = $("text");
  if (Object.hasOwn(SCROLL_PAGES, event.key) && text?.scrollHeight > text?.clientHeight) {
    event.preventDefault();
    return text.scrollBy(0, SCROLL_PAGES[event.key] * text.clientHeight);
  }
  if (event.repeat || (event.code !== "KeyZ" && (!text || event.ctrlKey || event.metaKey))) return;
  if (event.key === "Enter" && event.target.closest("a, button")) return;
  const digit = /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];
  const action = digit ? () => chooseClass(selectAll(".choice")[(Number(digit) + 9) % 10]) : SHORTCUTS[event.code];
  if (!action) return;
  event.preventDefault();
  action();
}

const isSearching = () => $("find").value || document.activeElement === $("find");
const isAwaitingModel = () =>
  document.querySelector("[data-awaits-model]") && !isSearching() && !getPressedIds().length && !$("text").scrollTop;

// A missing suggestion is shown once the model has one. A suggestion that is shown never changes.
export async function poll() {
  if (!isAwaitingModel()) return;
  const state = await requestJson("/api/state").catch(() => null);
  if (!state || state.learning) return;
  const showSuggestion = async () => {
    const nextCard = await fetchCard();
    // Checked again, since the person may have begun to choose meanwhile.
    if (isAwaitingModel() && nextCard.document === card?.document) showCard(nextCard);
  };
  await enqueue(showSuggestion, { keepError: true });
}

export const click = { ".choice": chooseClass, "#accept": acceptProposal, "#skip": skipDocument, "#undo": undoDecision };
export const input = { "#find": filterChoices };
