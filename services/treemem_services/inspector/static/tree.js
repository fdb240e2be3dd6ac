// The tree panel: its filters, its summary line, and which of its branches are open.

import { el, setChildren } from "./dom.js";
import { buildTree, flatten, isBranch } from "./outline.js";
import { addRows } from "./rows.js";
import { AWAITING_REVIEW, STATUSES, capitalise, formatCount, formatNumber } from "./format.js";

const MAX_NODES_TO_EXPAND = 300;
const FILTERS = [
  { name: "All", statuses: STATUSES },
  { name: "To review", statuses: AWAITING_REVIEW },
  ...STATUSES.map((status) => ({ name: capitalise(status), statuses: [status] })),
];
const [ALL, REVIEW] = FILTERS;

/** Sets up the panel. `onSelect(id)` is called when a leaf is selected, and `onFollow(id)` for a row's link. */
export function addTree(parts, onSelect, onFollow) {
  let outline = null;
  let changes = null;
  let items = [];
  let filter = ALL;
  let openDepth = null;
  const toggled = new Map(); // by branch id: whether the user opened it, which overrides `openDepth`

  const isFiltered = () => filter !== ALL || parts.onlyChanges.checked;
  const countOf = ({ statuses }) => statuses.reduce((sum, status) => sum + (outline.counts[status] ?? 0), 0);
  const isOpen = (item) => toggled.get(item.node.id) ?? item.depth < openDepth;
  const rows = addRows(parts, { isOpen, setOpen, onSelect, onFollow });

  function setOpen(item, open) {
    toggled.set(item.node.id, open);
    showRows();
  }

  /** Opens every branch above a depth, and closes the rest. */
  function openTo(depth) {
    openDepth = depth;
    toggled.clear();
  }

  const defaultDepth = () => (isFiltered() || outline.nodes.length <= MAX_NODES_TO_EXPAND ? Infinity : 1);
  const showRows = () => outline && rows.show(flatten(items, isOpen), outline.tasks);

  function applyFilter() {
    if (!outline) return;
    openTo(defaultDepth());
    parts.tree.scrollTop = 0;
    rebuild();
  }

  function passesFilter(node) {
    if (parts.onlyChanges.checked && !changes.kinds.has(node.id)) return false;
    return isBranch(node) ? filter === ALL : filter.statuses.includes(node.status);
  }

  /** Builds the tree's items again from the outline and the filters, and updates the filters' counts. */
  function rebuild() {
    if (!outline) return;
    items = buildTree(
      [...outline.nodes, ...changes.gone],
      changes.kinds,
      passesFilter,
      parts.order.value === "weight",
    );
    FILTERS.forEach(
      (option, index) => (parts.status[index].text = `${option.name} (${formatNumber(countOf(option))})`),
    );
    parts.status.value = filter.name;
    parts.review.textContent = `${formatNumber(countOf(REVIEW))} to review`;
    parts.review.hidden = !countOf(REVIEW) && filter !== REVIEW;
    parts.review.setAttribute("aria-pressed", filter === REVIEW);
    setChildren(parts.empty, !items.length && whyEmpty());
    showRows();
  }

  function whyEmpty() {
    if (!outline.events) return "Nothing has been written to this space.";
    if (parts.onlyChanges.checked) return "No such node has changed. Move the slider to compare two moments.";
    if (filter === REVIEW) return "Nothing awaits review.";
    return filter === ALL
      ? "The tree is empty at this event."
      : `No node is ${filter.statuses[0]} at this event.`;
  }

  /** Writes the line that counts the nodes and their changes. */
  function summarise() {
    const leaves = [...outline.nodes, ...changes.gone].filter((node) => !isBranch(node));
    const byKind = Map.groupBy(leaves, (node) => changes.kinds.get(node.id));
    const counts = Object.entries({ added: "added", changed: "changed", gone: "not yet written" })
      .filter(([kind]) => byKind.has(kind))
      .map(([kind, words]) =>
        el(`span.badge.${kind}`, {}, `${formatNumber(byKind.get(kind).length)} ${words}`),
      );
    const leftOut = countOf(ALL) - leaves.length + (byKind.get("gone")?.length ?? 0);
    setChildren(
      parts.changes,
      formatCount(countOf(ALL), "node"),
      leftOut > 0 && `, of which ${formatNumber(leftOut)} older ones are left out; search finds them`,
      changes.since !== null && [
        `. Against event ${formatNumber(changes.since)}: `,
        counts.length ? counts : "no change",
      ],
    );
  }

  function setFilter(chosen) {
    filter = chosen;
    applyFilter();
  }

  setChildren(
    parts.status,
    FILTERS.map((option) => el("option", { value: option.name }, option.name)),
  );
  parts.status.onchange = () => setFilter(FILTERS[parts.status.selectedIndex]);
  parts.review.onclick = () => setFilter(filter === REVIEW ? ALL : REVIEW);
  parts.order.onchange = rebuild;
  parts.onlyChanges.onchange = applyFilter;
  for (const [button, depth] of [
    [parts.expand, Infinity],
    [parts.collapse, 0],
  ]) {
    button.onclick = () => {
      openTo(depth);
      showRows();
    };
  }

  return {
    /** Shows an outline, with the `differences` that `diffOutlines` found. */
    show(newOutline, differences) {
      [outline, changes] = [newOutline, differences];
      openDepth ??= defaultDepth();
      rebuild();
      summarise();
    },
    /** Scrolls to a node, after clearing any filter and opening any branch that hides it. */
    reveal(id) {
      const node = outline?.byId.get(id);
      if (node && !passesFilter(node)) [filter, parts.onlyChanges.checked] = [ALL, false];
      for (let ancestor = node; ancestor?.parent_id; ancestor = outline.byId.get(ancestor.parent_id))
        toggled.set(ancestor.parent_id, true);
      rebuild();
      rows.moveTo(id);
    },
  };
}
