// The Data screen. Uploads are previewed one at a time, and imported once the person accepts the preview.
import { enqueue, requestJson } from "./api.js";
import { $, showError, showNotice, translate } from "./page.js";
import { clearChanges } from "./undo.js";
import { getRoute, render } from "./view.js";

const TABLE_SUFFIX = /\.(csv|tsv|jsonl?|ndjson|xls[xmb]?|ods|parquet|arrow|gz|bz2|xz|zst|zip)$/i;
const LIST_FIELDS = ["text_columns", "label_columns", "sheets"];
const FLAG_FIELDS = ["ignore_labels", "ignore_former_names", "whole_files"];

const queue = []; // Each upload is a list of {path, file}.
let current = null; // {name, ticket, html}

const getUploadName = (upload) => upload[0].path.split("/")[0] + (upload.length > 1 ? ` (${upload.length})` : "");

export async function open() {
  await render();
  showPreview();
}

function showPreview() {
  if (!$("preview")) return;
  $("preview").innerHTML = current?.html ?? "";
  $("preview").hidden = !current;
  showQueue();
}

function showQueue() {
  if (!$("queue")) return;
  $("queue").textContent = translate("queued", { name: queue.map(getUploadName).join(", ") });
  $("queue").hidden = !queue.length;
}

async function loadPreview(name, route, body) {
  showNotice(translate("reading", { name }));
  $("preview")?.setAttribute("aria-busy", "true");
  try {
    current = { name, ...(await requestJson(route, body)) };
  } finally {
    $("notice").hidden = true;
    $("preview")?.removeAttribute("aria-busy");
    showPreview();
  }
}

async function previewNext() {
  if (current || !queue.length) return showQueue();
  const upload = queue.shift();
  const form = new FormData();
  for (const { path, file } of upload) form.append("file", file, path);
  try {
    await loadPreview(getUploadName(upload), "/api/files", form);
    if (current.ticket) return $("preview")?.scrollIntoView({ block: "nearest" });
    showNotice(current.message);
    current = null;
    await open();
  } catch (error) {
    error.message = `${getUploadName(upload)}: ${error.message}`;
    throw error;
  } finally {
    if (!current) enqueue(previewNext, { keepError: true });
  }
}

// A table is an upload of its own. The other files of one folder, or the loose ones, are uploaded together.
function queueFiles(entries) {
  const uploads = new Map();
  for (const entry of entries.filter(({ path }) => !/(^|\/)(\.|~\$)/.test(path))) {
    const isTable = TABLE_SUFFIX.test(entry.path);
    const key = isTable ? entry : entry.path.includes("/") && entry.path.split("/")[0];
    if (!uploads.has(key)) uploads.set(key, []);
    uploads.get(key).push(isTable ? { ...entry, path: entry.file.name } : entry);
  }
  if (!uploads.size) return showError(translate("emptyDirectory"));
  queue.push(...uploads.values());
  if (current) showNotice(translate("queued", { name: queue.map(getUploadName).join(", ") }));
  enqueue(previewNext, { keepError: true });
}

async function listFiles(entry) {
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) }];
  const reader = entry.createReader();
  const children = [];
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length; ) children.push(...batch);
  return (await Promise.all(children.map(listFiles))).flat();
}

export async function handleDrop(event) {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  const lists = [...event.dataTransfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()])
    .map(([entry, file]) => (entry?.isDirectory ? listFiles(entry) : [{ path: file.name, file }]));
  if (getRoute().name !== "data") location.hash = "data";
  queueFiles((await Promise.all(lists)).flat());
}

function handleChosenFiles(field) {
  queueFiles([...field.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
  field.value = "";
}

function parseAgain(field) {
  const form = new FormData($("preview"));
  const settings = Object.fromEntries([
    ...form,
    ...LIST_FIELDS.map((name) => [name, form.getAll(name).filter(Boolean)]),
    ...FLAG_FIELDS.map((name) => [name, form.has(name)]),
  ]);
  // A column has one role, and clearing the last label column means that there are no labels.
  const otherRole = { text_columns: "label_columns", label_columns: "text_columns" }[field.name];
  if (otherRole && field.checked) settings[otherRole] = settings[otherRole].filter((column) => column !== field.value);
  if (field.name === "label_columns") settings.ignore_labels = !settings.label_columns.length;
  if (["sheets", "delimiter", "encoding", "whole_files"].includes(field.name)) {
    settings.text_columns = settings.label_columns = [];
  }
  const { name, ticket } = current;
  enqueue(() => loadPreview(name, `/api/files/${ticket}/read`, settings));
}

function closePreview(button, outcome) {
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  const previewed = current;
  enqueue(async () => {
    // The preview that the click meant may have been closed, or parsed with other settings.
    if (outcome === "accept" ? current !== previewed : current?.ticket !== previewed.ticket) return;
    const result = await requestJson(`/api/files/${previewed.ticket}/${outcome}`, {});
    if (result) clearChanges();
    current = null;
    if ($("preview")) await open();
    await previewNext();
    if (result) showNotice(result.message);
  });
}

export const change = { "#file, #directory": handleChosenFiles, "#preview input": parseAgain };
export const click = {
  "#add-file": (button) => closePreview(button, "accept"),
  "#discard-file": (button) => closePreview(button, "discard"),
  "#read-again": parseAgain,
  "#choose-directory": () => $("directory").click(),
};
