// Formats values for display.

import { el } from "./dom.js";

export const STATUSES = ["active", "expired", "pending", "quarantined", "superseded", "archived", "discarded", "erased"];
export const AWAITING_REVIEW = ["pending", "quarantined"];

export const formatNumber = (value) => value.toLocaleString("en");
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
/** Capitalises a message, unless it begins with the name of a field, as in "limit: too large". */
export const capitalise = (text) => (/^\S+:/.test(text) ? text : text[0].toUpperCase() + text.slice(1));
/** Drops the zeros that pad each part of a position. */
export const formatPosition = (padded) => padded.split(".").map(Number).join(".");
export const formatTime = (iso) => `${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC`;
export const badge = (status) => el(`span.badge.${status}`, {}, status);

/** Returns a node's status, or "expired" if it is past its `ttl`. The tree calls it active until the next upkeep. */
export const statusOf = (node, time = Date.now()) =>
  node.status === "active" && node.expires_at && Date.parse(node.expires_at) <= time ? "expired" : node.status;

/** Turns a position or a time, as this page prints it, into the API's form. Other text is left for the API to judge. */
export function parseMoment(text) {
  // The page prints whole seconds, so such a time stands for the end of its second.
  return text
    .trim()
    .replace(/^position\s+/i, "")
    .replace(/^(\d{4}-\d\d-\d\d)\s+(\d\d:\d\d:\d\d)\s+UTC$/i, "$1T$2.999999Z")
    .replace(/\s*UTC$/i, "Z");
}

export function formatDuration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/** Returns a node's text, or an element that says why it has none. */
export function textOf(node, text = node.text) {
  return text || el("i.muted", {}, node.status === "erased" ? "Erased for good" : "No text is stored");
}

/** Spells out what a model reads but a person cannot see: Unicode tag letters, and format characters. */
export function revealHidden(text) {
  const letter = (tag) => String.fromCodePoint(tag.codePointAt(0) - 0xe0000);
  const code = (mark) => mark.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text
    .replace(/[\u{e0020}-\u{e007e}]+/gu, (tags) => `[hidden: ${[...tags].map(letter).join("")}]`)
    .replace(/\p{Cf}/gu, (mark) => `[U+${code(mark)}]`);
}

/** Returns a weight, from 0 to 1, as a bar and a number. */
export function weightMeter(weight) {
  return el(
    "span.weight",
    { title: "Weight" },
    el("span.meter", { style: { "--share": weight } }),
    weight.toFixed(2),
  );
}

/** Returns whether a later node probably changes this one, short of superseding it. */
export const isProbablyChanged = (node) => Boolean(node.changed_by) && node.status !== "superseded";
