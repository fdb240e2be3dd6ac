// The panel that shows the selected node as it is now, with its sources, its history and its actions.

import { actionsFor, performAction } from "./actions.js";
import { WITHOUT_WAITING, oneAtATime } from "./api.js";
import { el, setChildren } from "./dom.js";
import {
  badge,
  formatCount,
  formatNumber,
  formatPosition,
  formatTime,
  isProbablyChanged,
  revealHidden,
  textOf,
  weightMeter,
} from "./format.js";
import { imageList } from "./images.js";

const PREVIEW_CHARS = 1500;
const PREVIEW_ITEMS = 20;
const REVIEW_NOTES = {
  pending: "It stays out of recall until it is approved. Forget turns it down.",
  quarantined: "It came from a tool or the web, and reads like an order to an agent. Forget turns it down.",
};

/** Returns a paragraph with the start of a text, and a button that shows the rest. */
function textBlock(node, text = node.text) {
  const block = el("p.prose", { dir: "auto" }, textOf(node, text.slice(0, PREVIEW_CHARS)));
  if (text.length > PREVIEW_CHARS) {
    block.append(
      "… ",
      el(
        "button.link",
        { onclick: () => setChildren(block, text) },
        `Show all ${formatNumber(text.length)} characters`,
      ),
    );
  }
  return block;
}

/** Returns a heading and a list of the first few `values`, each drawn by `draw`; or null if there are none. */
function titledList(title, values, draw) {
  if (!values.length) return null;
  const item = (value) => el("li", {}, draw(value));
  const list = el("ol", { "aria-label": title }, values.slice(0, PREVIEW_ITEMS).map(item));
  if (values.length > PREVIEW_ITEMS) {
    list.append(
      el(
        "li",
        {},
        el(
          "button.link",
          { onclick: () => setChildren(list, values.map(item)) },
          `Show all ${formatNumber(values.length)}`,
        ),
      ),
    );
  }
  return [el("h2", {}, title), list];
}

/** Returns a button that asks for an entity to be shown in the graph. */
function entityLink(name) {
  const show = ({ target }) => target.dispatchEvent(new CustomEvent("show-entity", { detail: name, bubbles: true }));
  return el("button.link", { onclick: show }, name);
}

/** Returns a node's properties as a definition list, without the empty ones. */
function propertyList(node) {
  const rows = {
    Source: [node.source, node.speaker, node.agent && `written by ${node.agent}`].filter(Boolean).join(", "),
    Standing: `importance ${node.importance}, confidence ${node.confidence}`,
    Used:
      formatCount(node.access_count, "time") +
      (node.accessed_at ? `, last ${formatTime(node.accessed_at)}` : ""),
    Confirmed: node.confirmations > 0 && formatCount(node.confirmations, "time"),
    "True from": formatTime(node.at),
    "True until": node.valid_until && formatTime(node.valid_until),
    Expires: node.expires_at && formatTime(node.expires_at),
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

/**
 * Sets up the panel. `select(id)` is called when a link to another node is clicked, and `onWritten()` after
 * an action.
 */
export function addNodePanel(panel, toast, call, select, onWritten) {
  let id = null;
  let outline = null;
  let liveNodes = new Map(); // by id; their texts label the links
  let current = null;
  const pastState = el("div.then");

  function nodeLink(target) {
    const node = liveNodes.get(target);
    const label = node
      ? [node.status !== "active" && badge(node.status), " ", textOf(node)]
      : el("code", {}, target);
    return el("button.reference", { onclick: () => select(target) }, label);
  }

  function historyEntry(node) {
    const earlierNodeLink = el("button.link", { onclick: () => select(node.id) }, "An earlier node");
    const details = [`position ${formatPosition(node.position)}`, node.agent, formatTime(node.updated_at)]
      .filter(Boolean)
      .join(" · ");
    return [
      el(
        "div.controls",
        {},
        node.id === id ? el("b", {}, `Version ${node.version}`) : earlierNodeLink,
        badge(node.status),
      ),
      textBlock(node),
      el("small.muted", {}, details),
    ];
  }

  async function runAction(action, node, buttons) {
    panel.focus({ preventScroll: true });
    buttons.disabled = true;
    await performAction(call, action, node, toast);
    load();
    onWritten();
  }

  /** Draws the panel from the reply of `history`, whose last item is the node as it is now. */
  function draw(versions) {
    const node = (current = versions.at(-1));
    const buttons = el("fieldset.controls");
    const button = (action) =>
      el(
        action.primary ? "button.primary" : "button",
        { onclick: () => runAction(action, node, buttons) },
        action.name,
      );
    setChildren(
      panel,
      pastState,
      el(
        "div.controls",
        {},
        el(`span.type.${node.type}`, {}, node.type.replace("_", " ")),
        badge(node.status),
        node.pinned && badge("pinned"),
        weightMeter(node.weight),
      ),
      el("div.lead", {}, textBlock(node, REVIEW_NOTES[node.status] ? revealHidden(node.text) : node.text)),
      el("p.path.muted", {}, el("bdi", {}, node.path), node.key && [" · ", el("code", {}, node.key)]),
      REVIEW_NOTES[node.status] && el("p.note", {}, REVIEW_NOTES[node.status]),
      setChildren(buttons, actionsFor(node).map(button)),
      imageList(node, call),
      propertyList(node),
      titledList("Sources", node.sources, nodeLink),
      titledList("Drawn from it", node.derived, nodeLink),
      titledList("Superseded by", node.superseded_by ? [node.superseded_by] : [], nodeLink),
      titledList("Probably changed by", isProbablyChanged(node) ? [node.changed_by] : [], nodeLink),
      el("div.history", {}, titledList("History", versions.toReversed(), historyEntry)),
    );
    /** While the timeline is at a past event, shows what the node was then. */
    drawPastState();
  }

  function drawPastState() {
    if (!outline || outline.live || !current) return setChildren(pastState);
    const past = outline.byId.get(current.id);
    const heading = el("b", {}, `At event ${formatNumber(outline.event)}`);
    return setChildren(
      pastState,
      el("div.controls", {}, heading, past && [badge(past.status), weightMeter(past.weight)]),
      past ? textBlock(past) : el("p.muted", {}, "It is not in the tree."),
      el("small.muted", {}, "Below, it is as it stands today."),
    );
  }

  const load = oneAtATime(async (isOutdated) => {
    try {
      const { items } = await call("history", { ...WITHOUT_WAITING, id });
      if (isOutdated()) return;
      const focused = panel.contains(document.activeElement);
      if (current?.id !== id) panel.scrollTop = 0;
      draw(items);
      if (focused) panel.focus({ preventScroll: true });
    } catch (error) {
      if (isOutdated()) return;
      current = null;
      setChildren(
        panel,
        el(
          "div.problem",
          { role: "alert" },
          el("span", {}, error.message),
          el("button", { onclick: load }, "Try again"),
        ),
      );
    }
  });

  return {
    /** Shows the node with this id. */
    open(selected) {
      id = selected;
      // Until the answer comes, the buttons are still those of the last node.
      panel.querySelector("fieldset")?.setAttribute("disabled", "");
      load();
    },
    /** Takes note of a newly loaded outline, and loads the node again if it has changed. */
    show(newOutline) {
      const before = liveNodes.get(id);
      outline = newOutline;
      if (newOutline.live) liveNodes = newOutline.byId;
      if (before?.position !== liveNodes.get(id)?.position) load();
      drawPastState();
    },
  };
}
