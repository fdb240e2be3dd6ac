// One open space: which moment is wanted, which is shown, and what the parts of the page tell each other.

import { AS_IT_IS, oneAtATime } from "./api.js";
import { el, fill, mount } from "./dom.js";
import { watchLag } from "./lag.js";
import { addNodePanel } from "./node.js";
import { compare, index } from "./outline.js";
import { addSearch } from "./search.js";
import { addTimeline } from "./timeline.js";
import { addTree } from "./tree.js";

/** Returns a function that closes it. */
export function openSpace(page, call) {
  const parts = mount(page.main, "space-view");
  let wanted = null; // `{event}`, `{as_of}`, or null for now
  let shown = null;
  let baseline = null;
  let failed = false;

  const tree = addTree(parts, (id) => panel.open(id));
  const timeline = addTimeline(parts, travel);
  const search = addSearch(parts, call, select);
  const panel = addNodePanel(parts.node, page.toast, call, select, () => {
    if (!wanted) travel(null);
    search.repeat();
  });

  const load = oneAtATime(async (outrun) => {
    const asked = wanted;
    parts.tree.setAttribute("aria-busy", true);
    try {
      shown = index(await call("outline", { ...AS_IT_IS, ...asked }), !asked);
      failed = false;
      fill(parts.problem);
      tree.show(shown, compare(baseline, shown));
      panel.show(shown);
      search.show(shown);
    } catch (error) {
      failed = true;
      if (!shown) fill(parts.empty);
      fill(
        parts.problem,
        el("span", {}, error.message),
        el("button", { onclick: () => travel(asked) }, "Try again"),
      );
      if (!outrun() && shown) wanted = shown.live ? null : { event: Math.max(1, shown.event) };
    }
    if (shown) timeline.show(shown, !outrun());
    parts.tree.setAttribute("aria-busy", outrun());
  });

  /** Changes are counted from where a drag began, however many trees it shows on its way. */
  function travel(moment, midDrag = false) {
    wanted = moment;
    if (!midDrag) baseline = shown;
    return load();
  }

  function select(id) {
    tree.reveal(id);
    panel.open(id);
  }

  load();
  return watchLag(page.lagSlot, parts.halted, call, async (position) => {
    const idle = parts.tree.getAttribute("aria-busy") === "false" && !timeline.dragging();
    const behind = shown ? (position ?? "") > (shown.last?.position ?? "") : failed;
    if (idle && !wanted && behind) await travel(null);
  });
}
