// Shows the partition's lag, and says where the space has got to.

import { el, fill } from "./dom.js";
import { counted, duration, sentence } from "./wording.js";

const PAUSE_MS = 2000;
const REST_PER_WORK = 4; // so that following a large, busy space leaves the API mostly free

/** Returns a function that stops it. */
export function watchLag(slot, banner, call, onPosition) {
  const pill = el("span.lag", {}, "Lag…");
  let stopped = false;
  fill(slot, pill);

  function show(state, text, title) {
    Object.assign(pill, { className: `lag ${state}`, textContent: text, title });
  }

  async function measure() {
    try {
      const lag = await call("lag", {});
      const where = `Partition ${lag.partition}`;
      const title = "Events of this space's partition, of any space, that are yet to be folded";
      if (lag.halted) show("bad", `${where}: halted`, title);
      else if (lag.events)
        show("behind", `${where}: ${counted(lag.events, "event")} behind, ${duration(lag.seconds)}`, title);
      else show("good", `${where}: up to date`, title);
      const warning = lag.halted
        ? `${sentence(lag.halted)}. Later events are missing here until an operator acts.`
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
    setTimeout(poll, Math.min(30_000, Math.max(PAUSE_MS, REST_PER_WORK * (performance.now() - started))));
  }

  poll();
  return () => (stopped = true);
}
