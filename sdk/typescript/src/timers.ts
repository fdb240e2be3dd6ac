/** Waits and deadlines, in seconds. */

const MAX_TIMER_MILLISECONDS = 2 ** 31 - 1; // A longer timer would fire at once.

/** Returns the seconds on a clock that never goes back. */
export function now(): number {
  return performance.now() / 1000;
}

/** Calls `action` after some seconds, and returns a function that cancels it. */
export function startTimer(seconds: number, action: () => void): () => void {
  const timer = setTimeout(action, Math.min(Math.max(seconds, 0) * 1000, MAX_TIMER_MILLISECONDS));
  return () => clearTimeout(timer);
}

/** Waits for some seconds. If the signal aborts first, throws its reason. */
export async function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  await waitAtMost(new Promise(() => {}), seconds, signal);
  signal?.throwIfAborted();
}

/** Waits until some work has ended, the time is up or the signal aborts. Returns whether the work ended. */
export async function waitAtMost(
  work: Promise<unknown>,
  seconds: number,
  signal?: AbortSignal,
): Promise<boolean> {
  if (signal?.aborted) return false;
  return new Promise((resolve) => {
    const end = (hasEnded: boolean) => {
      cancelTimer();
      signal?.removeEventListener("abort", giveUp);
      resolve(hasEnded);
    };
    const giveUp = () => end(false);
    const cancelTimer = startTimer(seconds, giveUp);
    signal?.addEventListener("abort", giveUp);
    Promise.allSettled([work]).then(() => end(true));
  });
}
