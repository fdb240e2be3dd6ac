// Calls the API's routes under /v1.

import { capitalise } from "./format.js";

// The inspector is needed most when the fold is behind or halted. So its reads take what has been folded so far,
// and the page shows the lag.
export const WITHOUT_WAITING = { stale_ok: true };

/**
 * Returns `call(route, body)`, which resolves to the reply or throws an error whose message is fit to show.
 * The reply of `attachment` is a Blob.
 * `onRefused(message)` is called when the API does not accept the token.
 */
export function connect(token, onRefused) {
  return async (route, body) => {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    const response = await fetch(`v1/${route}`, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
    }).catch(() => {
      throw new Error("The API does not answer");
    });
    if (response.ok && route === "attachment") return response.blob();
    const reply = await response.json().catch(() => null);
    if (response.ok && reply) return reply;
    const message = capitalise(reply?.message || `the API's answer (${response.status}) could not be read`);
    if (response.status === 401) onRefused(message);
    throw new Error(message);
  };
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
