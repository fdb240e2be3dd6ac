/** Reads and writes treemem for the calls of one conversation, without ever failing them. */

import { describe, isTransient, Unavailable } from "../errors.js";
import type { Memory } from "../memory.js";
import type { Settings } from "../settings.js";
import { SPACE } from "../space.js";
import { now, waitAtMost } from "../timers.js";
import type { Context } from "../types.js";
import { contextText, profileText, type Query, type Recalled } from "./prompts.js";
import { type Server, serverAt } from "./server.js";
import { isSmallTalk } from "./small-talk.js";

// While treemem is down, a call waits only this long to see whether it is back.
const WAIT_WHILE_DOWN_SECONDS = 0.2;
// The API's default limit on a query is 16 KiB, and a character takes up to four bytes.
const MAX_QUERY_CHARS = 4096;

type Part = "profile" | "defaults" | "context";

/** One session in a user's space. See `memoryMiddleware` for the arguments. */
export class Conversation {
  readonly #settings: Settings;
  readonly #server: Server;
  readonly #name: string;
  #latest: { query: string; recalled: Recalled } | undefined;

  constructor(
    private readonly memory: Memory,
    private readonly session: string,
    private readonly options: { defaults: Memory | undefined; budget: number; timeout: number },
  ) {
    this.#settings = memory[SPACE].transport.settings;
    this.#server = serverAt(this.#settings.url);
    this.#name = `the session ${JSON.stringify(session)} in the space ${JSON.stringify(memory.name)}`;
  }

  /**
   * Returns what to add to a prompt. It leaves out, and logs, whatever is not read in time.
   *
   * The rounds of a tool loop all get what the first one got, so that their prompts begin alike.
   */
  async recall(query: Query, signal: AbortSignal | undefined): Promise<Recalled> {
    if (query.isToolRound && this.#latest?.query === query.text) return this.#latest.recalled;
    const { defaults, budget, timeout } = this.options;
    const deadline = now() + timeout;
    const found: Partial<Record<Part, Context>> = {};
    const missing = new Map<Part, string>();
    async function start(part: Part, read: Promise<Context>): Promise<void> {
      missing.set(part, "treemem did not answer in time");
      try {
        found[part] = await read;
        missing.delete(part);
      } catch (error) {
        missing.set(part, describe(error));
      }
    }

    const profile = start("profile", this.#readProfile());
    const reads = [profile];
    if (defaults) reads.push(start("defaults", defaults.profile({ timeout })));
    if (!isSmallTalk(query.text)) {
      reads.push(start("context", this.memory.context(shortened(query.text), { budget, timeout })));
    }
    const firstWait = this.#server.isDown ? Math.min(WAIT_WHILE_DOWN_SECONDS, timeout) : timeout;
    const hasProfileEnded = await waitAtMost(profile, firstWait, signal);
    signal?.throwIfAborted();
    if (!hasProfileEnded) this.#server.isDown = true;
    if (!this.#server.isDown) await waitAtMost(Promise.all(reads), deadline - now(), signal);
    signal?.throwIfAborted();

    if (missing.size > 0) {
      const [parts, causes] = [[...missing.keys()].join(" and "), [...new Set(missing.values())].join("; ")];
      this.#settings.logger.warn(`treemem: a call in ${this.#name} goes on without its ${parts}: ${causes}`);
    }
    const recalled = {
      profile: profileText(found.profile, found.defaults),
      context: contextText(found.context),
    };
    this.#latest = missing.size > 0 ? undefined : { query: query.text, recalled };
    return recalled;
  }

  /** Stores a whole history, and waits for that unless treemem is down or behind. The write goes on anyway. */
  async observe(readMessages: () => unknown[]): Promise<void> {
    const server = this.#server;
    const write = this.#store(readMessages).catch((error) => {
      const cause = describe(error);
      this.#settings.logger.error(
        `treemem: the new turns of ${this.#name} may not have been stored: ${cause}`,
      );
    });
    if (!server.isDown && !server.areWritesLate) {
      server.areWritesLate = !(await waitAtMost(write, this.options.timeout));
    }
  }

  async #store(readMessages: () => unknown[]): Promise<void> {
    const { memory, session } = this;
    const messages = readMessages();
    const startBy = now() + this.#settings.timeout;
    const receipts = await this.#server.inOrder(JSON.stringify([memory.name, session]), async () => {
      if (now() > startBy) throw new Unavailable("earlier writes waited until the time for this one was up");
      return memory.observeMessages(messages, { session, whole_history: true });
    });
    this.#server.areWritesLate = false;
    const kinds = [...new Set(receipts.flatMap((receipt) => receipt.masked))].sort().join(", ");
    if (kinds) {
      this.#settings.logger.warn(
        `treemem: a turn of ${this.#name} was stored with ${kinds} masked, which cannot be undone`,
      );
    }
  }

  /** Reads the profile. That is a cheap read, so it also shows whether treemem is up. */
  async #readProfile(): Promise<Context> {
    try {
      const profile = await this.memory.profile({ timeout: this.options.timeout });
      this.#server.isDown = false;
      return profile;
    } catch (error) {
      this.#server.isDown = isTransient(error); // Any other error is an answer.
      throw error;
    }
  }
}

/** Keeps the two ends of a long message, since a request stands before or after the text pasted with it. */
function shortened(query: string): string {
  const chars = [...query];
  const half = MAX_QUERY_CHARS / 2 - 1;
  return chars.length > MAX_QUERY_CHARS
    ? [...chars.slice(0, half), "\n", ...chars.slice(-half)].join("")
    : query;
}
