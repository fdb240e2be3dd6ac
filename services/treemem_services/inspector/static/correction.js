// The form in which a reviewer corrects a memory's text. It outlasts the redrawing of the node's panel.

import { CORRECT } from "./actions.js";
import { el, onSubmit } from "./dom.js";

/** Returns whether `update` accepts a node. A turn is a record of what was said, so it is not offered. */
export const isCorrectable = (node) =>
  ["memory", "plan"].includes(node.layer) &&
  ["active", "pending", "quarantined"].includes(node.status) &&
  Boolean(node.text);

/** Returns a draft with the line endings of its original. A textarea turns each of them into "\n". */
function withLineEndings(draft, original) {
  if (draft === original.replace(/\r\n?/g, "\n")) return original;
  return draft.replaceAll("\n", /\r?\n/.exec(original)?.[0] ?? "\n");
}

/** Sets up the form, which is hidden until it is opened. */
export function addCorrection(actions) {
  let edited = null; // the node as the reviewer saw it on starting
  let latest = null;
  let isRefused = false; // whether the last save met another's version, which the next may then replace
  const text = el("textarea", { "aria-label": "Corrected text", dir: "auto", rows: 3, required: "" });
  const cancel = el("button", { type: "button", onclick: close }, "Cancel");
  const fields = el("fieldset", {}, text, el("div.controls", {}, el("button.primary", {}, "Save"), cancel));
  const form = el("form.correction", { hidden: "" }, fields);

  function close() {
    if (form.contains(document.activeElement)) form.parentElement.focus({ preventScroll: true });
    [form.hidden, text.value, edited, isRefused] = [true, "", null, false];
  }

  onSubmit(form, async () => {
    const node = (edited = isRefused ? latest : edited);
    const corrected = withLineEndings(text.value, node.text);
    if (corrected === node.text) return close();
    fields.disabled = true;
    const outcome = await actions.perform(CORRECT, node, { text: corrected });
    fields.disabled = false;
    if (edited !== node) return;
    isRefused = outcome === "rejected";
    if (outcome === "applied") close(); // otherwise the draft stays
  });
  text.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") close();
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };

  return {
    form,
    open() {
      if (!edited) [edited, text.value, form.hidden] = [latest, latest.text, false];
      text.focus();
    },
    /** Takes note of the node in the panel. The draft goes with its node, and with any text that was erased. */
    follow(node, versions) {
      latest = node;
      const original = versions.find((one) => one.id === edited?.id && one.version === edited.version);
      if (edited && (node.id !== edited.id || !isCorrectable(node) || original?.text === "")) close();
    },
  };
}
