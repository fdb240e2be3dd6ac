// Long texts and lists, which show their start and have a button for the rest.

import { el, setChildren } from "./dom.js";
import { formatNumber, textOf } from "./format.js";

const PREVIEW_CHARS = 1500;
const PREVIEW_ITEMS = 20;

/** Returns a paragraph with the start of a text, and a button that shows the rest. */
export function textBlock(node, text = node.text, limit = PREVIEW_CHARS) {
  const block = el("p.prose", { dir: "auto" }, textOf(node, text.slice(0, limit)));
  if (text.length > limit) {
    block.append(
      "… ",
      el(
        "button.link",
        { onclick: () => setChildren(block, text) },
        `Show all ${formatNumber(text.length)} characters`,
      ),
    );
  }
  return block;
}

/** Returns a heading and a list of the first few `values`, each drawn by `draw`; or null if there are none. */
export function titledList(title, values, draw) {
  if (!values.length) return null;
  const item = (value) => el("li", {}, draw(value));
  const list = el("ol", { "aria-label": title }, values.slice(0, PREVIEW_ITEMS).map(item));
  if (values.length > PREVIEW_ITEMS) {
    list.append(
      el(
        "li",
        {},
        el(
          "button.link",
          { onclick: () => setChildren(list, values.map(item)) },
          `Show all ${formatNumber(values.length)}`,
        ),
      ),
    );
  }
  return [el("h2", {}, title), list];
}
