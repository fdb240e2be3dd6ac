// Draws the rows that are in view, and moves among them by mouse and keyboard.

import { el, fill } from "./dom.js";
import { badge, meter, number, textOf } from "./wording.js";

const HEIGHT = 28;
const SPARE = 8;
const SIGNS = { added: ["+", "added"], changed: ["~", "changed"], gone: ["−", "not yet written"] };

export function addRows({ tree: scroller, rows: canvas }, { isOpen, setOpen, onSelect }) {
  let rows = [];
  let tasks = new Map();
  let cursor = null;
  let place = -1;

  function taskAt(item) {
    return item?.depth === 1 && item.parent.node.text === "tasks" ? tasks.get(item.node.text) : undefined;
  }

  function branchCells(item) {
    const task = taskAt(item);
    const above = taskAt(item.parent);
    return [
      el("span.twisty", { "aria-hidden": true }),
      el("span.name.clipped", {}, item.node.text),
      el("span.muted", {}, number(item.leaves)),
      task && task.status !== "open" && badge(task.status),
      above?.status === "open" &&
        above.stage === item.node.text &&
        el("span.badge.stage", {}, "current stage"),
      item.changes > 0 && !isOpen(item) && el("span.badge.changed", {}, `${number(item.changes)} changed`),
    ];
  }

  function leafCells({ node }) {
    return [
      el(`span.type.${node.type}`, {}, node.role ?? node.type.replace("_", " ")),
      node.key && el("code.key.clipped", {}, node.key),
      el("span.text.clipped", {}, textOf(node)),
      node.pinned && badge("pinned"),
      node.status !== "active" && badge(node.status),
      meter(node.weight),
    ];
  }

  function row(at) {
    const item = rows[at];
    const [sign, meaning] = SIGNS[item.change] ?? [];
    const attributes = {
      id: `row-${item.node.id}`,
      role: "treeitem",
      "aria-level": item.depth + 1,
      "aria-posinset": item.place + 1,
      "aria-setsize": item.siblings,
      "aria-expanded": item.children && isOpen(item),
      "aria-selected": at === place,
      "data-status": item.node.status,
      "data-change": item.change,
      style: { top: `${at * HEIGHT}px`, height: `${HEIGHT}px`, "--depth": Math.min(item.depth, 12) },
      onclick: () => {
        step(at);
        if (item.children) setOpen(item, !isOpen(item));
      },
    };
    const mark = sign && el("span.sign", { role: "img", title: meaning, "aria-label": meaning }, sign);
    return el("div.row", attributes, mark, item.children ? branchCells(item) : leafCells(item));
  }

  function draw() {
    const first = Math.max(0, Math.floor(scroller.scrollTop / HEIGHT) - SPARE);
    const end = Math.min(rows.length, first + Math.ceil(scroller.clientHeight / HEIGHT) + 2 * SPARE);
    const drawn = new Set(Array.from({ length: end - first }, (_, offset) => first + offset));
    if (place >= 0) drawn.add(place); // a screen reader needs it, even out of view
    fill(canvas, [...drawn].map(row));
    scroller.setAttribute("aria-activedescendant", place < 0 ? "" : `row-${cursor}`);
  }

  function step(to) {
    if (!rows.length) return;
    place = Math.min(rows.length - 1, Math.max(0, to));
    cursor = rows[place].node.id;
    const top = place * HEIGHT;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + HEIGHT - scroller.clientHeight));
    draw();
    if (!rows[place].children) onSelect(cursor);
  }

  scroller.onkeydown = (event) => {
    const item = rows[place];
    const page = Math.floor(scroller.clientHeight / HEIGHT);
    const open = item?.children && isOpen(item);
    const toggle = () => (item?.children ? setOpen(item, !open) : step(place));
    const act = {
      ArrowDown: () => step(place + 1),
      ArrowUp: () => step(place - 1),
      PageDown: () => step(place + page),
      PageUp: () => step(place - page),
      Home: () => step(0),
      End: () => step(rows.length),
      ArrowRight: () => item?.children && (open ? step(place + 1) : setOpen(item, true)),
      ArrowLeft: () => (open ? setOpen(item, false) : item?.parent && step(rows.indexOf(item.parent))),
      Enter: toggle,
      " ": toggle,
    }[event.key];
    if (!act || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    act();
  };
  scroller.onscroll = draw;
  new ResizeObserver(draw).observe(scroller);

  const locate = () => (place = rows.findIndex((item) => item.node.id === cursor));

  return {
    show(flattened, ofTasks) {
      rows = flattened;
      tasks = new Map(ofTasks.map((task) => [task.name, task]));
      canvas.style.height = `${rows.length * HEIGHT}px`;
      locate();
      draw();
    },
    moveTo(id) {
      cursor = id;
      const below = locate() * HEIGHT - scroller.scrollTop;
      if (place >= 0 && (below < 0 || below > scroller.clientHeight - HEIGHT)) {
        scroller.scrollTop = place * HEIGHT - scroller.clientHeight / 2;
      }
      draw();
    },
  };
}
