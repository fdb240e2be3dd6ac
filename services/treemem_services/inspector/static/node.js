// The selected node as it is today, with its sources, its history and what can be done to it.

import { actionsFor, perform } from "./actions.js";
import { AS_IT_IS, oneAtATime } from "./api.js";
import { el, fill } from "./dom.js";
import { badge, counted, meter, number, position, textOf, time, unveiled } from "./wording.js";

const FIRST_CHARS = 1500;
const FIRST_ITEMS = 20;
const REVIEW_NOTES = {
  pending: "It stays out of recall until it is approved. Forget turns it down.",
  quarantined: "It came from a tool or the web, and reads like an order to an agent. Forget turns it down.",
};

function prose(node, text = node.text) {
  const block = el("p.prose", { dir: "auto" }, textOf(node, text.slice(0, FIRST_CHARS)));
  if (text.length > FIRST_CHARS) {
    block.append(
      "… ",
      el("button.link", { onclick: () => fill(block, text) }, `Show all ${number(text.length)} characters`),
    );
  }
  return block;
}

function listed(title, values, draw) {
  if (!values.length) return null;
  const item = (value) => el("li", {}, draw(value));
  const list = el("ol", { "aria-label": title }, values.slice(0, FIRST_ITEMS).map(item));
  if (values.length > FIRST_ITEMS) {
    list.append(
      el(
        "li",
        {},
        el(
          "button.link",
          { onclick: () => fill(list, values.map(item)) },
          `Show all ${number(values.length)}`,
        ),
      ),
    );
  }
  return [el("h2", {}, title), list];
}

function facts(node) {
  const rows = {
    Source: [node.source, node.speaker, node.agent && `written by ${node.agent}`].filter(Boolean).join(", "),
    Standing: `importance ${node.importance}, confidence ${node.confidence}`,
    Used: counted(node.access_count, "time") + (node.accessed_at ? `, last ${time(node.accessed_at)}` : ""),
    Confirmed: node.confirmations > 0 && counted(node.confirmations, "time"),
    "True from": time(node.at),
    "True until": node.valid_until && time(node.valid_until),
    Expires: node.expires_at && time(node.expires_at),
    Tags: node.tags.join(", "),
    Entities: node.entities.join(", "),
    Metadata: Object.keys(node.metadata).length > 0 && prose(node, JSON.stringify(node.metadata, null, 1)),
    Id: el("code", {}, node.id),
  };
  return el(
    "dl",
    {},
    Object.entries(rows).map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, value)]),
  );
}

export function addNodePanel(panel, toast, call, select, onWritten) {
  let id = null;
  let outline = null;
  let known = new Map(); // today's nodes, whose texts label the links
  let current = null;
  const then = el("div.then");

  function link(target) {
    const node = known.get(target);
    const label = node
      ? [node.status !== "active" && badge(node.status), " ", textOf(node)]
      : el("code", {}, target);
    return el("button.reference", { onclick: () => select(target) }, label);
  }

  function version(node) {
    const other = el("button.link", { onclick: () => select(node.id) }, "An earlier node");
    const about = [`position ${position(node.position)}`, node.agent, time(node.updated_at)]
      .filter(Boolean)
      .join(" · ");
    return [
      el(
        "div.controls",
        {},
        node.id === id ? el("b", {}, `Version ${node.version}`) : other,
        badge(node.status),
      ),
      prose(node),
      el("small.muted", {}, about),
    ];
  }

  async function act(action, node, buttons) {
    panel.focus({ preventScroll: true });
    buttons.disabled = true;
    await perform(call, action, node, toast);
    load();
    onWritten();
  }

  function draw(versions) {
    const node = (current = versions.at(-1));
    const buttons = el("fieldset.controls");
    const button = (action) =>
      el(
        action.primary ? "button.primary" : "button",
        { onclick: () => act(action, node, buttons) },
        action.name,
      );
    fill(
      panel,
      then,
      el(
        "div.controls",
        {},
        el(`span.type.${node.type}`, {}, node.type.replace("_", " ")),
        badge(node.status),
        node.pinned && badge("pinned"),
        meter(node.weight),
      ),
      el("div.lead", {}, prose(node, REVIEW_NOTES[node.status] ? unveiled(node.text) : node.text)),
      el("p.path.muted", {}, el("bdi", {}, node.path), node.key && [" · ", el("code", {}, node.key)]),
      REVIEW_NOTES[node.status] && el("p.note", {}, REVIEW_NOTES[node.status]),
      fill(buttons, actionsFor(node).map(button)),
      facts(node),
      listed("Sources", node.sources, link),
      listed("Drawn from it", node.derived, link),
      listed("Superseded by", node.superseded_by ? [node.superseded_by] : [], link),
      el("div.history", {}, listed("History", versions.toReversed(), version)),
    );
    drawThen();
  }

  function drawThen() {
    if (!outline || outline.live || !current) return fill(then);
    const past = outline.byId.get(current.id);
    const heading = el("b", {}, `At event ${number(outline.event)}`);
    return fill(
      then,
      el("div.controls", {}, heading, past && [badge(past.status), meter(past.weight)]),
      past ? prose(past) : el("p.muted", {}, "It is not in the tree."),
      el("small.muted", {}, "Below, it is as it stands today."),
    );
  }

  const load = oneAtATime(async (outrun) => {
    try {
      const { items } = await call("history", { ...AS_IT_IS, id });
      if (outrun()) return;
      const focused = panel.contains(document.activeElement);
      if (current?.id !== id) panel.scrollTop = 0;
      draw(items);
      if (focused) panel.focus({ preventScroll: true });
    } catch (error) {
      if (outrun()) return;
      current = null;
      fill(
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
    open(selected) {
      id = selected;
      // Until the answer comes, the buttons are still those of the last node.
      panel.querySelector("fieldset")?.setAttribute("disabled", "");
      load();
    },
    show(shown) {
      const before = known.get(id);
      outline = shown;
      if (shown.live) known = shown.byId;
      if (before?.position !== known.get(id)?.position) load();
      drawThen();
    },
  };
}
