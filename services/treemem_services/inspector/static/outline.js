// Turns outlines into rows. Nothing here touches the page.

export const isBranch = (node) => node.type === "branch";

export function index(outline, live) {
  return { ...outline, live, byId: new Map(outline.nodes.map((node) => [node.id, node])) };
}

/** What differs from `before`: `kinds` by id, and as `gone` the nodes that were not yet written at `after`. */
export function compare(before, after) {
  const kinds = new Map();
  if (!before) return { kinds, gone: [], since: null };
  for (const node of after.nodes) {
    const old = before.byId.get(node.id);
    if (!old && node.position > (before.last?.position ?? "")) kinds.set(node.id, "added");
    else if (old && (old.version !== node.version || old.status !== node.status))
      kinds.set(node.id, "changed");
  }
  // Only the past lacks nodes because they came later. What the present lacks was erased, and must not linger.
  const gone =
    after.live || after.event > before.event ? [] : before.nodes.filter((node) => !after.byId.has(node.id));
  for (const node of gone) kinds.set(node.id, "gone");
  return { kinds, gone, since: before.event };
}

/** The nodes that pass `keeps`, under their branches. Each item counts its `leaves`, and its `changes`. */
export function grow(nodes, kinds, keeps, byWeight) {
  const children = Map.groupBy(nodes, (node) => node.parent_id);
  function under(parent) {
    const branches = [];
    const leaves = [];
    for (const node of children.get(parent?.node.id ?? null) ?? []) {
      const item = { node, parent, depth: parent ? parent.depth + 1 : 0, change: kinds.get(node.id) };
      if (isBranch(node)) {
        item.children = under(item);
        item.leaves = item.children.reduce((sum, child) => sum + child.leaves, 0);
        item.changes = item.children.reduce((sum, child) => sum + child.changes, 0);
        if (item.children.length || keeps(node)) branches.push(item);
      } else if (keeps(node)) {
        leaves.push(
          Object.assign(item, {
            leaves: Number(item.change !== "gone"),
            changes: Number(Boolean(item.change)),
          }),
        );
      }
    }
    if (byWeight) leaves.sort((a, b) => b.node.weight - a.node.weight);
    return [...leaves, ...branches].map((item, place, all) =>
      Object.assign(item, { place, siblings: all.length }),
    );
  }
  return under(null);
}

export function flatten(items, isOpen, rows = []) {
  for (const item of items) {
    rows.push(item);
    if (item.children && isOpen(item)) flatten(item.children, isOpen, rows);
  }
  return rows;
}
