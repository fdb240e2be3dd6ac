/** Follows a space's changes over server-sent events, and resumes when the stream breaks. */

import { createParser, type EventSourceMessage } from "eventsource-parser";

import { fromCode, isTransient, Unavailable } from "./errors.js";
import type { Exchange } from "./exchange.js";
import { requireOptions } from "./settings.js";
import type { Space } from "./space.js";
import { now, sleep } from "./timers.js";
import type { CallOptions, Change, Fields, Problem } from "./types.js";

const SILENCE_SECONDS = 45; // three of the API's heartbeats
// Changes wait in the connection's buffers while the caller is busy, and may be erased meanwhile. So once the
// caller has been busy for this long in all, they are dropped and asked for again.
const MAX_BUFFERED_SECONDS = 1;
const PAUSE_BEFORE_RESUMING_SECONDS = 0.2;

/** The options of `watch`. Its `timeout` is how long each outage may last. */
export interface WatchOptions extends CallOptions, Pick<Fields<"watch">, "task" | "agent"> {
  /** Only changes of these types, such as `forgotten`, or to nodes of these, such as `fact`. */
  type?: string | string[];
  /** A position, or `"start"` for all changes. By default, the watch begins when it connects. */
  since?: string | null;
}

/** One connection's events. */
interface Stream {
  exchange: Exchange;
  events: AsyncGenerator<EventSourceMessage, void>;
  erasureCount: number;
  busySeconds: number;
}

/** The result of `Memory.watch`: an endless iterator of changes. After an error, it goes on from `position`. */
export class Watch implements AsyncIterableIterator<Change> {
  readonly #space: Space;
  readonly #options: WatchOptions;
  readonly #ending = new AbortController();
  #position: string | null;
  #stream: Stream | undefined;
  #isClosed = false;
  #busySince = 0;
  #lastStep: Promise<unknown> = Promise.resolve();

  constructor(space: Space, options: WatchOptions) {
    requireOptions(options);
    this.#space = space;
    this.#options = { ...options };
    this.#position = options.since ?? null;
    const { signal } = options;
    const abort = () => this.#ending.abort(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort, { signal: this.#ending.signal });
  }

  /** Where the watch has got to. Give it as `since` to go on from there in another process. */
  get position(): string | null {
    return this.#position;
  }

  /** Connects now, and not at the first step, so that no later change is missed. Returns the watch. */
  async connect(): Promise<this> {
    await this.#inTurn(() => this.#connect());
    return this;
  }

  /** Ends the watch, and closes its connection. A loop that is waiting for a change ends without an error. */
  close(): void {
    this.#isClosed = true;
    this.#ending.abort();
  }

  async next(): Promise<IteratorResult<Change, undefined>> {
    const value = await this.#inTurn(() => this.#nextChange());
    return value ? { done: false, value } : { done: true, value };
  }

  async return(): Promise<IteratorResult<Change, undefined>> {
    this.close();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** Runs a step once the earlier ones have ended. Returns `undefined` if the watch is closed. */
  async #inTurn<T>(step: () => Promise<T>): Promise<T | undefined> {
    const result = this.#lastStep.then(async () => {
      try {
        this.#ending.signal.throwIfAborted();
        return await step();
      } catch (error) {
        this.#disconnect();
        if (!this.#isClosed) throw error;
      }
    });
    this.#lastStep = result.catch(() => {});
    return result;
  }

  async #nextChange(): Promise<Change> {
    if (this.#stream) {
      this.#stream.busySeconds += now() - this.#busySince;
      const hasErased = this.#stream.erasureCount !== this.#space.transport.erasureCount;
      if (hasErased || this.#stream.busySeconds > MAX_BUFFERED_SECONDS) this.#disconnect();
    }
    while (true) {
      const change = await this.#readChange(await this.#connect());
      this.#busySince = now();
      if (change) return change;
      this.#disconnect();
      await sleep(PAUSE_BEFORE_RESUMING_SECONDS, this.#ending.signal);
    }
  }

  /** Opens a stream from the watch's position, unless one is open. Its first event says where it begins. */
  async #connect(): Promise<Stream> {
    if (this.#stream) return this.#stream;
    const { transport } = this.#space;
    const { erasureCount } = transport;
    // Here `agent` is a filter, so the client's own must not stand in for it.
    const args = { since: this.#position, agent: this.#options.agent ?? null };
    const request = this.#space.readRequest("watch", args, { ...this.#options, signal: this.#ending.signal });
    this.#stream = await transport.request(request, async (exchange) => {
      const events = eventsOf(exchange);
      const first = await events.next();
      if (first.done) throw new Unavailable("the stream of changes ended before it began");
      this.#take(first.value);
      exchange.silenceSeconds = SILENCE_SECONDS;
      return { exchange, events, erasureCount, busySeconds: 0 };
    });
    this.#busySince = now();
    return this.#stream;
  }

  /** Waits for a stream's next change. Returns `undefined` if the stream breaks, and so has to be resumed. */
  async #readChange({ events }: Stream): Promise<Change | undefined> {
    try {
      for (let event; (event = (await events.next()).value);) {
        const change = this.#take(event);
        if (change) return change;
      }
    } catch (error) {
      if (!isTransient(error)) throw error;
    }
  }

  /** Moves the position past one of the stream's events, and returns its change, or throws its error. */
  #take({ event, data }: EventSourceMessage): Change | undefined {
    if (event === "error") {
      const problem: Problem = JSON.parse(data);
      throw fromCode(problem.error, problem.message);
    }
    if (event !== "position" && event !== "change") return undefined;
    const value: Change = JSON.parse(data);
    this.#position = value.position;
    return event === "change" ? value : undefined;
  }

  #disconnect(): void {
    this.#stream?.exchange.close();
    this.#stream = undefined;
  }
}

/** Yields the whole events of a reply. It reads from the connection only when it has none left. */
async function* eventsOf(exchange: Exchange): AsyncGenerator<EventSourceMessage, void> {
  const parsed: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => parsed.push(event) });
  const decoder = new TextDecoder();
  for (let chunk; (chunk = await exchange.read());) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    yield* parsed.splice(0);
  }
}
