// Draws a node's history: each version, with who made it and who changed it afterwards.

import { textBlock, titledList } from "./blocks.js";
import { el } from "./dom.js";
import { badge, capitalise, formatPosition, formatTime, statusOf } from "./format.js";

const VERBS = {
  remembered: "written",
  observed: "written",
  passage_stored: "written",
  undone: "rewound, reverted or forked",
  task_reverted: "reverted",
  refilled: "restored",
  document_forgotten: "forgotten",
  document_stored: "replaced",
  tended: "tidied",
};
// The actions that treemem's own workers take, which have no agent.
const OWN_ACTIONS = ["extracted", "consolidated", "tended", "archived", "confirmed"];

function editLine({ action, agent, time, position }) {
  const verb = capitalise(VERBS[action] ?? action.replaceAll("_", " "));
  const nobody = OWN_ACTIONS.includes(action) ? "treemem" : "a writer with no name";
  const author = agent ? el("b", {}, el("bdi", {}, agent)) : nobody;
  return el(
    "p.edit",
    {},
    el("span", {}, `${verb} by `, author),
    el("small.muted", {}, `${formatTime(time)} · position ${formatPosition(position)}`),
  );
}

/** Returns the list for the reply of `history`, newest first. `select(id)` opens a node that was superseded. */
export function historyList(versions, select) {
  const current = versions.at(-1);
  const entry = (node) => [
    el(
      "div.controls",
      {},
      node.id === current.id
        ? el("b", {}, `Version ${node.version}`)
        : el("button.link", { onclick: () => select(node.id) }, "An earlier node"),
      badge(statusOf(node)),
    ),
    textBlock(node),
    node.edits.toReversed().map(editLine),
  ];
  return el("div.history", {}, titledList("History", versions.toReversed(), entry));
}
