// Approve, forget and restore: each is an event, which the fold may still reject.

import { AS_IT_IS } from "./api.js";
import { el, fill } from "./dom.js";
import { AWAITING_REVIEW, position } from "./wording.js";

const APPROVE = { name: "Approve", route: "approve", done: "Approved.", primary: true };
const FORGET = { name: "Forget", route: "forget", done: "Forgotten. Restore brings it back." };
const RESTORE = { name: "Restore", route: "restore", done: "Restored.", primary: true };
const SUCCESS_MS = 6000;

export function actionsFor(node) {
  if (node.status === "erased" || node.layer === "branch") return [];
  if (AWAITING_REVIEW.includes(node.status)) return [APPROVE, FORGET];
  if (node.status === "discarded") return [RESTORE];
  const lapsed =
    node.status !== "active" || !node.text || (node.expires_at && new Date(node.expires_at) <= new Date());
  return lapsed ? [RESTORE, FORGET] : [FORGET];
}

/** It names the version on the screen, so that nobody approves a text that they have not seen. */
async function append(call, action, { id, version }) {
  const { refill } = action === RESTORE ? await call("purged", { ...AS_IT_IS, id }) : {};
  return refill?.version === version
    ? call("refill", { ...refill, id })
    : call(action.route, { id, version });
}

export async function perform(call, action, node, toast) {
  const message = el("div");
  function say(kind, text) {
    message.className = kind;
    fill(
      message,
      el("span", {}, text),
      el("button", { "aria-label": "Dismiss", onclick: () => message.remove() }, "×"),
    );
    toast.append(message);
  }

  say("note", `${action.name}: waiting for the fold…`);
  let appended = null;
  try {
    appended = await append(call, action, node);
    const { outcome, reason } = await call("outcome", { position: appended.position });
    if (outcome === "rejected") return say("problem", `${action.name} was rejected: ${reason}.`);
    say("success", action.done);
    setTimeout(() => message.remove(), SUCCESS_MS);
  } catch (error) {
    const state = appended
      ? `is in the log at ${position(appended.position)}, but its outcome is not known yet`
      : "failed";
    say("problem", `${action.name} ${state}. ${error.message}.`);
  }
}
