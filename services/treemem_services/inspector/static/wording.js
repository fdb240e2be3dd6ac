// How values read on the page.

import { el } from "./dom.js";

export const STATUSES = ["active", "pending", "quarantined", "superseded", "archived", "discarded", "erased"];
export const AWAITING_REVIEW = ["pending", "quarantined"];

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
// A message may begin with the name of a field, which stays as it is.
export const sentence = (text) => (/^\S+:/.test(text) ? text : text[0].toUpperCase() + text.slice(1));
export const position = (padded) => padded.split(".").map(Number).join(".");
export const time = (iso) => `${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC`;
export const badge = (status) => el(`span.badge.${status}`, {}, status);

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/** A node's text, or why it has none. */
export function textOf(node, text = node.text) {
  return text || el("i.muted", {}, node.status === "erased" ? "Erased for good" : "No text is stored");
}

/** Spells out what a model reads and a person cannot see: tag letters, and marks of width or direction. */
export function unveiled(text) {
  const letter = (tag) => String.fromCodePoint(tag.codePointAt(0) - 0xe0000);
  const code = (mark) => mark.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text
    .replace(/[\u{e0020}-\u{e007e}]+/gu, (tags) => `[hidden: ${[...tags].map(letter).join("")}]`)
    .replace(/\p{Cf}/gu, (mark) => `[U+${code(mark)}]`);
}

export function meter(weight) {
  return el(
    "span.weight",
    { title: "Weight" },
    el("span.meter", { style: { "--share": weight } }),
    weight.toFixed(2),
  );
}
