// This tab's label changes, single and bulk, which Z undoes newest first.
import { requestJson } from "./api.js";
import { showNotice, translate } from "./page.js";
import { updateOnRejection } from "./view.js";

let changes = [];

export const pushChange = (change) => changes.push(change);

// Called after any other kind of change, so that Z never reaches past it to an older label.
export const clearChanges = () => (changes = []);

// Returns the document that the change labelled, if it labelled only one.
export async function undoChange(change = changes.at(-1)) {
  if (change === undefined) return showNotice(translate("nothingToUndo"));
  const forgetChange = () => (changes = changes.filter((other) => other !== change));
  const result = await updateOnRejection(requestJson("/api/undo", { change }), forgetChange);
  forgetChange();
  showNotice(result.message);
  return result.document ?? undefined;
}
