/** Defines the calls that store, change and remove memories, turns and documents. */

import { TreememError } from "../errors.js";
import { Receipt } from "../receipt.js";
import { requireOptions } from "../settings.js";
import { SPACE } from "../space.js";
import type {
  CallOptions,
  Fields,
  Node,
  Options,
  Policy,
  PolicyChange,
  Reply,
  Reversal,
  Route,
} from "../types.js";
import { Reads } from "./reads.js";

type AppendingRoute = { [R in Route]: Reply<R> extends Reply<"remember"> ? R : never }[Route];

/** A preset, and fields of `Policy` to change. `null` takes an earlier setting back. */
type PolicyChanges = Pick<Fields<"set_policy">, "preset"> & { [Name in keyof Policy]?: Policy[Name] | null };

interface ByWriter {
  /** Only the writes of this agent. */
  agent?: string;
  /** Only the writes of this release of an agent. */
  release?: string;
}

/** Appends one event, and returns its receipt. */
export async function append<R extends AppendingRoute>(
  client: Reads,
  route: R,
  args: Partial<Fields<R>>,
  options: CallOptions,
): Promise<Receipt> {
  return new Receipt(client[SPACE], (await client[SPACE].write(route, args, options)) as Reply<"remember">);
}

/** The client's writes. Each returns once the log has its events, which are applied a moment later. */
export class Writes extends Reads {
  /** Stores one memory: in a task's current stage, under a path, or else under `profile`. */
  async remember(text: string, options: Options<"remember", "text"> = {}): Promise<Receipt> {
    return append(this, "remember", { text }, options);
  }

  /** Stores raw text as an observation: a turn of a conversation, a tool's result or a document. */
  async observe(text: string, options: Options<"observe", "text"> = {}): Promise<Receipt> {
    return append(this, "observe", { text }, options);
  }

  /** Stores the chat messages of the AI SDK, OpenAI, Anthropic, Gemini or LangChain, with a receipt a turn. */
  async observeMessages(
    messages: readonly unknown[],
    options: Options<"observe_messages", "messages"> = {},
  ): Promise<Receipt[]> {
    const reply = await this[SPACE].write("observe_messages", { messages: messages as unknown[] }, options);
    return reply.items.map((appended) => new Receipt(this[SPACE], appended));
  }

  /** Starts extraction from a session's turns now, without waiting for more. */
  async endSession(session?: string, options: Options<"end_session", "session"> = {}): Promise<Receipt> {
    return append(this, "end_session", { session }, options);
  }

  /** Has the workers read the space's active turns and stored memories again, oldest first. */
  async extractAgain(options: Options<"extract_again"> = {}): Promise<Receipt> {
    return append(this, "extract_again", {}, options);
  }

  /** Stores a relation between two entities, as a memory that `recall` finds too. */
  async relate(
    subject: string,
    relation: string,
    object: string,
    options: Options<"relate", "subject" | "relation" | "object"> = {},
  ): Promise<Receipt> {
    return append(this, "relate", { subject, relation, object }, options);
  }

  /** Changes the fields of a node that you give, and leaves the others as they are. */
  async update(id: string, changes: Options<"update", "id">): Promise<Receipt> {
    return append(this, "update", { id }, changes);
  }

  /** Rates a node that was recalled, which raises or lowers its weight. */
  async feedback(
    id: string,
    verdict: Fields<"feedback">["verdict"],
    options: Options<"feedback", "id" | "verdict"> = {},
  ): Promise<Receipt> {
    return append(this, "feedback", { id, verdict }, options);
  }

  /** Makes a pending or quarantined node active. */
  async approve(id: string, options: Options<"approve", "id"> = {}): Promise<Receipt> {
    return append(this, "approve", { id }, options);
  }

  /** Hides a node from `recall`, `context` and `resume` until `restore`. */
  async forget(id: string, options: Options<"forget", "id"> = {}): Promise<Receipt> {
    return append(this, "forget", { id }, options);
  }

