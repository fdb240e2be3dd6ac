// The actions on a node: approve, forget and restore. Each appends an event, which the fold may still reject.

import { WITHOUT_WAITING } from "./api.js";
import { el, setChildren } from "./dom.js";
import { AWAITING_REVIEW, formatPosition } from "./format.js";

const APPROVE = { name: "Approve", route: "approve", done: "Approved.", primary: true };
const FORGET = { name: "Forget", route: "forget", done: "Forgotten. Restore brings it back." };
const RESTORE = { name: "Restore", route: "restore", done: "Restored.", primary: true };
const UNLINK = { name: "Still true", route: "restore", done: "It is no longer marked as changed." };
const SUCCESS_TOAST_MS = 6000;

/** Returns the actions that make sense for a node in its present state. */
export function actionsFor(node) {
  if (node.status === "erased" || node.layer === "branch") return [];
  if (AWAITING_REVIEW.includes(node.status)) return [APPROVE, FORGET];
  if (node.status === "discarded") return [RESTORE];
  const restorable =
    node.status !== "active" || !node.text || (node.expires_at && new Date(node.expires_at) <= new Date());
  if (restorable) return [RESTORE, FORGET];
  return node.changed_by ? [UNLINK, FORGET] : [FORGET];
}

/**
 * Appends an action's event. It names the version on the screen, so nobody approves a text they have not seen.
 * A purged node is restored with `refill`, which carries its content from the log.
 */
async function appendEvent(call, action, { id, version }) {
  const { refill, category } = action === RESTORE ? await call("purged", { ...WITHOUT_WAITING, id }) : {};
  return refill?.version === version
    ? call("refill", { ...refill, category, id })
    : call(action.route, { id, version });
}

/** Runs an action, waits for the fold, and reports the outcome in the `toast` element. It never throws. */
export async function performAction(call, action, node, toast) {
  const message = el("div");
  function showToast(kind, text) {
    message.className = kind;
    setChildren(
      message,
      el("span", {}, text),
      el("button", { "aria-label": "Dismiss", onclick: () => message.remove() }, "×"),
    );
    toast.append(message);
  }

  showToast("note", `${action.name}: waiting for the fold…`);
  let appended = null;
  try {
    appended = await appendEvent(call, action, node);
    const { outcome, reason } = await call("outcome", { position: appended.position });
    if (outcome === "rejected") return showToast("problem", `${action.name} was rejected: ${reason}.`);
    showToast("success", action.done);
    setTimeout(() => message.remove(), SUCCESS_TOAST_MS);
  } catch (error) {
    const state = appended
      ? `is in the log at ${formatPosition(appended.position)}, but its outcome is not known yet`
      : "failed";
    showToast("problem", `${action.name} ${state}. ${error.message}.`);
  }
}
