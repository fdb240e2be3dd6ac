// The search panel. It calls recall, and shows what each signal added to each hit's score.

import { WITHOUT_WAITING, oneAtATime } from "./api.js";
import { el, onSubmit, setChildren } from "./dom.js";
import { badge, formatCount, textOf } from "./format.js";
import { bestStretch, markWords } from "./marks.js";
import { isBranch } from "./outline.js";

const MAX_HITS = 20;
// An id, or its start as `context` cites it.
const ID = /^\[?([0-9a-f]{6,24})\]?$/i;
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

/** Returns the nodes, of any status, whose id the query gives; or else those whose key it is. */
function namedNodes(nodes, query) {
  const idStart = ID.exec(query)?.[1].toLowerCase();
  const byId = idStart ? nodes.filter((node) => node.id.startsWith(idStart) && !isBranch(node)) : [];
  const named = byId.length ? byId : nodes.filter((node) => node.key === query);
  return { named: named.slice(0, MAX_HITS), isId: byId.length > 0 };
}

/** Sets up the panel. `select(id, hit)` is called when a hit is clicked. A search does not count as an access. */
export function addSearch(parts, call, select) {
  const { search: form, query, hidden, hits } = parts;
  const placeholder = [...hits.children];
  let submittedQuery = "";
  let today = null;
  let shownStates = null; // each listed node's id and state; null after a failure

  const stateOf = (node) => node && `${node.position} ${node.status}`;

  function namedCard(node) {
    const label = [el("code", {}, node.key ?? node.id), " ", badge(node.status)];
    return el(
      "li",
      {},
      el("button.reference", { onclick: () => select(node.id) }, textOf(node)),
      el("div.controls", {}, label),
    );
  }

  function hitCard(hit, largestShare, query) {
    const onclick = () => select(hit.id, { query, passage: hit.passage, version: hit.version });
    const text = hit.passage ? markWords(bestStretch(hit.passage, query), query) : textOf(hit, "");
    return el(
      "li",
      {},
      el("button.reference", { dir: "auto", onclick }, text),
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
  }

  /** Lists the hits. A node that the query names comes first, even if recall leaves it out for its status. */
  function draw({ items, notices }, query) {
    const { named, isId } = namedNodes(today?.nodes ?? [], query);
    const isNamed = (hit) => named.some((node) => node.id === hit.id);
    const [namedHits, otherHits] = [items.filter(isNamed), isId ? [] : items.filter((hit) => !isNamed(hit))];
    const unrecalled = named.filter((node) => !items.some((hit) => hit.id === node.id));
    const largestShare = Math.max(...items.flatMap((hit) => Object.values(hit.why).map(Math.abs)));
    const card = (hit) => hitCard(hit, largestShare, query);
    const cards = [...namedHits.map(card), ...unrecalled.map(namedCard), ...otherHits.map(card)];
    shownStates = new Map([...items, ...unrecalled].map((node) => [node.id, stateOf(node)]));
    setChildren(
      hits,
      notices.map((notice) => el("p.note", {}, notice)),
      cards.length ? el("ol", { "aria-label": "Hits" }, cards) : el("p.empty.muted", {}, "Nothing matches."),
    );
  }

  const run = oneAtATime(async (isOutdated) => {
    const query = submittedQuery;
    form.parentElement.classList.toggle("in-use", Boolean(query));
    hits.setAttribute("aria-busy", Boolean(query));
    if (!query) return setChildren(hits, placeholder);
    const filters = { include_archived: hidden.checked, include_quarantined: hidden.checked };
    try {
      const reply = await call("recall", { ...WITHOUT_WAITING, ...filters, query, limit: MAX_HITS, touch: false });
      if (query === submittedQuery) draw(reply, query);
    } catch (error) {
      shownStates = null;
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
    /** Takes note of today's outline. It searches again if a hit has changed, or the last search is unfinished. */
    refresh(outline) {
      today = outline;
      const hasChanged = ([id, state]) => stateOf(today.byId.get(id)) !== state;
      if (!shownStates || hits.getAttribute("aria-busy") === "true" || [...shownStates].some(hasChanged)) run();
    },
  };
}
