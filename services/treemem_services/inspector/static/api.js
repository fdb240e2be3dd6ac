// Calls the API's routes under /v1.

import { capitalise } from "./format.js";

// The inspector is needed most when the fold is behind or halted. So its reads take what has been folded so far,
// and the page shows the lag.
export const WITHOUT_WAITING = { stale_ok: true };

const TIMEOUT_MS = 120_000;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Returns `call(route, body, options)`, which resolves to the reply or throws an error whose message is fit to show.
 * The error's `isOutage` says that the API, or a server behind it, did not answer.
 *
 * The reply of `attachment` is a Blob. With the option `streamUntil`, an AbortSignal, the reply is the unread
 * Response. `shared` holds the fields that every request has. `onRefused(message)` is called when the API does
 * not accept the token.
 */
export function connect(token, shared, onRefused) {
  let hasMissedAnswer = false;

  async function call(route, body, { timeoutMs = TIMEOUT_MS, streamUntil } = {}) {
    const response = await fetch(`v1/${route}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ ...shared, ...body }),
      signal: streamUntil ?? AbortSignal.timeout(timeoutMs),
    }).catch(() => {
      hasMissedAnswer ||= !streamUntil;
      throw Object.assign(new Error("The API does not answer"), { isOutage: true });
    });
    if (response.ok && streamUntil) return response;
    if (response.ok && route === "attachment") return response.blob();
    const reply = await response.json().catch(() => null);
    if (response.ok && reply) return reply;
    const message = capitalise(reply?.message || `the API's answer (${response.status}) could not be read`);
    if (response.status === 401) onRefused(message);
    throw Object.assign(new Error(message), { isOutage: response.status > 500 && reply?.error !== "halted" });
  }

  /** Returns whether a request has had no answer since this was last called. */
  call.takeMissedAnswer = () => {
    const missed = hasMissedAnswer;
    hasMissedAnswer = false;
    return missed;
  };
  return call;
}

/**
 * Returns a function that runs `job`, never more than once at a time.
 *
 * All calls that arrive during a run are merged into one more run, so replies arrive in order and never queue.
 * No request is aborted, since the server would go on working. The job gets a function `isOutdated()`, which
 * says whether a later call is already waiting.
 */
export function oneAtATime(job) {
  let running = null;
  let requested = false;
  async function drain() {
    while (requested) {
      requested = false;
      await job(() => requested);
    }
  }
  return function run() {
    requested = true;
    running ??= drain().finally(() => {
      running = null;
      if (requested) run();
    });
    return running;
  };
}
