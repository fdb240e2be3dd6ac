// The search panel. It calls recall, and shows what each signal added to each hit's score.
// It also has the button that opens the graph.

import { WITHOUT_WAITING, oneAtATime } from "./api.js";
import { el, onSubmit, setChildren } from "./dom.js";
import { badge, formatCount, textOf } from "./format.js";
import { addGraph } from "./graph.js";

const MAX_HITS = 20;
const SIGNAL_DESCRIPTIONS = {
  words: "It has the query's words",
  meaning: "It is close to the query in meaning",
  neighbours: "The turns around it match",
  branch: "Its session or path holds a good match",
  speaker: "The query names its speaker, or someone whom it names",
  time: "It fits the time that the query names or asks for",
  detail: "How much of substance the turn has",
  id: "The query is its key or its id",
  entity: "A name leads to it, from the query or from a better hit",
  hop: "What one step from hit to hit costs",
  newer: "It superseded a turn that matches",
  outdated: "Something newer superseded it",
  weight: "The node's weight: type, source, importance, feedback and use",
  age: "A loss for its age",
  reranker: "The reranker's opinion",
};

/** Returns a bar for each signal in `hit.why`, largest first. A share of `largestShare` fills its bar. */
function scoreBreakdown(hit, largestShare) {
  const shares = Object.entries(hit.why).filter(([, share]) => Math.abs(share) >= 0.005);
  const line = ([signal, share]) =>
    el(
      "div",
      { title: SIGNAL_DESCRIPTIONS[signal.split(" ")[0]] },
      el("dt", {}, signal),
      el(
        share < 0 ? "dd.loss" : "dd",
        {},
        el("span.meter", { style: { "--share": Math.abs(share) / largestShare } }),
        (share < 0 ? "−" : "+") + Math.abs(share).toFixed(2),
      ),
    );
  return el("dl.why", {}, shares.sort((a, b) => b[1] - a[1]).map(line));
}

/** Sets up the panel. `select(id)` is called when a hit is clicked. A search does not count as an access. */
export function addSearch(parts, call, select) {
  const { search: form, query, hidden, hits } = parts;
  addGraph(parts, call, select);
  const placeholder = [...hits.children];
  let submittedQuery = "";
  let shownHits = [];

  function draw({ items, notices }) {
    shownHits = items;
    const largestShare = Math.max(...items.flatMap((hit) => Object.values(hit.why).map(Math.abs)));
    const card = (hit) =>
      el(
        "li",
        {},
        el("button.reference", { onclick: () => select(hit.id) }, textOf(hit, hit.passage)),
        el(
          "div.controls",
          {},
          el("small.muted.clipped", {}, hit.path),
          hit.status !== "active" && badge(hit.status),
          hit.repeats > 0 && el("span.badge", {}, formatCount(hit.repeats, "repeat")),
          el("b.score", { title: "Score: the sum of the shares below" }, hit.score.toFixed(2)),
        ),
        scoreBreakdown(hit, largestShare),
      );
    const list = items.length
      ? el("ol", { "aria-label": "Hits" }, items.map(card))
      : el("p.empty.muted", {}, "Nothing matches.");
    setChildren(
      hits,
      notices.map((notice) => el("p.note", {}, notice)),
      list,
    );
  }

  const run = oneAtATime(async (isOutdated) => {
    if (!submittedQuery) return setChildren(hits, placeholder);
    const filters = { include_archived: hidden.checked, include_quarantined: hidden.checked };
    hits.setAttribute("aria-busy", true);
    try {
      const reply = await call("recall", {
        ...WITHOUT_WAITING,
        ...filters,
        query: submittedQuery,
        limit: MAX_HITS,
        touch: false,
      });
      if (!isOutdated()) draw(reply);
    } catch (error) {
      if (!isOutdated()) setChildren(hits, el("p.problem", { role: "alert" }, error.message));
    }
    return hits.setAttribute("aria-busy", false);
  });

  function submit() {
    submittedQuery = query.value.trim();
    hits.scrollTop = 0;
    run();
  }

  onSubmit(form, submit);
  hidden.onchange = submit;
  query.oninput = () => query.value || submit();
  return {
    repeat: run,
    /** Searches again once a hit has been rewritten, forgotten or erased. */
    show({ live, byId }) {
      if (live && shownHits.some((hit) => byId.get(hit.id)?.position !== hit.position)) run();
    },
  };
}
