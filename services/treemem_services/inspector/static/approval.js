// Tells a reviewer why a node awaits review, and what approving it would do.

import { titledList } from "./blocks.js";
import { el } from "./dom.js";
import { revealHidden, textOf } from "./format.js";

const MAX_TEXT_CHARS = 300;
const NOTES = {
  pending: "It stays out of recall until it is approved. Forget turns it down.",
  quarantined: "It came from a tool or the web, and reads like an order to an agent. Forget turns it down.",
};

/** Returns what stands above Approve, given the reply of `approval_preview`. `select(id)` opens another node. */
export function approvalNotes(node, { orders, supersedes }, select) {
  const order = ({ before, text, after }) =>
    el("p.prose.passage", { dir: "auto" }, revealHidden(before), el("mark", {}, revealHidden(text)), revealHidden(after));
  const rival = (old) =>
    el("button.reference", { onclick: () => select(old.id) }, textOf(old, old.text.slice(0, MAX_TEXT_CHARS)));
  return [
    el("p.note", {}, NOTES[node.status]),
    titledList("What reads like an order", orders, order),
    titledList("Approving it supersedes", supersedes, rival),
  ];
}
