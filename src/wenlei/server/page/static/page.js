// User text is inserted only as text nodes, or escaped in server-rendered fragments.
const MAX_DISPLAYED_CLASSES = 40;
const MODEL_POLL_MS = 5000;
const FILE_OPTIONS = ["text_column", "sheet", "encoding", "delimiter", "prefix"];

const $ = (id) => document.getElementById(id);
const STRINGS = JSON.parse($("strings").textContent);
const state = {
  language: (localStorage.getItem("wenlei-language") ?? navigator.language).startsWith("zh") ? "zh" : "en",
  key: sessionStorage.getItem("wenlei-key"),
  info: null,
  modelReloaded: false,
  error: null, // a DisplayError
  result: null, // {body, model}
  upload: null, // {file, options, notices, controller, and then error or output}
};

function translate(key, values = {}) {
  return STRINGS[state.language][key].replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString("en"));
}

function createElement(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // A screen reader would announce it again.
  $(id).hidden = !text;
}

// Has a `key` of STRINGS, or the server's `detail` and `candidates` in `values`.
class DisplayError extends Error {
  constructor(key, values = {}) {
    super();
    Object.assign(this, { key, values });
  }
  get text() {
    return this.key ? translate(this.key, this.values) : (this.values.detail ?? "");
  }
  get isOutage() {
    return this.key === "unreachable" || this.key === "proxyFailed";
  }
}
const toDisplayError = (error) => (error instanceof DisplayError ? error : new DisplayError("unreachable"));

async function fetchRoute(route, body, signal) {
  const headers = { "Accept-Language": state.language };
  if (state.key) headers.Authorization = `Bearer ${state.key}`;
  const url = document.documentElement.dataset.root + route;
  const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, signal });
  if (response.ok) return response;
  if (response.status === 401) {
    $("main").hidden = true;
    $("key-form").hidden = false;
    $("key").focus();
    throw new DisplayError(state.key && "wrongKey");
  }
  const payload = await response.json().catch(() => null);
  if (payload?.detail) throw new DisplayError(null, payload);
  throw new DisplayError(response.status === 413 ? "proxyTooLarge" : "proxyFailed", { count: response.status });
}

async function loadInfo() {
  const info = await (await fetchRoute("/info")).json();
  if (state.info && state.info.id !== info.id) state.modelReloaded = true;
  state.info = info;
  if (state.error?.isOutage) state.error = null;
  if (state.upload?.error?.isOutage || state.upload?.error?.key === "wrongKey") {
    state.upload.error = new DisplayError();
    renderUpload();
  }
  $("key-form").hidden = true;
  $("main").hidden = false;
}

async function initialize() {
  state.error = await loadInfo().then(() => null, toDisplayError);
  render();
  $("text").focus();
}

function pollModel() {
  if (!document.hidden && $("key-form").hidden) loadInfo().then(render, () => {});
}

const toFraction = (percentage) => Number(percentage) / 100;
const buildRequestBody = () => JSON.stringify({ texts: [$("text").value], min_confidence: toFraction($("text-min-confidence").value) });

// The browser's own message is in the browser's language, and the server's gives a range of 0 to 1.
function checkMinConfidence(id) {
  if (!$(id).validity.valid) throw new DisplayError("invalidConfidence");
}

let latestRequestId = 0;
async function classify(body = null) {
  const requestId = ++latestRequestId;
  let result = null, html = "", error = null;
  $("result-card").ariaBusy = "true";
  try {
    if (!body) checkMinConfidence("text-min-confidence");
    body ??= buildRequestBody();
    if (new Blob([body]).size > state.info.limits.max_body_mb * 2 ** 20) {
      throw new DisplayError("textTooLarge", { count: state.info.limits.max_body_mb });
    }
    const response = await fetchRoute("/page/answer", body);
    [html, result] = [await response.text(), { body, model: response.headers.get("Wenlei-Model") }];
    state.modelReloaded = false; // The notice has been shown.
    if (result.model !== state.info.id) await loadInfo();
  } catch (caught) {
    error = toDisplayError(caught);
  }
  if (requestId !== latestRequestId) return;
  Object.assign(state, { result, error });
  $("result-card").ariaBusy = "false";
  const showsAttention = $("show-attention")?.checked;
  $("result").innerHTML = html;
  if (showsAttention) $("show-attention")?.click();
  render();
  $(error ? "error" : "prediction").scrollIntoView({ block: "nearest" });
}

