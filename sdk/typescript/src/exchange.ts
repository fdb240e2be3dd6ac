/** Makes one attempt at a request, and turns each way in which it can fail into one of treemem's errors. */

import { describe, fromCode, Throttled, TreememError, Unavailable } from "./errors.js";
import { isObject, parseJson } from "./json.js";
import type { Settings } from "./settings.js";
import { startTimer } from "./timers.js";
import type { Route } from "./types.js";

const GATEWAY_STATUSES = [429, 502, 503, 504];

/** One request and its reply. Whoever makes one must close it, or read its reply to the end. */
export class Exchange {
  /** How long the API may stay silent, before the reply or within it. */
  silenceSeconds: number;
  readonly #settings: Settings;
  readonly #signal: AbortSignal | undefined;
  readonly #controller = new AbortController();
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;

  constructor(settings: Settings, silenceSeconds: number, signal?: AbortSignal) {
    signal?.throwIfAborted();
    this.silenceSeconds = silenceSeconds;
    this.#settings = settings;
    this.#signal = signal;
    signal?.addEventListener("abort", this.close);
  }

  /** Posts the request, and returns once a successful reply has begun. */
  async send(route: Route, body: object): Promise<void> {
    const { url, token, fetch } = this.#settings;
    const response = await this.#guarded(() =>
      fetch(`${url}/v1/${route}`, {
        method: "POST",
        headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
        body: JSON.stringify(body),
        redirect: "manual",
        signal: this.#controller.signal,
      }),
    );
    this.#reader = response.body?.getReader();
    if (response.status === 200) return;

    const problem = await this.#value();
    if (!isObject(problem) || typeof problem.error !== "string" || typeof problem.message !== "string") {
      throw this.foreignReply(response.status);
    }
    const retryAfter = response.headers.get("Retry-After") ?? "";
    if (/^\d+$/.test(retryAfter)) throw new Throttled(problem.message, Number(retryAfter));
    throw fromCode(problem.error, problem.message);
  }

  /** Returns the next bytes of the reply, or `undefined` at its end. */
  async read(): Promise<Uint8Array | undefined> {
    const chunk = await this.#guarded(async () => (await this.#reader?.read())?.value);
    if (!chunk) this.close();
    return chunk;
  }

  /** Returns the rest of the reply. */
  async bytes(): Promise<Uint8Array> {
    const chunks = [];
    for (let chunk; (chunk = await this.read());) chunks.push(chunk);
    return new Uint8Array(await new Blob(chunks as BlobPart[]).arrayBuffer());
  }

  /** Returns the reply, which must be a JSON object. */
  async json(): Promise<object> {
    const value = await this.#value();
    if (!isObject(value)) throw this.foreignReply(200);
    return value;
  }

  /** Returns the error for a reply that came from something else, such as a proxy. */
  foreignReply(status: number): TreememError {
    const Kind = GATEWAY_STATUSES.includes(status) ? Unavailable : TreememError;
    return new Kind(`${this.#settings.url} answered ${status}, and not as treemem does`);
  }

  /** Ends the exchange. If the reply has not been read to its end, that closes the connection. */
  readonly close = (): void => {
    this.#signal?.removeEventListener("abort", this.close);
    this.#controller.abort();
  };

  async #value(): Promise<unknown> {
    return parseJson(new TextDecoder().decode(await this.bytes()));
  }

  /** Runs one step of I/O under the limit on silence. */
  async #guarded<T>(step: () => Promise<T>): Promise<T> {
    const cancelTimer = startTimer(this.silenceSeconds, () => this.#controller.abort(new Error("timed out")));
    try {
      this.#controller.signal.throwIfAborted();
      return await step();
    } catch (error) {
      this.close();
      this.#signal?.throwIfAborted();
      const { url } = this.#settings;
      const hint = url.startsWith("http://127.0.0.1:")
        ? "; if it is the local stack's, see `treemem status`"
        : "";
      throw new Unavailable(`the API at ${url} does not answer: ${describe(error)}${hint}`, { cause: error });
    } finally {
      cancelTimer();
    }
  }
}
