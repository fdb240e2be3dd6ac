// Polls the partition's lag, shows it, and reports the position that the space has been folded to.

import { el, setChildren } from "./dom.js";
import { capitalise, formatCount, formatDuration } from "./format.js";

const MIN_PAUSE_MS = 2000;
const MAX_PAUSE_MS = 30_000;
// A pause lasts this many times as long as the poll did, so following a large, busy space leaves the API mostly free.
const PAUSE_PER_POLL_TIME = 4;

/**
 * Starts polling, and returns a function that stops it.
 *
 * The lag is shown in `slot`, and the reason for a halt in `banner`. After each poll, `onPosition` gets the
 * position of the space's last folded event.
 */
export function watchLag(slot, banner, call, onPosition) {
  const pill = el("span.lag", {}, "Lag…");
  let stopped = false;
  setChildren(slot, pill);

  function show(state, text, title) {
    Object.assign(pill, { className: `lag ${state}`, textContent: text, title });
  }

  async function measure() {
    try {
      const lag = await call("lag", {});
      const partition = `Partition ${lag.partition}`;
      const title = "Events of this space's partition, of any space, that are yet to be folded";
      if (lag.halted) show("bad", `${partition}: halted`, title);
      else if (lag.events)
        show(
          "behind",
          `${partition}: ${formatCount(lag.events, "event")} behind, ${formatDuration(lag.seconds)}`,
          title,
        );
      else show("good", `${partition}: up to date`, title);
      const warning = lag.halted
        ? `${capitalise(lag.halted)}. Later events are missing here until an operator acts.`
        : "";
      if (banner.textContent !== warning) banner.textContent = warning;
      if (!stopped) await onPosition(lag.position);
    } catch (error) {
      show("bad", `Lag unknown. ${error.message}`, error.message);
    }
  }

  async function poll() {
    if (stopped) return;
    const started = performance.now();
    if (!document.hidden) await measure();
    const pause = PAUSE_PER_POLL_TIME * (performance.now() - started);
    setTimeout(poll, Math.min(MAX_PAUSE_MS, Math.max(MIN_PAUSE_MS, pause)));
  }

  poll();
  return () => (stopped = true);
}
