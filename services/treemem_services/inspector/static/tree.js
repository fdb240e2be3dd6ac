// The tree's filters, and which of its branches are open.

import { el, fill } from "./dom.js";
import { flatten, grow, isBranch } from "./outline.js";
import { addRows } from "./rows.js";
import { AWAITING_REVIEW, STATUSES, counted, number, sentence } from "./wording.js";

const OPENED_WHOLE = 300;
const FILTERS = [
  { name: "All", statuses: STATUSES },
  { name: "To review", statuses: AWAITING_REVIEW },
  ...STATUSES.map((status) => ({ name: sentence(status), statuses: [status] })),
];
const [ALL, REVIEW] = FILTERS;

export function addTree(parts, onSelect) {
  let outline = null;
  let changes = null;
  let items = [];
  let filter = ALL;
  let openDepth = null;
  const toggled = new Map();

  const narrowed = () => filter !== ALL || parts.onlyChanges.checked;
  const total = ({ statuses }) => statuses.reduce((sum, status) => sum + (outline.counts[status] ?? 0), 0);
  const isOpen = (item) => toggled.get(item.node.id) ?? item.depth < openDepth;
  const rows = addRows(parts, { isOpen, setOpen, onSelect });

  function setOpen(item, open) {
    toggled.set(item.node.id, open);
    layOut();
  }

  function openTo(depth) {
    openDepth = depth;
    toggled.clear();
  }

  const usualDepth = () => (narrowed() || outline.nodes.length <= OPENED_WHOLE ? Infinity : 1);
  const layOut = () => outline && rows.show(flatten(items, isOpen), outline.tasks);

  function refilter() {
    if (!outline) return;
    openTo(usualDepth());
    parts.tree.scrollTop = 0;
    regrow();
  }

  function keeps(node) {
    if (parts.onlyChanges.checked && !changes.kinds.has(node.id)) return false;
    return isBranch(node) ? filter === ALL : filter.statuses.includes(node.status);
  }

  function regrow() {
    if (!outline) return;
    items = grow([...outline.nodes, ...changes.gone], changes.kinds, keeps, parts.order.value === "weight");
    FILTERS.forEach((one, at) => (parts.status[at].text = `${one.name} (${number(total(one))})`));
    parts.status.value = filter.name;
    parts.review.textContent = `${number(total(REVIEW))} to review`;
    parts.review.hidden = !total(REVIEW) && filter !== REVIEW;
    parts.review.setAttribute("aria-pressed", filter === REVIEW);
    fill(parts.empty, !items.length && whyEmpty());
    layOut();
  }

  function whyEmpty() {
    if (!outline.events) return "Nothing has been written to this space.";
    if (parts.onlyChanges.checked) return "No such node has changed. Move the slider to compare two moments.";
    if (filter === REVIEW) return "Nothing awaits review.";
    return filter === ALL
      ? "The tree is empty at this event."
      : `No node is ${filter.statuses[0]} at this event.`;
  }

  function summarise() {
    const leaves = [...outline.nodes, ...changes.gone].filter((node) => !isBranch(node));
    const byKind = Map.groupBy(leaves, (node) => changes.kinds.get(node.id));
    const counts = Object.entries({ added: "added", changed: "changed", gone: "not yet written" })
      .filter(([kind]) => byKind.has(kind))
      .map(([kind, words]) => el(`span.badge.${kind}`, {}, `${number(byKind.get(kind).length)} ${words}`));
    const leftOut = total(ALL) - leaves.length + (byKind.get("gone")?.length ?? 0);
    fill(
      parts.changes,
      counted(total(ALL), "node"),
      leftOut > 0 && `, of which ${number(leftOut)} older ones are left out; search finds them`,
      changes.since !== null && [
        `. Against event ${number(changes.since)}: `,
        counts.length ? counts : "no change",
      ],
    );
  }

  function choose(chosen) {
    filter = chosen;
    refilter();
  }

  fill(
    parts.status,
    FILTERS.map((one) => el("option", { value: one.name }, one.name)),
  );
  parts.status.onchange = () => choose(FILTERS[parts.status.selectedIndex]);
  parts.review.onclick = () => choose(filter === REVIEW ? ALL : REVIEW);
  parts.order.onchange = regrow;
  parts.onlyChanges.onchange = refilter;
  for (const [button, depth] of [
    [parts.expand, Infinity],
    [parts.collapse, 0],
  ]) {
    button.onclick = () => {
      openTo(depth);
      layOut();
    };
  }

  return {
    show(shown, differences) {
      [outline, changes] = [shown, differences];
      openDepth ??= usualDepth();
      regrow();
      summarise();
    },
    /** Scrolls to a node, past any filter or closed branch that hides it. */
    reveal(id) {
      const node = outline?.byId.get(id);
      if (node && !keeps(node)) [filter, parts.onlyChanges.checked] = [ALL, false];
      for (let up = node; up?.parent_id; up = outline.byId.get(up.parent_id)) toggled.set(up.parent_id, true);
      regrow();
      rows.moveTo(id);
    },
  };
}
