// Shows one space. It loads the outline of the chosen moment, and connects the parts of the page to each other.

import { performAction } from "./actions.js";
import { WITHOUT_WAITING, oneAtATime } from "./api.js";
import { el, mount, setChildren } from "./dom.js";
import { addFindings } from "./findings.js";
import { watchLag } from "./lag.js";
import { addNodePanel } from "./node.js";
import { diffOutlines, indexOutline } from "./outline.js";
import { addSearch } from "./search.js";
import { addTimeline } from "./timeline.js";
import { addTree } from "./tree.js";

const KEEP_BOTH = { name: "Keep both", route: "approve", done: "Both memories are kept." };

/** Opens the space that `call` is bound to, and returns a function that closes it. */
export function openSpace(page, call) {
  const parts = mount(page.main, "space-view");
  let wantedMoment = null; // `{event}`, `{as_of}`, or null for now
  let shownOutline = null;
  let baseline = null; // the outline that changes are marked against
  let lastLoadFailed = false;

  const tree = addTree(parts, (id) => panel.open(id), select);
  const timeline = addTimeline(parts, goToMoment);
  const search = addSearch(parts, call, select);
  const panel = addNodePanel(parts.node, page.toast, call, select, afterAction);
  const showFindings = addFindings(parts.tree.closest("section"), call, select, async (node) => {
    await performAction(call, KEEP_BOTH, node, page.toast);
    afterAction();
  });

  const load = oneAtATime(async (isOutdated) => {
    const requestedMoment = wantedMoment;
    parts.tree.setAttribute("aria-busy", true);
    try {
      shownOutline = indexOutline(
        await call("outline", { ...WITHOUT_WAITING, ...requestedMoment }),
        !requestedMoment,
      );
      lastLoadFailed = false;
      setChildren(parts.problem);
      tree.show(shownOutline, diffOutlines(baseline, shownOutline));
      panel.show(shownOutline);
      search.show(shownOutline);
      showFindings(shownOutline);
    } catch (error) {
      lastLoadFailed = true;
      if (!shownOutline) setChildren(parts.empty);
      setChildren(
        parts.problem,
        el("span", {}, error.message),
        el("button", { onclick: () => goToMoment(requestedMoment) }, "Try again"),
      );
      if (!isOutdated() && shownOutline)
        wantedMoment = shownOutline.live ? null : { event: Math.max(1, shownOutline.event) };
    }
    if (shownOutline) timeline.show(shownOutline, !isOutdated());
    parts.tree.setAttribute("aria-busy", isOutdated());
  });

  /** Loads a moment. During a drag, changes are counted from where it began, however many trees it passes. */
  function goToMoment(moment, midDrag = false) {
    wantedMoment = moment;
    if (!midDrag) baseline = shownOutline;
    return load();
  }

  function afterAction() {
    if (!wantedMoment) goToMoment(null);
    search.repeat();
  }

  function select(id) {
    tree.reveal(id);
    panel.open(id);
  }

  load();
  // While the page shows the present, it follows new events.
  return watchLag(page.lagSlot, parts.halted, call, async (position) => {
    const idle = parts.tree.getAttribute("aria-busy") === "false" && !timeline.dragging();
    const behind = shownOutline ? (position ?? "") > (shownOutline.last?.position ?? "") : lastLoadFailed;
    if (idle && !wantedMoment && behind) await goToMoment(null);
  });
}
