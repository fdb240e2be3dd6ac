/** Keeps what all conversations of this process share about one API. An app may make a client per request. */

import { Unavailable } from "../errors.js";

const MAX_WAITING_WRITES = 1600;

/** The health of one API, and the writes that are on their way to it. */
export class Server {
  /** Whether the latest read of a profile got no answer in time. */
  isDown = false;
  /** Whether a call has given up waiting for its write, and none has succeeded since. */
  areWritesLate = false;
  readonly #lastWrites = new Map<string, Promise<unknown>>();
  #waitingWrites = 0;

  /** Runs a write once the earlier ones with the same key have ended, which keeps a session's turns in order. */
  async inOrder<T>(key: string, write: () => Promise<T>): Promise<T> {
    if (this.#waitingWrites >= MAX_WAITING_WRITES) throw new Unavailable("too many writes are waiting");
    const result = (this.#lastWrites.get(key) ?? Promise.resolve()).then(write, write);
    this.#lastWrites.set(key, result);
    this.#waitingWrites++;
    try {
      return await result;
    } finally {
      this.#waitingWrites--;
      if (this.#lastWrites.get(key) === result) this.#lastWrites.delete(key);
    }
  }
}

const servers = new Map<string, Server>();

/** Returns this process's state for the API at a URL. */
export function serverAt(url: string): Server {
  const server = servers.get(url) ?? new Server();
  servers.set(url, server);
  return server;
}
