// Marks the words and passages that matter in a text. It returns strings and <mark> elements, and never HTML.

import { el } from "./dom.js";

const STRETCH_CHARS = 160;
const MIN_STEM_CHARS = 4;
const WORDS = new Intl.Segmenter("en", { granularity: "word" });
const HAN = /\p{Script=Han}/u;

/** Returns a pattern for the words of a query, with any ending, or null if it has none worth marking. */
function patternOf(query) {
  const words = [...WORDS.segment(query)].filter((one) => one.isWordLike).map((one) => one.segment);
  // Short words are mostly grammar, so they count only in a query that has no others.
  const telling = words.filter((word) => word.length >= (HAN.test(word) ? 2 : MIN_STEM_CHARS) || /\d/.test(word));
  const alternatives = (telling.length ? telling : words).map((word) => {
    const stem = word.replace(new RegExp(`(?<=.{${MIN_STEM_CHARS}})(?:ing|ed|es|s|y|e)$`, "i"), "");
    const escaped = stem.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    return HAN.test(word) ? escaped : `(?<![a-z])${escaped}${stem.length < MIN_STEM_CHARS ? "(?![a-z])" : "[a-z]{0,4}"}`;
  });
  return alternatives.length ? new RegExp(`(${alternatives.join("|")})`, "giu") : null;
}

/** Returns a text in pieces, with the query's words marked. */
export function markWords(text, query) {
  const pattern = patternOf(query);
  if (!pattern) return text;
  return text.split(pattern).map((piece, index) => (index % 2 ? el("mark", {}, piece) : piece));
}

/** Returns the stretch of a passage that has the most of the query's words; or all of it, if it has none. */
export function bestStretch(passage, query) {
  const pattern = patternOf(query);
  const length = HAN.test(passage) ? STRETCH_CHARS / 2 : STRETCH_CHARS; // Chinese is twice as wide
  const matches = pattern && passage.length > length ? [...passage.matchAll(pattern)] : [];
  if (!matches.length) return passage;
  const worth = ({ index }) => {
    const near = matches.filter((one) => one.index >= index && one.index < index + length / 2);
    return [...new Set(near.map((one) => one[0].toLowerCase()))].join("").length;
  };
  const best = matches.reduce((best, match) => (worth(match) > worth(best) ? match : best));
  const start = Math.max(0, best.index - length / 5);
  const end = start + length;
  const stretch = passage.slice(start, end).replace(/^\p{Cs}|\p{Cs}$/gu, "");
  return `${start ? "…" : ""}${stretch}${end < passage.length ? "…" : ""}`;
}