  /** Hides the memories and the turns that are about a subject, and returns them as they were before. */
  async forgetAbout(query: string, options: Options<"forget_about", "query"> = {}): Promise<Node[]> {
    const space = this[SPACE];
    const hidden = await space.read("forget_about", { query, ...space.writer }, options);
    space.record(hidden.position);
    return hidden.items;
  }

  /** Undoes a `forget`, or makes a superseded, archived or expired node active again, with its content. */
  async restore(id: string, options: Options<"restore", "id"> = {}): Promise<Receipt> {
    // If the API cannot say whether upkeep has purged the content, that comes back at the next upkeep.
    const purged = await this[SPACE].read(
      "purged",
      { id, stale_ok: true },
      { timeout: 0, signal: options.signal },
    ).catch((error) => {
      if (!(error instanceof TreememError)) throw error;
    });
    if (purged?.refill && (options.version ?? purged.refill.version) === purged.refill.version) {
      const category = purged.category as Fields<"refill">["category"];
      return append(this, "refill", { ...purged.refill, category, id }, options);
    }
    return append(this, "restore", { id }, options);
  }

  /** Erases a node for good, with its versions, the turns that it came from and every summary of it. */
  async erase(id: string, options: Options<"erase", "id"> = {}): Promise<Receipt> {
    return this.#erasing(append(this, "erase", { id }, options));
  }

  /** Erases everything in the space, for good. */
  async eraseAll(options: Options<"erase_all"> = {}): Promise<Receipt> {
    return this.#erasing(append(this, "erase_all", {}, options));
  }

  /**
   * Stores Markdown, text, HTML or PDF, and returns a receipt for each passage, in reading order.
   *
   * @param name The same name again replaces the document.
   * @param content The document's text, or the bytes of its file.
   */
  async addDocument(
    name: string,
    content: string | Uint8Array,
    options: Options<"add_document", "name" | "text" | "base64"> = {},
  ): Promise<Receipt[]> {
    const space = this[SPACE];
    const args = { ...space.writer, name, [typeof content === "string" ? "text" : "base64"]: content };
    return this.#receipts(await space.send(space.request("add_document", args, options)));
  }

  /** Hides all of a document's passages. Adding the document again brings them back. */
  async forgetDocument(name: string, options: Options<"forget_document", "name"> = {}): Promise<Receipt> {
    return append(this, "forget_document", { name }, options);
  }

  /** Erases for good the passages of every version of a document, and returns a receipt for each. */
  async eraseDocument(name: string, options: Options<"erase_document", "name"> = {}): Promise<Receipt[]> {
    const space = this[SPACE];
    return this.#receipts(
      await this.#erasing(space.read("erase_document", { name, ...space.writer }, options)),
    );
  }

  /** Undoes the writes that match every filter that you give, and what was extracted from them. */
  async revert(filters: Options<"revert", "of_agent" | "of_release"> & ByWriter): Promise<Reversal> {
    requireOptions(filters);
    const space = this[SPACE];
    const args = { ...space.writer, of_agent: filters.agent, of_release: filters.release };
    const reversal = await space.read("revert", args, filters);
    space.record(reversal.position);
    return reversal;
  }

  /** Changes the policy of this space, or with `tenant_wide` of all of its tenant's spaces. */
  async setPolicy(
    changes: PolicyChanges,
    options: Options<"set_policy", "preset" | "settings"> = {},
  ): Promise<PolicyChange> {
    requireOptions(changes);
    const { preset, ...settings } = changes;
    return this[SPACE].read("set_policy", { preset, settings }, options);
  }

  #receipts({ ids, position, masked }: Reply<"add_document">): Receipt[] {
    return ids.map((id) => new Receipt(this[SPACE], { id, position, masked }));
  }

  async #erasing<T>(call: Promise<T>): Promise<T> {
    return call.finally(() => this[SPACE].transport.erasureCount++);
  }
}
