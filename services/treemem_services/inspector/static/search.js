// Recall, with the shares of each hit's score.

import { AS_IT_IS, oneAtATime } from "./api.js";
import { el, fill, onSubmit } from "./dom.js";
import { badge, counted, textOf } from "./wording.js";

const LIMIT = 20;
const SIGNALS = {
  words: "It has the query's words",
  meaning: "It is close to the query in meaning",
  neighbours: "The turns around it match",
  branch: "Its session or path holds a good match",
  speaker: "The query names its speaker, or someone whom it names",
  time: "It fits the time that the query names or asks for",
  detail: "How much of substance the turn has",
  entity: "It shares an entity with one of the best memories",
  newer: "It superseded a turn that matches",
  outdated: "Something newer superseded it",
  weight: "The node's weight: type, source, importance, feedback and use",
  age: "A loss for its age",
  reranker: "The reranker's opinion",
};

function why(hit, widest) {
  const shares = Object.entries(hit.why).filter(([, share]) => Math.abs(share) >= 0.005);
  const line = ([signal, share]) =>
    el(
      "div",
      { title: SIGNALS[signal] },
      el("dt", {}, signal),
      el(
        share < 0 ? "dd.loss" : "dd",
        {},
        el("span.meter", { style: { "--share": Math.abs(share) / widest } }),
        (share < 0 ? "−" : "+") + Math.abs(share).toFixed(2),
      ),
    );
  return el("dl.why", {}, shares.sort((a, b) => b[1] - a[1]).map(line));
}

export function addSearch({ search: form, query, hidden, hits }, call, select) {
  const prompt = [...hits.children];
  let asked = "";
  let drawn = [];

  function draw({ items, notices }) {
    drawn = items;
    const widest = Math.max(...items.flatMap((hit) => Object.values(hit.why).map(Math.abs)));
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
          hit.repeats > 0 && el("span.badge", {}, counted(hit.repeats, "repeat")),
          el("b.score", { title: "Score: the sum of the shares below" }, hit.score.toFixed(2)),
        ),
        why(hit, widest),
      );
    const list = items.length
      ? el("ol", { "aria-label": "Hits" }, items.map(card))
      : el("p.empty.muted", {}, "Nothing matches.");
    fill(
      hits,
      notices.map((notice) => el("p.note", {}, notice)),
      list,
    );
  }

  const run = oneAtATime(async (outrun) => {
    if (!asked) return fill(hits, prompt);
    const also = { include_archived: hidden.checked, include_quarantined: hidden.checked };
    hits.setAttribute("aria-busy", true);
    try {
      const found = await call("recall", { ...AS_IT_IS, ...also, query: asked, limit: LIMIT, touch: false });
      if (!outrun()) draw(found);
    } catch (error) {
      if (!outrun()) fill(hits, el("p.problem", { role: "alert" }, error.message));
    }
    return hits.setAttribute("aria-busy", false);
  });

  function submit() {
    asked = query.value.trim();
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
      if (live && drawn.some((hit) => byId.get(hit.id)?.position !== hit.position)) run();
    },
  };
}