function getOptionInput(name) {
  return $("file-form").querySelector(`.fields [name=${name}]`);
}

function selectFiles([file, ...others], isDirectory = false) {
  if (!file || !state.info) return;
  const previous = state.upload?.file, notices = [];
  if (previous && previous.name !== file.name) notices.push(["replaced", { name: previous.name }]);
  if (others.length) notices.push(["multipleFiles", { name: others.map((other) => other.name).join(", ") }]);
  // The previous file's options and column numbers would select the wrong columns. Newly typed ones apply.
  const options = {};
  for (const name of FILE_OPTIONS) {
    const input = getOptionInput(name), value = input.value.trim();
    if (previous && (value === input.dataset.submitted || /^\d+$/.test(value))) input.value = "";
    else if (value) options[name] = [value];
  }
  uploadFile({ file, isDirectory, notices, options });
}

async function checkFile({ file, isDirectory }) {
  const name = file.name, limit = state.info.limits.max_upload_mb;
  if (isDirectory) throw new DisplayError("directory", { name });
  // Reading fails if the file changed after selection, and fetch() does not report the cause.
  await file.slice(0, 1).arrayBuffer().catch(() => Promise.reject(new DisplayError("changed", { name })));
  if (!file.size) throw new DisplayError("empty", { name });
  if (file.size > limit * 2 ** 20) throw new DisplayError("tooLarge", { count: limit });
}

async function uploadFile({ file, isDirectory, notices, options }) {
  state.upload?.controller.abort();
  if (state.upload?.output) URL.revokeObjectURL(state.upload.output.url);
  const upload = (state.upload = { file, isDirectory, notices, options, controller: new AbortController() });
  for (const name of FILE_OPTIONS) getOptionInput(name).dataset.submitted = options[name]?.[0] ?? "";
  const initialText = $("text").value;
  renderUpload();
  $("file-status").scrollIntoView({ block: "nearest" });
  try {
    await checkFile(upload);
    checkMinConfidence("file-min-confidence");
    const form = new FormData();
    for (const [name, values] of Object.entries(options)) for (const value of values) form.append(name, value);
    form.append("min_confidence", toFraction($("file-min-confidence").value));
    form.append("file", file);
    const response = await fetchRoute("/page/file", form, upload.controller.signal);
    const multipart = await response.formData();
    upload.output = {
      html: await multipart.get("summary").text(),
      url: URL.createObjectURL(multipart.get("table")),
      name: decodeURIComponent(response.headers.get("Content-Disposition").replace(/^.*?''/, "")),
      rows: Number(response.headers.get("Wenlei-Documents")),
      model: response.headers.get("Wenlei-Model"),
    };
    if (upload.output.model !== state.info.id) await loadInfo();
  } catch (error) {
    upload.error = error instanceof DisplayError ? error : await checkFile(upload).then(() => toDisplayError(error), toDisplayError);
  }
  if (upload !== state.upload) return;
  const { key, values } = upload.error ?? {};
  if (key === "invalidConfidence" || (values?.detail && !values.candidates)) $("read-options").open = true;
  renderUpload();
  render();
  // The text box has focus from page load, so only an edit during the upload shows that the user is typing.
  const hasFocus = document.activeElement.closest("#text-form"), isTyping = hasFocus && $("text").value !== initialText;
  if (!hasFocus) $("download")?.focus({ preventScroll: true });
  if (upload.error || !isTyping) $("file-status").scrollIntoView({ block: "nearest" });
}

function updateFileOption({ target }) {
  delete target.dataset.submitted;
  if (!state.upload) return;
  const { name, type, value } = target, form = $("file-form");
  if (type === "checkbox") {
    const { options } = state.upload, checkboxes = [...form.querySelectorAll(`[type=checkbox][name=${name}]`)];
    // The checkboxes are for one sheet, so the columns selected for the others remain.
    const keepsOthers = name === "text_column" && options.sheet?.length > 1 && !getOptionInput(name).value;
    const others = keepsOthers ? (options[name] ?? []).filter((column) => checkboxes.every(({ value }) => value !== column)) : [];
    options[name] = [...others, ...checkboxes.filter(({ checked }) => checked).map(({ value }) => value)];
    getOptionInput(name).value = "";
  } else if (name) {
    state.upload.options[name] = value.trim() ? [value.trim()] : [];
    for (const checkbox of form.querySelectorAll(`[name=${name}]:checked`)) checkbox.checked = false;
  }
  state.upload.isOutdated = true;
  render();
}

