// The language, notices and event dispatch. Users' text arrives escaped, in HTML that the server renders.
const NOTICE_MS = 6000;
const MIN_ERROR_MS = 3000;

export const $ = (id) => document.getElementById(id);
export const selectAll = (selector, root = document) => [...root.querySelectorAll(selector)];

const MESSAGES = JSON.parse($("messages").textContent);
export let language = (localStorage.getItem("wenlei-language") ?? navigator.language).startsWith("zh") ? "zh" : "en";

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  localStorage.setItem("wenlei-language", language);
}

export function translate(key, values = {}) {
  return MESSAGES[language][key].replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString("en"));
}

let errorTime = -Infinity;

// The click that leaves a screen also saves its field, and an error from that must stay readable.
export function clearOldError() {
  if (performance.now() - errorTime > MIN_ERROR_MS) showError("");
}

// An error stays until the next action, since it may say that a label was not saved.
export function showError(text) {
  $("error").textContent = text;
  $("error").hidden = !text;
  if (!text) return;
  $("notice").hidden = true;
  errorTime = performance.now();
}

let noticeTimer;

// `actions` maps a message key to the handler of a button.
export function showNotice(text, actions = {}) {
  const buttons = Object.entries(actions).map(([key, onclick]) =>
    Object.assign(document.createElement("button"), { className: "link", name: key, textContent: translate(key), onclick }),
  );
  $("notice").replaceChildren(text, ...buttons);
  $("notice").hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ($("notice").hidden = true), NOTICE_MS * (1 + buttons.length) + 40 * text.length);
}

// Safari ends a composition before the key that ended it arrives, and marks that key only by this code.
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

// Calls the first of `handlers`, which are keyed by selector, that matches the event's target.
export function dispatch(event, handlers = {}) {
  for (const [selector, handler] of Object.entries(handlers)) {
    const element = event.target.closest?.(selector);
    if (!element) continue;
    if (event.type === "submit") event.preventDefault();
    handler(element, event);
    return true;
  }
  return false;
}
