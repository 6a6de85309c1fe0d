// The List screen: search, and bulk actions.
import { enqueue, requestJson } from "./api.js";
import { $, isComposing, selectAll, showNotice, translate } from "./page.js";
import { pushChange, undoChange } from "./undo.js";
import { getRoute, refresh, render, setQuery, updateOnRejection } from "./view.js";

const DEBOUNCE_MS = 200;
let selection = {}; // Each selected document's version, on any page.
let debounceTimer;

const getRows = () => selectAll("[data-document]");
const getSelectedRows = () => getRows().filter((row) => row.dataset.document in selection);

export async function open() {
  selection = {};
  await render();
}

async function reloadResults({ keepSelection = false } = {}) {
  if (!$("results")) return;
  await refresh();
  if (!keepSelection) selection = {};
  showSelection();
}

function showSelection() {
  const count = Object.keys(selection).length;
  for (const row of getRows()) row.querySelector("input").checked = row.dataset.document in selection;
  $("select-page").checked = count > 0 && getSelectedRows().length === getRows().length;
  $("selected").textContent = count ? translate("selected", { count }) : "";
  $("actions").disabled = !count;
  $("bulk-accept").disabled = count > getSelectedRows().length; // Only a suggestion that is shown can be accepted.
}

function selectRows(rows, isSelected) {
  for (const { dataset } of rows) {
    if (isSelected) selection[dataset.document] = Number(dataset.version);
    else delete selection[dataset.document];
  }
  showSelection();
}

async function selectAllMatches() {
  selection = (await requestJson(`/api/documents?${getRoute().query}`)).documents;
  showSelection();
}

function search(page) {
  clearTimeout(debounceTimer);
  if (!$("filters")) return;
  const query = new URLSearchParams([...new FormData($("filters"))].filter(([, value]) => value));
  if (page) query.set("page", page);
  setQuery(query);
  enqueue(() => reloadResults({ keepSelection: Boolean(page) }));
}

function scheduleSearch(field, event) {
  clearTimeout(debounceTimer);
  if (!event.isComposing) debounceTimer = setTimeout(search, DEBOUNCE_MS);
}

// A notice's buttons outlive this screen, so the screen that is shown then is asked to reopen.
function undoAndReload(change) {
  enqueue(async () => {
    await undoChange(change);
    if ($("results")) await reloadResults();
    else dispatchEvent(new Event("hashchange"));
  });
}

function saveLabels(route, body) {
  enqueue(async () => {
    const result = await updateOnRejection(requestJson(route, body), reloadResults);
    const { change, saved = 1, protected: protectedIds = [] } = result;
    const messages = [translate("savedCount", { count: saved })];
    const actions = {};
    if (protectedIds.length) {
      const documents = Object.fromEntries(protectedIds.map((id) => [id, body.documents[id]]));
      messages.push(translate("protected", { count: protectedIds.length }));
      actions.overwrite = () => saveLabels(route, { ...body, documents, overwrite: true });
    }
    if (change) {
      pushChange(change);
      actions.undo = () => undoAndReload(change);
    }
    await reloadResults();
    showNotice(messages.join(" "), actions);
  });
}

function acceptSuggestions() {
  const rows = getSelectedRows().filter((row) => row.dataset.suggestion !== "null");
  const mapRows = (getValue) => Object.fromEntries(rows.map(({ dataset }) => [dataset.document, getValue(dataset)]));
  if (!rows.length) return showNotice(translate("savedCount", { count: 0 }));
  saveLabels("/api/bulk", {
    documents: mapRows((dataset) => Number(dataset.version)),
    classes: mapRows((dataset) => JSON.parse(dataset.suggestion)),
  });
}

function acceptSuggestion(button) {
  const { document: id, version, suggestion } = button.closest("li").dataset;
  saveLabels("/api/labels", { documents: { [id]: Number(version) }, classes: JSON.parse(suggestion) });
}

function applyClass(action) {
  if (!$("bulk-class").value) return $("bulk-class").focus();
  saveLabels("/api/bulk", { documents: { ...selection }, action, classes: [Number($("bulk-class").value)] });
}

export function keydown(event) {
  const isTyping = event.target.matches("#words, select, #key") || isComposing(event);
  if (event.code === "KeyZ" && !event.repeat && !event.altKey && !isTyping) undoAndReload();
}

export const click = {
  "[data-page]": (button) => (search(button.dataset.page), scrollTo(0, 0)),
  "#select-all": () => enqueue(selectAllMatches),
  "#bulk-label": () => applyClass("label"),
  "#bulk-add": () => applyClass("add"),
  "#bulk-accept": acceptSuggestions,
  "#bulk-clear": () => saveLabels("/api/bulk", { documents: { ...selection }, action: "clear" }),
  ".suggested": acceptSuggestion,
};
export const change = {
  "#filters select": () => search(),
  "#select-page": (box) => (box.checked || (selection = {}), selectRows(getRows(), box.checked)),
  "[data-document] input": (box) => selectRows([box.closest("li")], box.checked),
};
export const input = { "#words": scheduleSearch };
export const compositionend = input;
export const submit = { "#filters": () => search() };
