/** Defines the calls that read. */

import { InvalidInput, TreememError, Unavailable } from "../errors.js";
import type { Exchange } from "../exchange.js";
import { requireOptions } from "../settings.js";
import { SPACE, type Space } from "../space.js";
import type {
  Answer,
  CallOptions,
  Context,
  Entity,
  Erasure,
  EventRecord,
  Fields,
  Finding,
  Flag,
  Hit,
  Node,
  Options,
  Policy,
  Relation,
} from "../types.js";
import { Watch, type WatchOptions } from "../watch.js";

// An export begins only once the API has replayed the space's log.
const REPLAY_SECONDS = 600;
const MAX_BUDGET_TOKENS = 10_000_000;
// A context that uses less than this share of the budget is worth one more request.
const FULL_ENOUGH_SHARE = 0.85;
// A scaled budget aims this far below the target, so that the next context is likely to fit.
const SAFETY_FACTOR = 0.97;
const DEFAULT_BUDGET_TOKENS = 1500;

interface ByAgent {
  /** Only the nodes that this agent wrote. */
  agent?: string;
}

interface CountsTokens {
  /** Counts a text's tokens as your model does, at the cost of more requests. */
  count_tokens?: (text: string) => number;
}

/** The client's reads. Each sees this client's own writes. */
export class Reads {
  readonly [SPACE]: Space;

  protected constructor(space: Space) {
    this[SPACE] = space;
  }

  /** Searches the active nodes by words and by meaning, and returns the hits, best first. */
  async recall(
    query: string,
    options: Options<"recall", "query" | "of_agent"> & ByAgent = {},
  ): Promise<Hit[]> {
    return (await this[SPACE].read("recall", { query, of_agent: options.agent }, options)).items;
  }

  /** Builds text for a prompt: constraints, profile, a task's state, relevant nodes and recent turns. */
  async context(query: string, options: Options<"context", "query"> & CountsTokens = {}): Promise<Context> {
    requireOptions(options);
    const { count_tokens: countTokens, ...rest } = options;
    if (!countTokens) return this[SPACE].read("context", { query }, rest);

    // The budget is scaled by the ratio of the two counts: upwards at most once, then down until the text fits.
    const budget = rest.budget ?? DEFAULT_BUDGET_TOKENS;
    for (let asked = budget, isFirst = true; ; isFirst = false) {
      const touch = isFirst ? rest.touch : false; // The first request has counted the nodes as used.
      const context = await this[SPACE].read("context", { query, budget: asked, touch }, rest);
      if (!context.text) return context;
      const tokens = countTokens(context.text);
      if (!Number.isInteger(tokens)) throw new InvalidInput("count_tokens must return a whole number");
      const mayGrow = isFirst && context.tokens > asked / 2 && tokens < FULL_ENOUGH_SHARE * budget;
      if (tokens <= budget && !mayGrow) return { ...context, tokens };
      const scaled = Math.floor((SAFETY_FACTOR * context.tokens * budget) / Math.max(tokens, 1));
      asked = Math.min(Math.max(1, scaled), MAX_BUDGET_TOKENS);
    }
  }

  /** Builds text that says what is true of the user now. It stays the same until a memory changes. */
  async profile(options: Options<"profile"> = {}): Promise<Context> {
    return this[SPACE].read("profile", {}, options);
  }

  /** Has the server's LLM answer a question from what `context` finds for it. */
  async ask(question: string, options: Options<"ask", "question"> = {}): Promise<Answer> {
    return this[SPACE].read("ask", { question }, options);
  }

  /** Returns a session's observations, oldest first, or only the `last` few. */
  async messages(session?: string, options: Options<"messages", "session"> = {}): Promise<Node[]> {
    let nodes: Node[] = [];
    let cursor: string | null | undefined;
    do {
      const last = options.last && options.last - nodes.length;
      const page = await this[SPACE].read("messages", { session, last, cursor }, options);
      nodes = page.items.concat(nodes); // The pages go back in time.
      cursor = page.cursor;
    } while (cursor);
    return nodes;
  }

  /**
   * Returns one node, whatever its status: by its id, or by its key and the task or path that the key is in.
   *
   * @throws `NotFound` if the space has no such node.
   */
  async get(
    node: string | { key: string; task?: string; path?: string },
    options: Options<"get", "id" | "key" | "task" | "path"> = {},
  ): Promise<Node> {
    return this[SPACE].read("get", typeof node === "string" ? { id: node } : node, options);
  }

