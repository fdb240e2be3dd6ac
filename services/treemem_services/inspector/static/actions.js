// The actions on a node: approve, forget, restore and correct. Each appends an event, which the fold may still reject.

import { WITHOUT_WAITING } from "./api.js";
import { el, setChildren } from "./dom.js";
import { AWAITING_REVIEW, formatPosition, statusOf } from "./format.js";

const APPROVE = { name: "Approve", route: "approve", done: "Approved.", primary: true };
const FORGET = { name: "Forget", route: "forget", done: "Forgotten. Restore brings it back." };
const RESTORE = { name: "Restore", route: "restore", done: "Restored.", primary: true };
const UNLINK = { name: "Still true", route: "restore", done: "It is no longer marked as changed." };
export const CORRECT = { name: "Correct", route: "update", done: "Corrected. The old text is in its history." };
export const KEEP_BOTH = { name: "Keep both", route: "approve", done: "Both memories are kept." };
// The journal names this agent for what is done here, unless the token is bound to another.
const AGENT = "inspector";
const SUCCESS_TOAST_MS = 6000;

/** Returns the actions that make sense for a node in its present state. */
export function actionsFor(node) {
  if (node.status === "erased" || node.layer === "branch") return [];
  if (AWAITING_REVIEW.includes(node.status)) return [APPROVE, FORGET];
  if (node.status === "discarded") return [RESTORE];
  if (statusOf(node) !== "active" || !node.text) return [RESTORE, FORGET];
  return node.changed_by ? [UNLINK, FORGET] : [FORGET];
}

/**
 * Appends an action's event. It names the version on the screen, so nobody approves a text they have not seen.
 * A purged node is restored with `refill`, which carries its content from the log.
 */
async function appendEvent(call, action, { id, version }, fields) {
  const { refill, category } = action === RESTORE ? await call("purged", { ...WITHOUT_WAITING, id }) : {};
  return refill?.version === version
    ? call("refill", { ...refill, category, id, ...fields })
    : call(action.route, { id, version, ...fields });
}

/** Returns a function that shows one message in the `toast` element, and later replaces it. */
function newMessage(toast) {
  const message = el("div");
  return (kind, text) => {
    message.className = kind;
    const dismiss = el("button", { "aria-label": "Dismiss", onclick: () => message.remove() }, "×");
    toast.append(setChildren(message, el("span", {}, text), dismiss));
    if (kind === "success") setTimeout(() => message.remove(), SUCCESS_TOAST_MS);
  };
}

/** Sets up the actions of one space. Outcomes are shown in `toast`, and `onWritten()` is awaited after each. */
export function addActions(call, toast, onWritten) {
  let rights = null; // the promise of what the token may do

  function readRights() {
    rights ??= call("rights", {});
    rights.catch(() => (rights = null));
    return rights;
  }

  /** Runs an action, and returns "applied" or "rejected"; or null if it failed, or its outcome is unknown. */
  async function run(action, node, fields) {
    const show = newMessage(toast);
    show("note", `${action.name}: waiting for the fold…`);
    let appended = null;
    try {
      appended = await appendEvent(call, action, node, { ...fields, agent: (await readRights()).agent ?? AGENT });
      const { outcome, reason } = await call("outcome", { position: appended.position });
      if (outcome === "rejected") show("problem", `${action.name} was rejected: ${reason}.`);
      else show("success", action.done + (appended.masked?.length ? ` Masked: ${appended.masked.join(", ")}.` : ""));
      return outcome;
    } catch (error) {
      const state = appended
        ? `is in the log at ${formatPosition(appended.position)}, but its outcome is not known yet`
        : "failed";
      show(error.isOutage ? "problem outage" : "problem", `${action.name} ${state}. ${error.message}.`);
      return null;
    }
  }

  return {
    /** Runs an action, waits for the fold, and reports the outcome, which it also returns. It never throws. */
    async perform(action, node, fields = {}) {
      const outcome = await run(action, node, fields);
      await onWritten();
      return outcome;
    },
    /** Returns an action's button, which is disabled if the token may not write. `tag` is as for `el`. */
    button(action, tag, onclick) {
      const button = el(tag, { onclick, disabled: "" }, action.name);
      readRights().then(
        ({ may_write: mayWrite }) => {
          button.disabled = !mayWrite;
          if (!mayWrite) button.title = "This token lacks the write scope in this space";
        },
        () => (button.disabled = false), // a click asks again, and reports the failure
      );
      return button;
    },
    /** Resolves to whether the token is known to lack the `write` scope. */
    isReadOnly: () => readRights().then((known) => !known.may_write, () => false),
    clearOutages: () => toast.querySelectorAll(".outage").forEach((message) => message.remove()),
  };
}
