// Shows one space. It connects the parts of the page to each other, and to the space's changes.

import { addActions, KEEP_BOTH } from "./actions.js";
import { readAddress, updateAddress } from "./address.js";
import { oneAtATime, pause } from "./api.js";
import { followChanges } from "./changes.js";
import { el, mount, setChildren } from "./dom.js";
import { addFindings } from "./findings.js";
import { formatPosition, parseMoment } from "./format.js";
import { addGraph } from "./graph.js";
import { showLag } from "./health.js";
import { trackMoments } from "./moments.js";
import { addNodePanel } from "./node.js";
import { diffOutlines } from "./outline.js";
import { addProfile } from "./profile.js";
import { addSearch } from "./search.js";
import { addTimeline } from "./timeline.js";
import { addTree } from "./tree.js";

// After showing changes, the page rests this many times as long as that took, so a busy space leaves the API free.
const REST_PER_LOAD_TIME = 3;
const MAX_REST_MS = 10_000;
const SLOW_REFRESH_MS = 2000;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Opens the space that `call` is bound to, at the moment and the node in the address, until `signal` aborts. */
export function openSpace(page, call, signal) {
  const parts = mount(page.main, "space-view");
  const address = readAddress();
  const remember = (values) => signal.aborted || updateAddress(values);
  let unshownSince = null; // when the oldest change arrived that is not on the screen yet
  let expiryTimer = null;
  let nodeToOpen = address.get("node");

  const actions = addActions(call, page.toast, () => {
    search.repeat();
    return moments.refresh();
  });
  const tree = addTree(parts, open, select);
  const timeline = addTimeline(parts, (...move) => moments.goTo(...move));
  const search = addSearch(parts, call, select);
  const graph = addGraph(parts, call, select);
  const profile = addProfile(parts, call, select);
  const panel = addNodePanel(parts.node, call, actions, select);
  const findings = addFindings(parts.tree.closest("section"), call, select, (node) =>
    actions.button(KEEP_BOTH, "button.link", () => actions.perform(KEEP_BOTH, node)),
  );

  const firstMoment = address.get("at") ? { as_of: parseMoment(address.get("at")) } : null;
  const moments = trackMoments(call, firstMoment, {
    onBusy: () => parts.tree.setAttribute("aria-busy", true),
    onToday(today) {
      if (signal.aborted) return;
      for (const part of [panel, search, profile, findings]) part.refresh(today);
      actions.isReadOnly().then((isReadOnly) => (parts.readOnly.hidden = !isReadOnly));
      // No event marks the end of a node's `ttl`.
      clearTimeout(expiryTimer);
      if (today.nextExpiry < Infinity)
        expiryTimer = setTimeout(showChanges, Math.min(MAX_TIMER_MS, today.nextExpiry - Date.now() + 1));
    },
    onLoaded({ shown, baseline, error, isLatest }) {
      setChildren(
        parts.problem,
        error && [el("span", {}, error.message), el("button", { onclick: moments.retry }, "Try again")],
      );
      parts.tree.setAttribute("aria-busy", !isLatest);
      if (!shown) return setChildren(parts.empty);
      tree.show(shown, diffOutlines(baseline, shown));
      timeline.show(shown, isLatest);
      panel.show(shown);
      findings.show(shown);
      if (nodeToOpen) select(nodeToOpen);
      nodeToOpen = null;
      const at = shown.live ? null : shown.last ? formatPosition(shown.last.position) : shown.moment.as_of;
      if (isLatest && !error?.isOutage) remember({ at });
    },
  });

  function open(id, hit) {
    remember({ node: id });
    panel.open(id, hit);
  }

  function select(id, hit) {
    tree.reveal(id);
    open(id, hit);
  }

  const showChanges = oneAtATime(async (isOutdated) => {
    if (signal.aborted) return;
    const started = performance.now();
    await moments.refresh();
    unshownSince = isOutdated() ? started : null;
    await pause(Math.min(MAX_REST_MS, REST_PER_LOAD_TIME * (performance.now() - started)));
  });

  /** Loads every part again without a rest, since any of them may hold text that has been erased. */
  function reloadEverything() {
    moments.refresh(true);
    graph.reload();
  }

  const changes = followChanges({
    call,
    signal,
    onOpen: reloadEverything,
    onChange({ type }) {
      if (type.startsWith("erased")) return reloadEverything();
      unshownSince ??= performance.now();
      return showChanges();
    },
  });
  const isSlow = () => unshownSince !== null && performance.now() - unshownSince > SLOW_REFRESH_MS;
  showLag({
    slot: page.lagSlot,
    banner: parts.halted,
    call,
    signal,
    whyOutdated: () => changes.whyNotFollowing() || (isSlow() && "Loading the latest changes…"),
    onRecovered() {
      actions.clearOutages();
      moments.recover();
      changes.restart();
    },
  });
  signal.addEventListener("abort", () => clearTimeout(expiryTimer));
  parts.tree.setAttribute("aria-busy", true);
  moments.refresh();
}
