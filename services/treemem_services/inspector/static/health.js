// Says in the header whether the page is current: whether the API answers, and how far the fold is behind.
//
// The stream of changes is silent both when nothing happens and when the API or the fold is stuck, so this asks.
// It never looks for changes.

import { WITHOUT_WAITING, pause } from "./api.js";
import { el, setChildren } from "./dom.js";
import { capitalise, formatCount, formatDuration } from "./format.js";

// Together these keep a silent API from looking well for more than four seconds.
const PROBE_PAUSE_MS = 1000;
const OVERDUE_MS = 3000;
const PROBE_TIMEOUT_MS = 10_000;
const AFTER_EVERY_NAME = "\u{10ffff}";
const LAG_TITLE = "Events of this space's partition, of any space, that are yet to be folded";

/**
 * Runs `probe()` again and again while the tab is visible, until `signal` aborts.
 *
 * `probe` resolves to the `[tone, text, title]` to show in `slot`. `onRecovered()` is called at the first answer
 * after this or any other request has failed for lack of one. A late answer is no failure.
 */
async function keepProbing(slot, call, signal, probe, onRecovered) {
  const pill = el("span.lag");
  setChildren(slot, pill);
  let hasFailed = false;
  const show = (tone, text, title = text) =>
    Object.assign(pill, { className: `lag ${tone}`, textContent: text, title });

  while (!signal.aborted) {
    if (document.hidden) show("", "Checking…");
    else {
      const silence = "The API is not answering, so this page may be out of date";
      const overdue = setTimeout(show, OVERDUE_MS, "bad", silence);
      try {
        show(...(await probe({ timeoutMs: PROBE_TIMEOUT_MS })));
        if ((call.takeMissedAnswer() || hasFailed) && !signal.aborted) onRecovered();
        hasFailed = false;
      } catch (error) {
        hasFailed ||= error.isOutage;
        const consequence = error.isOutage ? ", so this page may be out of date" : "";
        show("bad", error.message + consequence);
      }
      clearTimeout(overdue);
    }
    await pause(PROBE_PAUSE_MS);
  }
}

/**
 * Shows a space's lag in `slot`, and the reason for a halt in `banner`. `whyOutdated()` returns what keeps the
 * page itself behind the fold, if anything does.
 */
export function showLag({ slot, banner, call, signal, whyOutdated, onRecovered }) {
  async function probe(options) {
    const lag = await call("lag", {}, options);
    const warning = lag.halted
      ? `${capitalise(lag.halted)}. Later events are missing here until an operator acts.`
      : "";
    if (banner.textContent !== warning) banner.textContent = warning;
    const partition = `Partition ${lag.partition}`;
    if (lag.halted) return ["bad", `${partition}: halted`, LAG_TITLE];
    if (lag.events) {
      const backlog = `${formatCount(lag.events, "event")} behind, ${formatDuration(lag.seconds)}`;
      return ["behind", `${partition}: ${backlog}`, LAG_TITLE];
    }
    return whyOutdated() ? ["behind", whyOutdated()] : ["good", `${partition}: up to date`, LAG_TITLE];
  }
  keepProbing(slot, call, signal, probe, onRecovered);
}

/** With no space open, asks for an empty page of spaces, so that an outage or a revoked token is noticed. */
export function showConnection({ slot, call, signal, onRecovered }) {
  async function probe(options) {
    await call("spaces", { ...WITHOUT_WAITING, cursor: AFTER_EVERY_NAME }, options);
    return ["good", "Connected"];
  }
  keepProbing(slot, call, signal, probe, onRecovered);
}
