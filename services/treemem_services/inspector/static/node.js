// The panel that shows the selected node as it is now, with its sources, its history and its actions.

import { CORRECT, actionsFor } from "./actions.js";
import { WITHOUT_WAITING, oneAtATime } from "./api.js";
import { approvalNotes } from "./approval.js";
import { textBlock, titledList } from "./blocks.js";
import { addCorrection, isCorrectable } from "./correction.js";
import { el, setChildren } from "./dom.js";
import {
  AWAITING_REVIEW,
  badge,
  formatNumber,
  isProbablyChanged,
  revealHidden,
  statusOf,
  textOf,
  weightMeter,
} from "./format.js";
import { historyList } from "./history.js";
import { imageList } from "./images.js";
import { markWords } from "./marks.js";
import { propertyList } from "./properties.js";

const LONG_TEXT_CHARS = 300;

/** Sets up the panel. `select(id)` is called when a link to another node is clicked. */
export function addNodePanel(panel, call, actions, select) {
  let id = null;
  let hit = null; // the search hit through which the node was opened, with its `query`
  let outline = null;
  let liveNodes = new Map(); // by id; their texts label the links
  let current = null;
  let currentPreview = null;
  let drawn = ""; // what the panel was last drawn from
  let isActing = false;
  const pastState = el("div.then");
  const weight = el("span.apart");
  const buttons = el("fieldset.controls");
  const correction = addCorrection(actions);

  function nodeLink(target) {
    const node = liveNodes.get(target);
    const label = node
      ? [node.status !== "active" && badge(node.status), " ", textOf(node)]
      : el("code", {}, target);
    return el("button.reference", { onclick: () => select(target) }, label);
  }

  async function runAction(action, node) {
    panel.focus({ preventScroll: true });
    buttons.disabled = isActing = true;
    await actions.perform(action, node);
    isActing = false;
    load();
  }

  /** Returns the part of a long text that a search matched, for as long as the node still has that text. */
  function matchedPassage(node) {
    if (hit?.version !== node.version || node.text.length <= LONG_TEXT_CHARS) return null;
    const passage = (text) => el("p.prose.passage", { dir: "auto" }, markWords(text, hit.query));
    return titledList("The passage that matched", [hit.passage], passage);
  }

  /** Draws the panel from the reply of `history`, whose last item is the node as it is now. */
  function draw(versions, preview) {
    const node = versions.at(-1);
    const button = (action) =>
      actions.button(action, action.primary ? "button.primary" : "button", () => runAction(action, node));
    const text = preview ? revealHidden(node.text) : node.text;
    const isLong = text.length > LONG_TEXT_CHARS;
    // The start of a long page must not push its orders out of view.
    const limit = isLong && preview?.orders?.length ? LONG_TEXT_CHARS / 2 : undefined;
    const correct = isCorrectable(node) && actions.button(CORRECT, "button", correction.open);
    setChildren(
      panel,
      pastState,
      el(
        "div.controls",
        {},
        el(`span.type.${node.type}`, {}, node.type.replace("_", " ")),
        badge(statusOf(node)),
        node.pinned && badge("pinned"),
        weight,
      ),
      matchedPassage(node),
      el(isLong ? "div.lead.long" : "div.lead", {}, textBlock(node, text, limit)),
      el("p.path.muted", {}, el("bdi", {}, node.path), node.key && [" · ", el("code", {}, node.key)]),
      preview && approvalNotes(node, preview, select),
      setChildren(buttons, actionsFor(node).map(button), correct),
      correction.form,
      imageList(node, call),
      propertyList(node),
      titledList("Sources", node.sources, nodeLink),
      titledList("Drawn from it", node.derived, nodeLink),
      titledList("Superseded by", node.superseded_by ? [node.superseded_by] : [], nodeLink),
      titledList("Probably changed by", isProbablyChanged(node) ? [node.changed_by] : [], nodeLink),
      historyList(versions, select),
    );
  }

  /** Draws the panel only if it would differ, so that a busy space does not undo what the user has unfolded. */
  function update(versions, preview) {
    const node = versions.at(-1);
    const linked = [...node.sources, ...node.derived, node.superseded_by, node.changed_by];
    const inputs = [versions, statusOf(node), preview, hit, linked.map((one) => liveNodes.get(one))];
    const summary = JSON.stringify(inputs, (name, value) => (name === "weight" ? undefined : value));
    if (current?.id !== node.id) panel.scrollTop = 0;
    [current, currentPreview] = [node, preview];
    correction.follow(node, versions);
    if (summary !== drawn) {
      const focused = panel.contains(document.activeElement) && document.activeElement;
      draw(versions, preview);
      if (focused) (focused.isConnected ? focused : panel).focus({ preventScroll: true });
    }
    drawn = summary;
    buttons.disabled = isActing;
    setChildren(weight, weightMeter(node.weight));
    drawPastState();
  }

  /** While the timeline is at a past event, shows what the node was then. */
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

  /** Returns what approving a node would do, or null if it does not await approval. */
  async function previewOf(node) {
    if (!AWAITING_REVIEW.includes(node.status)) return null;
    // Finding the orders in a long page takes seconds, and they change only with its version.
    const isKnown = node.status === "quarantined" && current?.id === node.id && current.version === node.version;
    return isKnown ? currentPreview : call("approval_preview", { ...WITHOUT_WAITING, id: node.id });
  }

  const load = oneAtATime(async (isOutdated) => {
    const requestedId = id;
    try {
      const { items } = await call("history", { ...WITHOUT_WAITING, id });
      const preview = await previewOf(items.at(-1));
      if (id === requestedId) update(items, preview);
    } catch (error) {
      if (isOutdated()) return;
      [current, drawn] = [null, ""];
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
    /** Shows the node with this id. `searchHit` is the hit that led to it, if one did. */
    open(selected, searchHit = null) {
      [id, hit] = [selected, searchHit];
      buttons.disabled = true; // until the answer comes, they are still those of the last node
      load();
    },
    /** Takes note of today's outline, and loads the node again. */
    refresh(today) {
      liveNodes = today.byId;
      if (id) load();
    },
    /** Takes note of the outline that the tree shows. */
    show(newOutline) {
      outline = newOutline;
      drawPastState();
    },
  };
}