  /** Returns the nodes that a node superseded, then its versions, oldest first and the current one last. */
  async history(id: string, options: Options<"history", "id"> = {}): Promise<Node[]> {
    return this[SPACE].readAll("history", { id }, options);
  }

  /** Returns every node that passes the filters, in order of creation. `status: null` stands for any. */
  async nodes(options: Options<"nodes", "of_agent"> & ByAgent = {}): Promise<Node[]> {
    return this[SPACE].readAll("nodes", { of_agent: options.agent }, options);
  }

  /** Returns the people, places, organisations and things in the space, the most mentioned first. */
  async entities(query?: string, options: Options<"entities", "query"> = {}): Promise<Entity[]> {
    return (await this[SPACE].read("entities", { query }, options)).items;
  }

  /** Returns the relations of which an entity is the subject or the object, the nearest first. */
  async related(entity: string, options: Options<"related", "entity"> = {}): Promise<Relation[]> {
    return (await this[SPACE].read("related", { entity }, options)).items;
  }

  /** Returns the bytes of an image that a message carried. It takes the hash, or the whole reference. */
  async attachment(sha256: string, options: Options<"attachment", "sha256"> = {}): Promise<Uint8Array> {
    const args = { sha256: String(sha256).split("sha256:").at(-1) };
    const request = this[SPACE].readRequest("attachment", args, options);
    return this[SPACE].transport.request(request, (exchange) => exchange.bytes());
  }

  /** Returns an endless iterator of the space's changes, in order. It resumes with no gap or repeat. */
  watch(options: WatchOptions = {}): Watch {
    return new Watch(this[SPACE], options);
  }

  /** Returns the names of the spaces that the token may read. */
  async spaces(options: Options<"spaces"> = {}): Promise<string[]> {
    return this[SPACE].readAll("spaces", {}, options);
  }

  /** Returns the writer and the outcome of each of the space's events, without its content. */
  async events(
    options: Options<"events"> & Pick<Fields<"events">, "agent" | "release"> = {},
  ): Promise<EventRecord[]> {
    // Here `agent` is a filter, so the client's own must not stand in for it.
    return this[SPACE].readAll("events", { agent: options.agent }, options);
  }

  /** Returns the space's erasures, oldest first. One is `done` once the log's copies are gone too. */
  async erasures(options: Options<"erasures"> = {}): Promise<Erasure[]> {
    return this[SPACE].readAll("erasures", {}, options);
  }

  /** Returns the last hour's signs of poisoning. */
  async flags(options: Options<"flags"> = {}): Promise<Flag[]> {
    return this[SPACE].readAll("flags", {}, options);
  }

  /** Returns the contradictions and suspect texts that upkeep has found, newest first. */
  async findings(options: Options<"findings"> = {}): Promise<Finding[]> {
    return this[SPACE].readAll("findings", {}, options);
  }

  /** Returns the policy that is in force in this space. */
  async policy(options: CallOptions = {}): Promise<Policy> {
    return this[SPACE].read("policy", {}, options);
  }

  /** Waits until all of the space's events are applied, and extraction and embedding have caught up. */
  async settle(options: CallOptions = {}): Promise<void> {
    await this[SPACE].read("settle", {}, options);
  }

  /** Returns a hash of the whole tree, the same live and replayed. */
  async digest(options: Options<"digest"> = {}): Promise<string> {
    return (await this[SPACE].read("digest", {}, options)).digest;
  }

  /** Returns the bytes of the space's history, or of its tree. `writeFile` of `node:fs/promises` takes them. */
  async export(options: Options<"export"> = {}): Promise<AsyncIterable<Uint8Array>> {
    const space = this[SPACE];
    const request = { ...space.request("export", space.writer, options), silenceSeconds: REPLAY_SECONDS };
    return space.transport.request(request, async (exchange) => download(exchange));
  }
}

async function* download(exchange: Exchange): AsyncGenerator<Uint8Array> {
  try {
    for (let chunk; (chunk = await exchange.read());) yield chunk;
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    throw new TreememError("the export broke off before its end; ask for it again", { cause: error });
  } finally {
    exchange.close();
  }
}
