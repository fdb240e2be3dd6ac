// Draws entities as buttons on rings around a centre, with a labelled arrow for each relation.

import { el } from "./dom.js";

const MAX_ENTITIES = 24;
// Places are percentages of the drawing's width and height.
const CENTRE = 50;
const OUTER_RADIUS = 42;

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Returns a tree of the entities nearest to the centre, in which each hangs on the first that leads to it. */
function spanningTree(centre, relations) {
  const entities = new Map([[centre, { label: centre, depth: 0, children: [] }]]);
  for (const parent of entities.values()) {
    for (const { subject_label: from, object_label: to } of relations) {
      const label = from === parent.label ? to : to === parent.label ? from : null;
      if (label === null || entities.has(label) || entities.size === MAX_ENTITIES) continue;
      entities.set(label, { label, depth: parent.depth + 1, children: [] });
      parent.children.push(entities.get(label));
    }
  }
  return entities;
}

const countLeaves = ({ children }) => children.reduce((sum, child) => sum + countLeaves(child), 0) || 1;

/** Puts an entity in the middle of a sector, and shares the sector among its children. */
function place(entity, start, width, ringGap) {
  const angle = start + width / 2;
  entity.x = CENTRE + entity.depth * ringGap * Math.cos(angle);
  entity.y = CENTRE + entity.depth * ringGap * Math.sin(angle);
  for (const child of entity.children) {
    const share = (width * countLeaves(child)) / countLeaves(entity);
    place(child, start, share, ringGap);
    start += share;
  }
}

const between = (from, to, share) => ({
  x: from.x + (to.x - from.x) * share,
  y: from.y + (to.y - from.y) * share,
});
const at = ({ x, y }) => ({ left: `${x}%`, top: `${y}%` });
const line = (from, to, more) =>
  svg("line", { x1: `${from.x}%`, y1: `${from.y}%`, x2: `${to.x}%`, y2: `${to.y}%`, ...more });

/** Returns the drawing. `onChoose(label)` is called when an entity is clicked. */
export function drawNeighbourhood(centre, relations, onChoose) {
  const entities = spanningTree(centre, relations);
  const rings = Math.max(1, ...[...entities.values()].map((entity) => entity.depth));
  place(entities.get(centre), -Math.PI / 3, 2 * Math.PI, OUTER_RADIUS / rings);

  const drawn = relations.filter((one) => entities.has(one.subject_label) && entities.has(one.object_label));
  const pairs = Map.groupBy(drawn, (one) => JSON.stringify([one.subject_label, one.object_label].sort()));
  const lines = [];
  const labels = [];
  for (const group of pairs.values()) {
    const ends = group.map((one) => [entities.get(one.subject_label), entities.get(one.object_label)]);
    // The arrowhead stands short of the object, whose button would hide it.
    for (const [from, to] of ends)
      lines.push(line(from, to), line(from, between(from, to, 0.76), { "marker-end": "url(#arrowhead)" }));
    const text = group.map((one) => one.relation.replaceAll("_", " ")).join(", ");
    labels.push(el("bdi.relation.clipped", { title: text, style: at(between(...ends[0], 0.5)) }, text));
  }
  const arrowhead = svg(
    "marker",
    { id: "arrowhead", markerWidth: 8, markerHeight: 8, refX: 4, refY: 4, orient: "auto" },
    svg("path", { d: "M0 1 8 4 0 7z" }),
  );
  const button = (entity) =>
    el(
      entity.depth ? "button.clipped" : "button.clipped.primary",
      { title: entity.label, dir: "auto", style: at(entity), onclick: () => onChoose(entity.label) },
      entity.label,
    );
  return el(
    "div.neighbourhood",
    { role: "group", "aria-label": "Neighbourhood" },
    svg("svg", { "aria-hidden": true }, arrowhead, ...lines),
    labels,
    [...entities.values()].map(button),
  );
}
