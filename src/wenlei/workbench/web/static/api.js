// Requests to the workbench, and the queue that runs one action at a time.
import { $, language, showError, showNotice, translate } from "./page.js";

export class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// A launch's token is shared with the other tabs, and is removed from the address. A typed key stays in its tab.
const token = new URLSearchParams(location.search).get("token");
if (token) {
  localStorage.setItem("wenlei-token", token);
  sessionStorage.removeItem("wenlei-key");
  history.replaceState(null, "", location.pathname + location.hash);
}

export async function request(route, body) {
  const typedKey = sessionStorage.getItem("wenlei-key");
  const key = typedKey ?? localStorage.getItem("wenlei-token");
  const headers = { "Accept-Language": language, ...(key && { Authorization: `Bearer ${key}` }) };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const outage = translate(body ? "unsaved" : "unreachable");
  const response = await fetch(route, { method: body ? "POST" : "GET", body, headers, cache: "no-store" }).catch(() => {
    throw new RequestError(outage);
  });
  if (response.ok) return response;
  if (response.status === 401) {
    $("key-form").hidden = false;
    sessionStorage.removeItem("wenlei-key");
    throw new RequestError(typedKey ? translate("wrongKey") : body ? translate("keyHelp") : "", 401);
  }
  const error = await response.json().catch(() => null);
  throw new RequestError(error?.detail ?? outage, response.status);
}

export async function requestJson(route, body) {
  const response = await request(route, body);
  return response.status === 204 ? null : response.json();
}

let queue = Promise.resolve();

// Actions run in order, so that each starts from the result of the previous one.
export function enqueue(action, { keepError = false } = {}) {
  queue = queue.then(async () => {
    if (!keepError) showError("");
    await reportErrors(action);
  });
  return queue;
}

export async function reportErrors(action) {
  try {
    await action();
  } catch (error) {
    if (error instanceof RequestError) showError(error.message);
    else reportError(error);
  }
}

export async function download(route) {
  const response = await request(route);
  const link = document.createElement("a");
  link.download = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  const warnings = decodeURIComponent(response.headers.get("Wenlei-Warnings"));
  if (warnings) showNotice(warnings);
}
