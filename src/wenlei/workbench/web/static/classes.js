// The Classes screen. A field is saved when it loses the focus, and its `defaultValue` is what the server has.
import { enqueue, requestJson } from "./api.js";
import { $, isComposing, selectAll, showNotice, translate } from "./page.js";
import { clearChanges } from "./undo.js";
import { refresh, render, updateOnRejection } from "./view.js";

let draftNames = ""; // Typed but not added yet. It survives a visit to another screen.

const getClassId = (element) => element.closest("[data-class]").dataset.class;

export async function open() {
  await render();
  if ($("new-names")) $("new-names").value = draftNames;
}

// Updates the table in place, since the person may be typing in its next field already.
async function updateTable() {
  if (!$("class-table")) return;
  const fresh = await refresh();
  for (const row of selectAll("#class-table [data-class]")) if (!fresh.getElementById(row.id)) row.remove();
  $("class-table").hidden = fresh.getElementById("class-table").hidden;
  $("several").checked = fresh.getElementById("several").checked;
  let previousRow = $("class-table").firstElementChild;
  for (const row of selectAll("#class-table [data-class]", fresh)) {
    if (!$(row.id)) previousRow.after(row);
    previousRow = $(row.id);
    previousRow.querySelector(".count").textContent = row.querySelector(".count").textContent;
    for (const { id, defaultValue } of selectAll("input", row)) {
      const field = $(id);
      if (!field || field.defaultValue === defaultValue) continue;
      if (field.value === field.defaultValue) field.value = defaultValue;
      field.defaultValue = defaultValue;
    }
  }
}

async function saveEdit(route, body, onSaved) {
  const version = Number($("class-history").dataset.version);
  const result = await updateOnRejection(requestJson(`/api/classes${route}`, { ...body, version }), updateTable);
  clearChanges();
  onSaved?.();
  await updateTable();
  showNotice(result.message ?? translate("saved"));
}

function markUnsaved(field, isUnsaved) {
  field.setAttribute("aria-invalid", isUnsaved);
  const row = field.closest("[data-class]");
  row.querySelector(".unsaved").textContent = row.querySelector('[aria-invalid="true"]') ? translate("notSaved") : "";
}

function saveField(field) {
  const { name, value } = field;
  if (value === field.defaultValue) return markUnsaved(field, false);
  enqueue(async () => {
    if (!field.isConnected || value === field.defaultValue) return;
    try {
      await saveEdit(`/${getClassId(field)}`, { [name]: value }, () => (field.defaultValue = value));
    } finally {
      markUnsaved(field, value !== field.defaultValue && field.value === value);
    }
  });
}

function setMode(box) {
  const several = box.checked;
  enqueue(() => saveEdit("/mode", { several }).catch((error) => ((box.checked = !several), Promise.reject(error))));
}

function addClasses(onAdded) {
  const typed = $("new-names").value;
  const clearDraft = () => (draftNames = $("new-names").value = $("new-names").value.replace(typed, ""));
  enqueue(async () => {
    await saveEdit("", { names: typed.split(/[\n\t]/) }, clearDraft);
    onAdded?.();
  });
}

function acceptClusters(form) {
  const clusters = selectAll(".cluster", form).map((row) => {
    const into = row.querySelector("select").value;
    return { name: row.querySelector("input").value, keywords: JSON.parse(row.dataset.keywords), into: into ? Number(into) : null };
  });
  enqueue(async () => {
    await saveEdit("/clusters", { clusters });
    scrollTo(0, 0);
  });
}

function continueLabelling(link, event) {
  if (!$("new-names").value.trim()) return;
  event.preventDefault();
  addClasses(() => (location.hash = link.hash));
}

function openMergeDialog(button) {
  const classId = getClassId(button);
  $("merged-name").textContent = $(`name-${classId}`).value;
  $("merge-into").replaceChildren(...selectAll("#merge-options option").map((option) => option.cloneNode(true)));
  $("merge-into").querySelector(`[value="${classId}"]`).remove();
  $("merge-dialog").dataset.class = classId;
  $("merge-dialog").showModal();
}

function mergeClass(dialog) {
  const [route, into] = [`/${getClassId(dialog)}/merge`, Number($("merge-into").value)];
  dialog.close();
  enqueue(() => saveEdit(route, { into }));
}

function askLlm() {
  const count = $("llm-count").valueAsNumber;
  enqueue(async () => {
    await requestJson("/api/llm", { count });
    clearChanges();
    await updateTable();
  });
}

export function keydown(event) {
  if (isComposing(event) || !event.target.matches("[data-class] input")) return;
  if (event.key === "Escape") event.target.value = event.target.defaultValue;
  if (event.key === "Enter" || event.key === "Escape") event.target.blur();
}

export const click = {
  ".merge": openMergeDialog,
  ".remove": (button) => enqueue(() => saveEdit(`/${getClassId(button)}/remove`)),
  "#cancel-merge": () => $("merge-dialog").close(),
  "#continue": continueLabelling,
};
export const change = { "#several": setMode };
export const input = { "#new-names": (field) => (draftNames = field.value) };
export const focusout = { "[data-class] input": saveField };
export const submit = { "#add-classes": () => addClasses(), "#accept-clusters": acceptClusters, "#merge-dialog": mergeClass, "#ask-llm": askLlm };
