// The slider through a space's events, with a mark for each snapshot.

import { el, onSubmit, setChildren } from "./dom.js";
import { formatNumber, formatPosition, formatTime, parseMoment } from "./format.js";

const MARK_SLOTS = 150; // the slider's width is cut into this many slots, each with at most one mark
const MAX_NAMED_MARKS = 8;

const nameOf = (snapshot) => `${snapshot.task}: ${snapshot.name ?? snapshot.stage ?? "snapshot"}`;

/** Sets up the slider and its buttons. They call `goToMoment(moment, midDrag)`, with null for the present. */
export function addTimeline(
  { slider, back, forward, now, count, last, marks, snapshots, jump, moment },
  goToMoment,
) {
  let dragging = false;
  let listedEvents = "";

  function updateLabel(event, live) {
    const text = Number(slider.max)
      ? `Event ${formatNumber(event)} of ${formatNumber(Number(slider.max))}`
      : "No events";
    count.textContent = text;
    slider.setAttribute("aria-valuetext", text);
    slider.style.setProperty("--share", slider.max > 1 ? Math.max(0, event - 1) / (slider.max - 1) : 1);
    now.setAttribute("aria-pressed", live);
  }

  function goToEvent(event, midDrag) {
    slider.value = event;
    const live = slider.valueAsNumber >= slider.max;
    updateLabel(slider.valueAsNumber, live);
    goToMoment(live ? null : { event: slider.valueAsNumber }, midDrag);
  }

  slider.oninput = () => {
    goToEvent(slider.valueAsNumber, dragging);
    dragging = true;
  };
  // A drag that ends where it began fires no `change`.
  slider.onchange = slider.onpointerup = slider.onblur = () => (dragging = false);
  back.onclick = () => goToEvent(slider.valueAsNumber - 1);
  forward.onclick = () => goToEvent(slider.valueAsNumber + 1);
  now.onclick = () => goToEvent(slider.max);
  snapshots.onchange = () => snapshots.value && goToEvent(snapshots.value);
  onSubmit(jump, () => moment.value.trim() && goToMoment({ as_of: parseMoment(moment.value) }));

  /** Draws the snapshots' marks along the slider, and fills the list of snapshots. */
  function drawMarks(outline) {
    const fractionOf = (snapshot) => (snapshot.event - 1) / Math.max(1, outline.events - 1);
    const distinctMarks = [
      ...new Map(
        outline.snapshots.map((snapshot) => [Math.round(fractionOf(snapshot) * MARK_SLOTS), snapshot]),
      ).values(),
    ];
    const mark = (snapshot, index) => {
      const gapToNext =
        (index + 1 < distinctMarks.length ? fractionOf(distinctMarks[index + 1]) : 1) - fractionOf(snapshot);
      const style = { "--share": fractionOf(snapshot), "--room": gapToNext };
      const name =
        distinctMarks.length <= MAX_NAMED_MARKS && el("span.clipped", {}, snapshot.name ?? snapshot.task);
      const title = `Snapshot ${nameOf(snapshot)}`;
      // A mark is not a tab stop, because keyboard users have the list of snapshots.
      return el(
        "button.mark",
        { style, title, "aria-label": title, tabindex: -1, onclick: () => goToEvent(snapshot.event) },
        name,
      );
    };
    setChildren(marks, distinctMarks.map(mark));
    const snapshotEvents = outline.snapshots.map((snapshot) => snapshot.event).join();
    if (snapshotEvents !== listedEvents || !snapshots.length) {
      listedEvents = snapshotEvents;
      const options = outline.snapshots.map((snapshot) =>
        el("option", { value: snapshot.event }, nameOf(snapshot)),
      );
      setChildren(
        snapshots,
        el("option", { value: "" }, options.length ? "Snapshots" : "No snapshots"),
        options,
      );
    }
    snapshots.disabled = !snapshotEvents;
    snapshots.value = outline.snapshots.some((snapshot) => snapshot.event === outline.event)
      ? outline.event
      : "";
  }

  return {
    /** Describes a loaded outline. Unless it `isLatest`, the user has moved the thumb on, so it is left alone. */
    show(outline, isLatest) {
      const event = outline.last;
      const details = event && [
        `position ${formatPosition(event.position)}`,
        event.type.split(".")[1].replaceAll("_", " ") + (event.agent ? ` by ${event.agent}` : ""),
        event.outcome !== "applied" && [event.outcome, event.reason].filter(Boolean).join(": "),
        formatTime(event.time),
      ];
      last.title = last.textContent = (details || []).filter(Boolean).join(" · ");
      if (!isLatest) return;
      // A longer track would move the thumb away from under the pointer.
      if (!dragging) slider.max = Math.max(outline.events, outline.event);
      slider.value = outline.event;
      slider.disabled = back.disabled = forward.disabled = slider.max < 2;
      updateLabel(outline.event, outline.live);
      drawMarks(outline);
    },
  };
}
