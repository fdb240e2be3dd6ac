// A virtual list: draws only the tree's rows that are in view, and moves among them by mouse and keyboard.

import { el, setChildren } from "./dom.js";
import { badge, formatNumber, isProbablyChanged, textOf, weightMeter } from "./format.js";
import { isBranch } from "./outline.js";

const ROW_HEIGHT_PX = 28;
const OVERSCAN_ROWS = 8;
const CHANGE_SIGNS = { added: ["+", "added"], changed: ["~", "changed"], gone: ["−", "not yet written"] };

/**
 * Sets up the list. `isOpen(item)` and `setOpen(item, open)` read and change a branch's state, and
 * `onSelect(id)` is called when a leaf is selected. `onFollow(id)` is called when a link in a row is clicked.
 */
export function addRows({ tree: scroller, rows: canvas }, { isOpen, setOpen, onSelect, onFollow }) {
  let rows = [];
  let tasks = new Map();
  let selectedId = null;
  let selectedIndex = -1;

  /** Returns the task whose root branch this item is, if it is one. */
  function taskAt(item) {
    return item?.depth === 1 && item.parent.node.text === "tasks" ? tasks.get(item.node.text) : undefined;
  }

  function branchCells(item) {
    const task = taskAt(item);
    const parentTask = taskAt(item.parent);
    return [
      el("span.twisty", { "aria-hidden": true }),
      el("span.name.clipped", {}, item.node.text),
      el("span.muted", {}, formatNumber(item.leaves)),
      task && task.status !== "open" && badge(task.status),
      parentTask?.status === "open" &&
        parentTask.stage === item.node.text &&
        el("span.badge.stage", {}, "current stage"),
      item.changes > 0 &&
        !isOpen(item) &&
        el("span.badge.changed", {}, `${formatNumber(item.changes)} changed`),
    ];
  }

  /** Returns a link to the later node. The keyboard reaches that node through the panel. */
  function changeLink(id) {
    const onclick = (event) => {
      event.stopPropagation();
      onFollow(id);
    };
    return el("button.link.changed-by", { tabindex: -1, onclick }, "probably changed");
  }

  function kindOf(node) {
    if (node.step_number) return `step ${node.step_number}`;
    return node.role ?? node.type.replace("_", " ");
  }

  /** Returns the cells of any node but a branch. Only a step can have children. */
  function nodeCells({ node, children }) {
    return [
      children && el("span.twisty", { "aria-hidden": true }),
      el(`span.type.${node.type}`, {}, kindOf(node)),
      node.key && !node.key.startsWith("step:") && el("code.key.clipped", {}, node.key),
      el("span.text.clipped", {}, textOf(node)),
      node.step_status && badge(node.step_status),
      isProbablyChanged(node) && changeLink(node.changed_by),
      node.pinned && badge("pinned"),
      node.status !== "active" && badge(node.status),
      weightMeter(node.weight),
    ];
  }

  function drawRow(index) {
    const item = rows[index];
    const [sign, meaning] = CHANGE_SIGNS[item.change] ?? [];
    const attributes = {
      id: `row-${item.node.id}`,
      role: "treeitem",
      "aria-level": item.depth + 1,
      "aria-posinset": item.siblingIndex + 1,
      "aria-setsize": item.siblingCount,
      "aria-expanded": item.children && isOpen(item),
      "aria-selected": index === selectedIndex,
      "data-status": item.node.status,
      "data-change": item.change,
      style: {
        top: `${index * ROW_HEIGHT_PX}px`,
        height: `${ROW_HEIGHT_PX}px`,
        "--depth": Math.min(item.depth, 12),
      },
      onclick: () => {
        selectRow(index);
        if (item.children) setOpen(item, !isOpen(item));
      },
    };
    const mark = sign && el("span.sign", { role: "img", title: meaning, "aria-label": meaning }, sign);
    return el("div.row", attributes, mark, isBranch(item.node) ? branchCells(item) : nodeCells(item));
  }

  function draw() {
    const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_HEIGHT_PX) - OVERSCAN_ROWS);
    const end = Math.min(
      rows.length,
      first + Math.ceil(scroller.clientHeight / ROW_HEIGHT_PX) + 2 * OVERSCAN_ROWS,
    );
    const indexes = new Set(Array.from({ length: end - first }, (_, offset) => first + offset));
    if (selectedIndex >= 0) indexes.add(selectedIndex); // a screen reader needs it, even out of view
    setChildren(canvas, [...indexes].map(drawRow));
    scroller.setAttribute("aria-activedescendant", selectedIndex < 0 ? "" : `row-${selectedId}`);
  }

  /** Selects the row at an index, or the nearest one that exists, and scrolls it into view. */
  function selectRow(index) {
    if (!rows.length) return;
    selectedIndex = Math.min(rows.length - 1, Math.max(0, index));
    selectedId = rows[selectedIndex].node.id;
    const top = selectedIndex * ROW_HEIGHT_PX;
    scroller.scrollTop = Math.min(
      top,
      Math.max(scroller.scrollTop, top + ROW_HEIGHT_PX - scroller.clientHeight),
    );
    draw();
    if (!isBranch(rows[selectedIndex].node)) onSelect(selectedId);
  }

  scroller.onkeydown = (event) => {
    const item = rows[selectedIndex];
    const page = Math.floor(scroller.clientHeight / ROW_HEIGHT_PX);
    const open = item?.children && isOpen(item);
    const toggle = () => (item?.children ? setOpen(item, !open) : selectRow(selectedIndex));
    const handler = {
      ArrowDown: () => selectRow(selectedIndex + 1),
      ArrowUp: () => selectRow(selectedIndex - 1),
      PageDown: () => selectRow(selectedIndex + page),
      PageUp: () => selectRow(selectedIndex - page),
      Home: () => selectRow(0),
      End: () => selectRow(rows.length),
      ArrowRight: () => item?.children && (open ? selectRow(selectedIndex + 1) : setOpen(item, true)),
      ArrowLeft: () => (open ? setOpen(item, false) : item?.parent && selectRow(rows.indexOf(item.parent))),
      Enter: toggle,
      " ": toggle,
    }[event.key];
    if (!handler || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    handler();
  };
  scroller.onscroll = draw;
  new ResizeObserver(draw).observe(scroller);

  const findSelectedIndex = () => (selectedIndex = rows.findIndex((item) => item.node.id === selectedId));

  return {
    /** Replaces the rows. The selected node stays selected if it is still among them. */
    show(flattened, taskList) {
      rows = flattened;
      tasks = new Map(taskList.map((task) => [task.name, task]));
      canvas.style.height = `${rows.length * ROW_HEIGHT_PX}px`;
      findSelectedIndex();
      draw();
    },
    /** Selects a node's row without calling `onSelect`, and centres the row if it is out of view. */
    moveTo(id) {
      selectedId = id;
      const offsetInView = findSelectedIndex() * ROW_HEIGHT_PX - scroller.scrollTop;
      if (selectedIndex >= 0 && (offsetInView < 0 || offsetInView > scroller.clientHeight - ROW_HEIGHT_PX)) {
        scroller.scrollTop = selectedIndex * ROW_HEIGHT_PX - scroller.clientHeight / 2;
      }
      draw();
    },
  };
}
