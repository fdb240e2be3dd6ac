/** Sends requests to the API, and retries them while a server is unavailable. */

import { isTransient, Throttled } from "./errors.js";
import { Exchange } from "./exchange.js";
import { WrittenPositions } from "./positions.js";
import { checkedTimeout, type Settings } from "./settings.js";
import { now, sleep } from "./timers.js";
import type { CallOptions, Route } from "./types.js";

const MAX_WAIT_SECONDS = 30;
const FIRST_BACKOFF_SECONDS = 0.05;
const MAX_BACKOFF_SECONDS = 1;
// Lets the API's own explanation of a time-out arrive before the client gives up on the request.
const GRACE_SECONDS = 2;
// A first attempt gets this share of a call's time, which leaves time to try another connection.
const FIRST_ATTEMPT_SHARE = 0.25;
const MIN_FIRST_ATTEMPT_SECONDS = 5;
// These may take long, and cost much to repeat.
const SLOW_ROUTES: Route[] = ["ask", "add_document", "export"];
const MAX_REMEMBERED_NOTICES = 1000;

/** A request. If it `waits`, the API is told for how long it may wait for the fold. */
export interface Request extends CallOptions {
  route: Route;
  body: object;
  waits: boolean;
  /** How long the API may stay silent, if that is longer than the time which the attempt has. */
  silenceSeconds?: number;
}

/** The state that a client shares with the handles from its `space` method. */
export class Transport {
  readonly positions = new WrittenPositions();
  /** The attempt id of each claim whose caller never learnt whether it won. */
  readonly unansweredClaims = new Map<string, string>();
  /** How many erasures this client has sent. After each, its watches drop what they have buffered. */
  erasureCount = 0;
  readonly #settings: Settings; // private, so that logging a client does not show its token
  readonly #loggedNotices = new Set<string>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  get settings(): Settings {
    return this.#settings;
  }

  /**
   * Sends a request, and returns what `receive` makes of the reply. It tries again while either is unavailable.
   *
   * At first an attempt gets only a share of the timeout, so that a silent connection leaves time to try
   * another. After one slow failure it gets all the time that is left. The pauses grow exponentially.
   */
  async request<T>(request: Request, receive: (exchange: Exchange) => Promise<T>): Promise<T> {
    const timeout = checkedTimeout(request.timeout ?? this.settings.timeout);
    const deadline = now() + timeout;
    const firstLimit = Math.max(FIRST_ATTEMPT_SHARE * timeout, MIN_FIRST_ATTEMPT_SECONDS);
    let limit = SLOW_ROUTES.includes(request.route) ? timeout : firstLimit;
    for (let backoff = FIRST_BACKOFF_SECONDS; ; backoff = Math.min(2 * backoff, MAX_BACKOFF_SECONDS)) {
      const started = now();
      try {
        return await this.#attempt(request, Math.min(limit, Math.max(0, deadline - started)), receive);
      } catch (error) {
        if (!isTransient(error)) throw error;
        if (now() - started > limit / 2) limit = timeout; // the request, or the fold, may just be slow
        const pause =
          error instanceof Throttled ? error.retryAfterSeconds : backoff * (0.5 + Math.random() / 2);
        if (now() + pause >= deadline) throw error;
        await sleep(pause, request.signal);
      }
    }
  }

  /** Logs each of the server's notices as a warning, the first time that it comes. */
  logNotices(notices: readonly string[]): void {
    for (const notice of notices) {
      if (this.#loggedNotices.has(notice)) continue;
      if (this.#loggedNotices.size >= MAX_REMEMBERED_NOTICES) this.#loggedNotices.clear();
      this.#loggedNotices.add(notice);
      this.settings.logger.warn(`treemem: ${notice}`);
    }
  }

  async #attempt<T>(
    request: Request,
    seconds: number,
    receive: (exchange: Exchange) => Promise<T>,
  ): Promise<T> {
    const { route, body, waits, signal, silenceSeconds = 0 } = request;
    const exchange = new Exchange(this.settings, Math.max(seconds + GRACE_SECONDS, silenceSeconds), signal);
    try {
      await exchange.send(route, waits ? { ...body, timeout: Math.min(seconds, MAX_WAIT_SECONDS) } : body);
      return await receive(exchange);
    } catch (error) {
      exchange.close();
      throw error;
    }
  }
}
