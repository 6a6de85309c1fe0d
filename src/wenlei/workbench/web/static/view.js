// Inserts a screen that the server rendered, whole or in part.
import { request } from "./api.js";
import { $, selectAll } from "./page.js";

export function getRoute() {
  const [name, query] = location.hash.slice(1).split("?");
  return { name, query: new URLSearchParams(query) };
}

// Neither adds an entry to the browser's history nor renders.
export function setQuery(query) {
  history.replaceState(null, "", `#${getRoute().name}${String(query) && `?${query}`}`);
}

export function showHtml(html) {
  $("screen").innerHTML = html;
}

const fetchScreen = async (name, query) => (await request(`/screens/${name}?${query}`)).text();

export async function render() {
  const { name, query } = getRoute();
  // An action may end after the person has left for the labelling screen, which renders itself.
  if (name !== "label") showHtml(await fetchScreen(name, query));
}

// Replaces only the parts marked `data-live`, so that typing elsewhere is not disturbed. Returns the new screen.
export async function refresh() {
  const { name, query } = getRoute();
  const shownName = document.querySelector("main").id;
  const template = document.createElement("template");
  if (shownName === "label") return template.content;
  template.innerHTML = await fetchScreen(shownName, name === shownName ? query : "");
  for (const part of selectAll("[data-live]", template.content)) {
    const old = $(part.id);
    if (old && !old.isEqualNode(part)) old.replaceWith(part);
  }
  return template.content;
}

// A rejected request may mean that the screen is out of date, so `update` runs before the error shows.
export async function updateOnRejection(pendingRequest, update) {
  try {
    return await pendingRequest;
  } catch (error) {
    if (error.status === 409 || error.status === 422) await update();
    throw error;
  }
}
