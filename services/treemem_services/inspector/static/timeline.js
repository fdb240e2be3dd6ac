// The slider through a space's events, with its snapshots marked.

import { el, fill, onSubmit } from "./dom.js";
import { number, position, time } from "./wording.js";

const MARK_SLOTS = 150; // marks that would overlap are drawn as one
const NAMED_MARKS = 8;

const nameOf = (snapshot) => `${snapshot.task}: ${snapshot.name ?? snapshot.stage ?? "snapshot"}`;

export function addTimeline(
  { slider, back, forward, now, count, last, marks, snapshots, jump, moment },
  travel,
) {
  let dragging = false;
  let drawn = "";

  function label(event, live) {
    const text = Number(slider.max) ? `Event ${number(event)} of ${number(Number(slider.max))}` : "No events";
    count.textContent = text;
    slider.setAttribute("aria-valuetext", text);
    slider.style.setProperty("--share", slider.max > 1 ? Math.max(0, event - 1) / (slider.max - 1) : 1);
    now.setAttribute("aria-pressed", live);
  }

  function go(event, midDrag) {
    slider.value = event;
    const live = slider.valueAsNumber >= slider.max;
    label(slider.valueAsNumber, live);
    travel(live ? null : { event: slider.valueAsNumber }, midDrag);
  }

  slider.oninput = () => {
    go(slider.valueAsNumber, dragging);
    dragging = true;
  };
  // A drag that ends where it began fires no `change`.
  slider.onchange = slider.onpointerup = slider.onblur = () => (dragging = false);
  back.onclick = () => go(slider.valueAsNumber - 1);
  forward.onclick = () => go(slider.valueAsNumber + 1);
  now.onclick = () => go(slider.max);
  snapshots.onchange = () => snapshots.value && go(snapshots.value);
  onSubmit(jump, () => moment.value.trim() && travel({ as_of: moment.value.trim() }));

  function drawMarks(outline) {
    const share = (snapshot) => (snapshot.event - 1) / Math.max(1, outline.events - 1);
    const apart = [
      ...new Map(outline.snapshots.map((one) => [Math.round(share(one) * MARK_SLOTS), one])).values(),
    ];
    const mark = (snapshot, index) => {
      const room = (index + 1 < apart.length ? share(apart[index + 1]) : 1) - share(snapshot);
      const style = { "--share": share(snapshot), "--room": room };
      const name = apart.length <= NAMED_MARKS && el("span.clipped", {}, snapshot.name ?? snapshot.task);
      const title = `Snapshot ${nameOf(snapshot)}`;
      // The list of snapshots is the keyboard's way to these.
      return el(
        "button.mark",
        { style, title, "aria-label": title, tabindex: -1, onclick: () => go(snapshot.event) },
        name,
      );
    };
    fill(marks, apart.map(mark));
    const listed = outline.snapshots.map((one) => one.event).join();
    if (listed !== drawn || !snapshots.length) {
      drawn = listed;
      const options = outline.snapshots.map((one) => el("option", { value: one.event }, nameOf(one)));
      fill(snapshots, el("option", { value: "" }, options.length ? "Snapshots" : "No snapshots"), options);
    }
    snapshots.disabled = !listed;
    snapshots.value = outline.snapshots.some((one) => one.event === outline.event) ? outline.event : "";
  }

  return {
    dragging: () => dragging,
    /** Unless it is `settled`, the thumb is already further on, and stays there. */
    show(outline, settled) {
      const event = outline.last;
      const about = event && [
        `position ${position(event.position)}`,
        event.type.split(".")[1].replaceAll("_", " ") + (event.agent ? ` by ${event.agent}` : ""),
        event.outcome !== "applied" && [event.outcome, event.reason].filter(Boolean).join(": "),
        time(event.time),
      ];
      last.title = last.textContent = (about || []).filter(Boolean).join(" · ");
      if (!settled) return;
      slider.max = Math.max(outline.events, outline.event);
      slider.value = outline.event;
      slider.disabled = back.disabled = forward.disabled = slider.max < 2;
      label(outline.event, outline.live);
      drawMarks(outline);
    },
  };
}
