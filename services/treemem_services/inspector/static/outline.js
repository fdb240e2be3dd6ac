// Turns the replies of /v1/outline into the rows of a tree. Nothing here touches the page.

import { statusOf } from "./format.js";

export const isBranch = (node) => node.type === "branch";

/** Returns a step's place among its siblings. A step that has left the plan goes last. */
const stepOrder = (node) => Number(node.step_number?.split(".").at(-1) ?? Number.MAX_SAFE_INTEGER);

/**
 * Gives the nodes that were past their `ttl` the status "expired", and adds to an outline:
 * - `moment`: what was asked for, and `live`, which says that this was the present
 * - `byId`: its nodes
 * - `nextExpiry`: the time at which the next of them expires
 */
export function indexOutline(outline, moment) {
  const time = moment ? Date.parse(outline.last?.time) : Date.now();
  const counts = { active: 0, expired: 0, ...outline.counts };
  let nextExpiry = Infinity;
  for (const node of outline.nodes.filter((node) => node.expires_at && node.status === "active")) {
    node.status = statusOf(node, time);
    if (node.status === "active") nextExpiry = Math.min(nextExpiry, Date.parse(node.expires_at));
    else [counts.active, counts.expired] = [counts.active - 1, counts.expired + 1];
  }
  const byId = new Map(outline.nodes.map((node) => [node.id, node]));
  return { ...outline, counts, moment, live: !moment, byId, nextExpiry };
}

/**
 * Compares two outlines, and returns:
 * - `kinds`: "added", "changed" or "gone", by node id
 * - `gone`: the nodes of `before` that had not been written yet at `after`
 * - `since`: the event number of `before`
 */
export function diffOutlines(before, after) {
  const kinds = new Map();
  if (!before) return { kinds, gone: [], since: null };
  for (const node of after.nodes) {
    const old = before.byId.get(node.id);
    if (!old && node.position > (before.last?.position ?? "")) kinds.set(node.id, "added");
    else if (old && (old.version !== node.version || old.status !== node.status))
      kinds.set(node.id, "changed");
  }
  // A node is "gone" only after a step back in time. One that the present lacks was erased, and must not linger.
  const gone =
    after.live || after.event > before.event ? [] : before.nodes.filter((node) => !after.byId.has(node.id));
  for (const node of gone) kinds.set(node.id, "gone");
  return { kinds, gone, since: before.event };
}

/**
 * Nests the nodes that pass the filter under their branches and steps, and returns the top-level items.
 * Each item counts the `leaves` and the `changes` at or below it.
 */
export function buildTree(nodes, kinds, passesFilter, byWeight) {
  const children = Map.groupBy(nodes, (node) => node.parent_id);
  function childrenOf(parent) {
    const branches = [];
    const steps = [];
    const leaves = [];
    for (const node of children.get(parent?.node.id ?? null) ?? []) {
      const item = { node, parent, depth: parent ? parent.depth + 1 : 0, change: kinds.get(node.id) };
      if (isBranch(node) || node.step_status || children.has(node.id)) {
        const below = childrenOf(item);
        const isCounted = !isBranch(node) && passesFilter(node);
        item.children = isBranch(node) || below.length ? below : undefined;
        item.leaves = below.reduce((sum, child) => sum + child.leaves, Number(isCounted));
        item.changes = below.reduce((sum, child) => sum + child.changes, Number(isCounted && Boolean(item.change)));
        if (below.length || passesFilter(node)) (isBranch(node) ? branches : steps).push(item);
      } else if (passesFilter(node)) {
        leaves.push(
          Object.assign(item, {
            leaves: Number(item.change !== "gone"),
            changes: Number(Boolean(item.change)),
          }),
        );
      }
    }
    if (byWeight) leaves.sort((a, b) => b.node.weight - a.node.weight);
    leaves.sort((a, b) => (b.node.type === "episode") - (a.node.type === "episode"));
    steps.sort((a, b) => stepOrder(a.node) - stepOrder(b.node));
    return [...steps, ...leaves, ...branches].map((item, siblingIndex, all) =>
      Object.assign(item, { siblingIndex, siblingCount: all.length }),
    );
  }
  return childrenOf(null);
}

/** Returns the items that are visible, in order from top to bottom, skipping what closed branches hold. */
export function flatten(items, isOpen, rows = []) {
  for (const item of items) {
    rows.push(item);
    if (item.children && isOpen(item)) flatten(item.children, isOpen, rows);
  }
  return rows;
}
