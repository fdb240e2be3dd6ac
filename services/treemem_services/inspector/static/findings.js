// Lists the contradictions and suspect texts that upkeep's review has found. Each node is a button that opens it.

import { WITHOUT_WAITING, oneAtATime } from "./api.js";
import { el, setChildren } from "./dom.js";
import { formatCount, formatTime, revealHidden, textOf } from "./format.js";

const MAX_FINDINGS = 100;
const MAX_TEXT_LENGTH = 200;
const KINDS = {
  contradiction: { name: "Contradiction", tone: "pending", advice: "Forget one, or keep both." },
  suspect: { name: "Suspect", tone: "quarantined", advice: "It reads like an order, so it is quarantined." },
};

/**
 * Adds, before the element `next`, a list that is hidden while it is empty, and while the page shows
 * the past. `keepBothButton(node)` returns the button that closes a node's findings.
 */
export function addFindings(next, call, select, keepBothButton) {
  const [title, list] = [el("summary"), el("ol")];
  const panel = el("details.findings.card", { "aria-label": "Findings", open: "", hidden: "" }, title, list);
  next.before(panel);
  let isLive = true;
  let isEmpty = true;
  const showOrHide = () => (panel.hidden = !isLive || isEmpty);

  function nodeButton(node) {
    const text = revealHidden(node.text.slice(0, MAX_TEXT_LENGTH));
    const label = [el("span.muted", {}, `${node.source}: `), textOf(node, text)];
    return el("button.clipped", { title: text, onclick: () => select(node.id) }, label);
  }

  function item({ kind, nodes, time }) {
    const { name, tone, advice } = KINDS[kind] ?? { name: kind, tone: "pending" };
    return el(
      "li",
      {},
      el(`span.badge.${tone}`, { title: `Found ${formatTime(time)}. ${advice ?? ""}` }, name),
      nodes.map(nodeButton),
      kind === "contradiction" && keepBothButton(nodes.at(-1)),
    );
  }

  const load = oneAtATime(async () => {
    try {
      const { items } = await call("findings", { ...WITHOUT_WAITING, limit: MAX_FINDINGS });
      const count = `${items.length === MAX_FINDINGS ? "The latest " : ""}${formatCount(items.length, "finding")}`;
      setChildren(title, `${count} of upkeep's review`);
      setChildren(list, items.map(item));
      isEmpty = !items.length;
    } catch (error) {
      setChildren(title, `The findings could not be read. ${error.message}.`);
      setChildren(list);
      isEmpty = false;
    }
    showOrHide();
  });

  return {
    refresh: load,
    show(outline) {
      isLive = outline.live;
      showOrHide();
    },
  };
}
