// Calls to /v1.

import { sentence } from "./wording.js";

// An inspector is most needed when the fold is behind or halted, so it reads what there is, and shows the lag.
export const AS_IT_IS = { stale_ok: true };

/** Returns `call(route, body)`, which throws an error that is fit to show. */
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
    const answer = await response.json().catch(() => null);
    if (response.ok && answer) return answer;
    const message = sentence(answer?.message || `the API's answer (${response.status}) could not be read`);
    if (response.status === 401) onRefused(message);
    throw new Error(message);
  };
}

/**
 * Runs `job` once at a time. Calls that come meanwhile make one more run, so answers arrive in order and never queue.
 * Nothing is aborted, since the server would go on working. The job's argument says whether a later call waits.
 */
export function oneAtATime(job) {
  let running = null;
  let again = false;
  async function drain() {
    while (again) {
      again = false;
      await job(() => again);
    }
  }
  return function run() {
    again = true;
    running ??= drain().finally(() => {
      running = null;
      if (again) run();
    });
    return running;
  };
}
