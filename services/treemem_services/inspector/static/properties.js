// Lists a node's properties.

import { textBlock } from "./blocks.js";
import { el } from "./dom.js";
import { formatCount, formatTime, statusOf } from "./format.js";

/** Returns a button that asks for an entity to be shown in the graph. */
function entityLink(name) {
  const show = ({ target }) => target.dispatchEvent(new CustomEvent("show-entity", { detail: name, bubbles: true }));
  return el("button.link", { onclick: show }, name);
}

/** Returns a node's properties as a definition list, without the empty ones. */
export function propertyList(node) {
  const rows = {
    Source: [node.source, node.speaker, node.agent && `written by ${node.agent}`].filter(Boolean).join(", "),
    Standing: `importance ${node.importance}, confidence ${node.confidence}`,
    Used:
      formatCount(node.access_count, "time") +
      (node.accessed_at ? `, last ${formatTime(node.accessed_at)}` : ""),
    Confirmed: node.confirmations > 0 && formatCount(node.confirmations, "time"),
    "True from": formatTime(node.at),
    "True until": node.valid_until && formatTime(node.valid_until),
    [statusOf(node) === "expired" ? "Expired" : "Expires"]: node.expires_at && formatTime(node.expires_at),
    Category: node.category,
    Tags: node.tags.join(", "),
    Entities: node.entities.length > 0 && node.entities.map((name, index) => [index > 0 && ", ", entityLink(name)]),
    Metadata:
      Object.keys(node.metadata).length > 0 && textBlock(node, JSON.stringify(node.metadata, null, 1)),
    Id: el("code", {}, node.id),
  };
  return el(
    "dl",
    {},
    Object.entries(rows).map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, value)]),
  );
}
