// Routing, and the controls that all screens share.
import { download, enqueue, reportErrors, requestJson } from "./api.js";
import * as classes from "./classes.js";
import * as data from "./data.js";
import * as label from "./label.js";
import * as list from "./list.js";
import { $, clearOldError, dispatch, language, selectAll, showNotice, switchLanguage, translate } from "./page.js";
import { clearChanges } from "./undo.js";
import { getRoute, refresh, render, setQuery } from "./view.js";

const POLL_MS = 700;
const SCREENS = { data, classes, label, list, progress: {}, history: {}, export: {} };
const getScreen = () => (Object.hasOwn(SCREENS, getRoute().name) ? SCREENS[getRoute().name] : null);

async function open() {
  document.documentElement.lang = language;
  for (const element of selectAll("[data-message]")) element.textContent = translate(element.dataset.message);
  if (!getScreen()) {
    const state = await requestJson("/api/state");
    history.replaceState(null, "", !state.documents ? "#data" : state.classes.length < 2 ? "#classes" : "#label");
  }
  await (getScreen().open ?? render)();
  $("key-form").hidden = true;
}

async function runWhileDisabled(button, action) {
  button.disabled = true;
  try {
    await action();
  } finally {
    button.disabled = false;
  }
}

function postButton(button) {
  const { post: route, body = "{}", confirm: question, then: nextScreen } = button.dataset;
  if (question && !confirm(question)) return;
  enqueue(() =>
    runWhileDisabled(button, async () => {
      const result = await requestJson(route, JSON.parse(body));
      clearChanges();
      if (nextScreen) location.hash = nextScreen;
      else await open();
      if (result?.message) showNotice(result.message);
    }),
  );
}

// The choice is kept in the address, so that it survives every render and reload.
function storeChoice(field) {
  const { query } = getRoute();
  query.set(field.name, field.value);
  query.delete("page");
  setQuery(query);
  enqueue(render);
}

function downloadFile(button) {
  reportErrors(() => runWhileDisabled(button, () => download(`${button.dataset.download}?${getRoute().query}`)));
}

const SHARED_HANDLERS = {
  click: {
    "[data-post]": postButton,
    "[data-download]": downloadFile,
    "#language": () => (switchLanguage(), enqueue(open)),
  },
  change: { "[data-query]": storeChoice },
  submit: {
    "#key-form": () => (sessionStorage.setItem("wenlei-key", $("key").value.trim()), enqueue(open)),
    form: () => {},
  },
};

// The second click of a double click would land on the next document or row, which nobody has read.
function ignoreRepeatedClick(event) {
  if (event.detail < 2 || !event.target.closest("a, button") || event.target.closest(".pages")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", ignoreRepeatedClick, { capture: true });
for (const type of ["click", "change", "input", "focusout", "compositionend", "submit"]) {
  document.addEventListener(type, (event) => dispatch(event, getScreen()?.[type]) || dispatch(event, SHARED_HANDLERS[type]));
}
document.addEventListener("keydown", (event) => getScreen()?.keydown?.(event));
// A file that is dropped on any screen is imported. By default the browser would leave the page to show it.
document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.addEventListener("drop", data.handleDrop);
addEventListener("hashchange", () => enqueue(() => (clearOldError(), open()), { keepError: true }));

let isPolling = false;
setInterval(async () => {
  if (isPolling || document.hidden) return;
  isPolling = true;
  if (getScreen()?.poll) await getScreen().poll();
  else if (document.querySelector("[data-poll]")) await enqueue(refresh, { keepError: true });
  isPolling = false;
}, POLL_MS);
enqueue(open);