function render() {
  const { info, error, result, upload, language } = state;
  document.documentElement.lang = language;
  for (const node of document.querySelectorAll("[data-i18n]")) node.textContent = translate(node.dataset.i18n);
  for (const input of document.querySelectorAll(".fields [name]")) input.placeholder = input.name === "prefix" ? "" : translate("automatic");
  $("language").textContent = language === "zh" ? "English" : "中文";
  $("text").placeholder = translate("textPlaceholder");
  setText("error", error?.text ?? "");
  if (!info) return;
  const name = `${info.model} ${info.id.slice(0, 8)}`;
  setText("model-info", translate("modelInfo", { name, count: info.labels.length }));
  setText("model-reloaded", state.modelReloaded ? translate("modelReloaded", { name }) : "");
  setText("formats", translate("formats", { count: info.limits.max_upload_mb }));
  const classes = info.labels.slice(0, MAX_DISPLAYED_CLASSES).concat(info.labels.length > MAX_DISPLAYED_CLASSES ? ["…"] : []);
  $("classes").replaceChildren(...classes.map((label) => createElement("span", "chip", label)));
  const count = Array.from($("text").value).length;
  setText("count", count ? translate("characters", { count }) : "");
  $("empty-result").hidden = Boolean(result);
  const staleResult = result && (result.body !== buildRequestBody() ? "staleText" : result.model !== info.id && "staleResult");
  setText("stale", staleResult ? translate(staleResult) : "");
  const staleFile = upload?.output && (upload.isOutdated ? "staleOptions" : upload.output.model !== info.id && "staleFile");
  setText("stale-file", staleFile ? translate(staleFile) : "");
}

function renderUpload() {
  const { file, notices, error, output } = state.upload;
  const nodes = notices.map((notice) => createElement("p", "warning", translate(...notice)));
  if (error) {
    if (error.text) nodes.push(createElement("p", "error", error.text));
    if (error.values.candidates) nodes.push(createElement("p", "quiet", translate("choose")), createCandidateList(error.values));
  } else if (output) {
    nodes.push(Object.assign(createElement("div", "stack"), { innerHTML: output.html }));
    const link = createElement("a", "button", translate("download", { name: output.name }));
    if (output.rows) nodes.push(Object.assign(link, { id: "download", href: output.url, download: output.name }));
  } else {
    nodes.push(createElement("p", "", translate("inProgress", { name: file.name })));
  }
  $("file-status").replaceChildren(...nodes);
  $("resubmit").hidden = false;
}

function createCandidateList({ option, candidates }) {
  const chips = candidates.map(({ name, example }) => {
    const checkbox = Object.assign(createElement("input", ""), { type: "checkbox", name: option, value: name });
    return createElement("label", "chip", checkbox, ` ${name} `, createElement("span", "quiet", example));
  });
  return Object.assign(createElement("div", "chips", ...chips), { id: "candidates" });
}

function handleEvent(target, type, handler) {
  target.addEventListener(type, (event) => {
    event.preventDefault();
    handler(event);
  });
}

handleEvent($("language"), "click", () => {
  state.language = state.language === "zh" ? "en" : "zh";
  localStorage.setItem("wenlei-language", state.language);
  render();
  // The server renders these fragments in the request's language.
  if (state.result) classify(state.result.body);
  if (state.upload) uploadFile(state.upload);
});
handleEvent($("key-form"), "submit", () => {
  state.key = $("key").value.trim();
  sessionStorage.setItem("wenlei-key", state.key);
  initialize();
});
handleEvent($("text-form"), "submit", () => classify());
for (const form of [$("key-form"), $("text-form")]) {
  handleEvent(form, "input", () => {
    if (!state.error?.isOutage) state.error = null;
    render();
  });
}
$("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("text-form").requestSubmit();
});
handleEvent($("file"), "change", () => {
  selectFiles($("file").files);
  $("file").value = ""; // Allows selecting the same file again.
});
$("file-form").addEventListener("input", updateFileOption);
handleEvent($("file-form"), "submit", () => state.upload && uploadFile({ ...state.upload, notices: [] }));
// Accept a drop anywhere on the page; by default the browser would open the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    const { types, files, items } = event.dataTransfer;
    if (!types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") selectFiles(files, [...items].find((item) => item.kind === "file").webkitGetAsEntry()?.isDirectory);
  });
}
addEventListener("focus", pollModel);
setInterval(pollModel, MODEL_POLL_MS);

render();
initialize();
