// Shows the images that a node's message carried.
//
// An image needs the token, so it is fetched as bytes and drawn on a canvas. The page then never gives those
// bytes an address that a browser could open. An image's URL is shown as text, and is never fetched.

import { WITHOUT_WAITING } from "./api.js";
import { el, setChildren } from "./dom.js";

const REFERENCE = /^([^;]+);sha256:([0-9a-f]{64})$/;
const LOADED_AT_ONCE = 6;
const MAX_LISTED = 100;
const MAX_URL_CHARS = 300;

/** Returns the attachments that a node refers to. The text that was read in an image refers to that image. */
function referencesOf({ key, metadata }) {
  if (key?.startsWith("image-text-") && metadata.image) return [`image/*;sha256:${metadata.image}`];
  return Array.isArray(metadata.attachments) ? metadata.attachments.filter((one) => typeof one === "string") : [];
}

/** Fetches an image and draws it in `figure`, or says there why it cannot be shown. */
async function drawImage(figure, call, sha256, label) {
  setChildren(figure, el("small.muted", {}, "Loading…"));
  try {
    const blob = await call("attachment", { ...WITHOUT_WAITING, sha256 });
    // The API names a type of image only for the formats that can hold no script.
    if (!blob.type.startsWith("image/")) throw new Error("The inspector shows only PNG, JPEG, GIF and WebP");
    const bitmap = await createImageBitmap(blob);
    const { width, height } = bitmap;
    const canvas = el("canvas", { width, height, role: "img", "aria-label": label });
    canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
    const toggle = ({ target }) => {
      target.textContent = figure.classList.toggle("full-size") ? "Fit" : "Full size";
    };
    const caption = el("figcaption.muted", {}, `${width} × ${height} · `, el("button.link", { onclick: toggle }, "Full size"));
    setChildren(figure, el("div", {}, canvas), caption);
  } catch (error) {
    setChildren(figure, el("small.muted", {}, `${label} cannot be shown. ${error.message}`));
  }
}

function figureFor(reference, index, call) {
  const [, mediaType, sha256] = reference.match(REFERENCE) ?? [];
  const figure = el("figure.image");
  if (!mediaType?.startsWith("image/")) {
    const remark = sha256 ? "Not an image: " : "Not fetched: ";
    return setChildren(figure, el("small.muted", {}, remark, el("code", {}, reference.slice(0, MAX_URL_CHARS))));
  }
  const draw = () => drawImage(figure, call, sha256, `Image ${index + 1}`);
  if (index < LOADED_AT_ONCE) draw();
  else figure.append(el("button.link", { onclick: draw }, `Show image ${index + 1}`));
  return figure;
}

/** Returns a heading and a figure for each of a node's attachments, or null if it has none. */
export function imageList(node, call) {
  const references = [...new Set(referencesOf(node))].slice(0, MAX_LISTED);
  if (!references.length) return null;
  return [el("h2", {}, "Images"), references.map((reference, index) => figureFor(reference, index, call))];
}
