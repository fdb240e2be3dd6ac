// The dialog that lists a space's entities, and shows the relations around one of them with their sources.

import { WITHOUT_WAITING, oneAtATime } from "./api.js";
import { el, setChildren } from "./dom.js";
import { formatNumber } from "./format.js";
import { drawNeighbourhood } from "./neighbourhood.js";

const MAX_LISTED = 200;
const MAX_SOURCES = 5;

/** Returns a list of the first items, with the reply's notices, and a line that counts the other items. */
function boundedList(name, { items, notices }, draw) {
  const more = items.length - MAX_LISTED;
  return [
    notices.map((notice) => el("p.note", {}, notice)),
    el(
      "ol",
      { "aria-label": name },
      items.slice(0, MAX_LISTED).map((item) => el("li", {}, draw(item))),
    ),
    more > 0 && el("p.muted", {}, `And ${formatNumber(more)} more.`),
  ];
}

/** Sets up the dialog. `select(id)` is called when a relation's source is clicked. */
export function addGraph(parts, call, select) {
  const { graph: dialog, entityName, entities, hops, validAt, drawing, relations } = parts;
  let centre = null;
  let previousCentre = null;

  /** Returns a function that makes a request and draws its reply, or shows the problem in `target`. */
  const loader = (target, route, body, draw) =>
    oneAtATime(async (isOutdated) => {
      try {
        const reply = await call(route, { ...WITHOUT_WAITING, ...body() });
        if (!isOutdated()) draw(reply);
      } catch (error) {
        if (!isOutdated()) setChildren(target, el("p.problem", { role: "alert" }, error.message));
      }
    });

  const entityEntry = ({ label, aliases }) => [
    el("button.reference", { dir: "auto", onclick: () => showEntity(label) }, label),
    el("small.muted", { dir: "auto" }, aliases.join(", ")),
  ];

  function openSource(id) {
    dialog.close();
    select(id);
  }

  function relationEntry(one) {
    const until = one.valid_until ? ` until ${one.valid_until.slice(0, 10)}` : "";
    const source = (id, index) => [
      " · ",
      el("button.link", { onclick: () => openSource(id) }, `Source ${index + 1}`),
    ];
    return [
      el("p", {}, el("bdi", {}, one.subject), " ", el("b", {}, one.relation), " ", el("bdi", {}, one.object)),
      el(
        "small.muted",
        {},
        `From ${one.valid_from.slice(0, 10)}${until}`,
        one.sources.slice(0, MAX_SOURCES).map(source),
      ),
    ];
  }

  const loadRelations = loader(
    drawing,
    "related",
    () => ({
      entity: centre,
      hops: Number(hops.value),
      valid_at: validAt.value ? `${validAt.value}T23:59:59Z` : null,
    }),
    (reply) => {
      setChildren(drawing, drawNeighbourhood(centre, reply.items, showEntity));
      const none = !reply.items.length && el("p.empty.muted", {}, "It has no relations.");
      setChildren(relations, none, boundedList("Relations", reply, relationEntry));
    },
  );

  const loadEntities = loader(
    entities,
    "entities",
    () => ({ query: entityName.value.trim() || null }),
    (reply) => {
      const none = !reply.items.length && el("p.empty.muted", {}, "No entities.");
      setChildren(entities, none, boundedList("Entities", reply, entityEntry));
      const first = reply.items.find(({ label }) => label === previousCentre) ?? reply.items[0];
      if (centre === null && first) showEntity(first.label);
    },
  );

  function showEntity(label) {
    centre = label;
    setChildren(relations);
    loadRelations();
  }

  /** Opens the dialog at the best match for a name or, with none, at the most mentioned entity. */
  function open(name = "") {
    [entityName.value, previousCentre] = [name, null];
    dialog.showModal();
    clear();
    loadEntities();
  }

  function clear() {
    centre = null;
    for (const part of [entities, drawing, relations]) setChildren(part);
  }

  /** Loads what is shown again, staying at the same entity if it still exists. */
  function reload() {
    previousCentre = centre;
    clear();
    if (dialog.open) loadEntities();
    else entityName.value = "";
  }

  entityName.oninput = loadEntities;
  hops.onchange = validAt.onchange = () => centre !== null && loadRelations();
  parts.openGraph.onclick = () => open();
  parts.closeGraph.onclick = () => dialog.close();
  parts.node.addEventListener("show-entity", (event) => open(event.detail));
  return { reload };
}
