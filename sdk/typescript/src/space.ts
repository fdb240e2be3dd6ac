/** Turns the arguments of the client's calls into requests about one space. */

import { InvalidInput } from "./errors.js";
import { toJson } from "./json.js";
import { checkedName, requireOptions } from "./settings.js";
import type { Request, Transport } from "./transport.js";
import type { CallOptions, Fields, Reply, Route } from "./types.js";

type Arguments<R extends Route> = Partial<Fields<R>>;
type Item<R extends Route> = Reply<R> extends { items: (infer One)[] } ? One : never;

/** The key under which a `Memory` keeps its `Space`. The package does not export it. */
export const SPACE = Symbol("space");

/** Returns an id that no other call has. */
export function randomId(): string {
  return crypto.randomUUID();
}

/** Writes to and reads from the space called `name`. Every call of the client goes through this class. */
export class Space {
  readonly name: string;

  constructor(
    readonly transport: Transport,
    name: string,
  ) {
    this.name = checkedName("space", name);
  }

  /** The fields that say who makes a write. */
  get writer(): { agent?: string; release?: string } {
    const { agent, release } = this.transport.settings;
    return { agent, release };
  }

  /** Returns a write's request. It has an idempotency key, so all its attempts append the same event ids. */
  writeRequest<R extends Route>(route: R, args: Arguments<R>, options: CallOptions): Request {
    const request = this.request(route, { ...this.writer, ...args }, options);
    if ("agent" in options || "release" in options) {
      throw new InvalidInput("a write's agent and release are options of the Memory, and not of a call");
    }
    request.body.idempotency_key ??= randomId();
    return request;
  }

  /** Returns a read's request, which waits for this client's writes to the spaces that it reads. */
  readRequest<R extends Route>(route: R, args: Arguments<R>, options: CallOptions): Request {
    const request = this.request(route, { agent: this.writer.agent, ...args }, options);
    const { body } = request;
    if (route === "spaces") body.space = body.agent = undefined;
    const spaces = [body.space ?? null, body.also ?? []].flat() as (string | null)[];
    const written = spaces.flatMap((space) => this.transport.positions.toWaitFor(space));
    body.after = [...new Set([body.after ?? [], written].flat())];
    return { ...request, waits: true };
  }

  /** Returns a request with a copy of the arguments, so that every attempt sends the same. */
  request<R extends Route>(route: R, args: Arguments<R>, options: CallOptions) {
    requireOptions(options);
    if ("space" in options)
      throw new InvalidInput("space: a call takes no such option; use memory.space(name)");
    const { timeout, signal, ...fields } = options;
    const body: Record<string, unknown> = toJson({ ...fields, ...args, space: this.name });
    return { route, body, timeout, signal, waits: false };
  }

  /** Posts a write, and returns its reply. */
  async write<R extends Route>(route: R, args: Arguments<R>, options: CallOptions): Promise<Reply<R>> {
    return this.send(this.writeRequest(route, args, options));
  }

  /** Posts a read, and returns its reply. */
  async read<R extends Route>(route: R, args: Arguments<R>, options: CallOptions): Promise<Reply<R>> {
    return this.send(this.readRequest(route, args, options));
  }

  /** Reads every page of a paginated route, and returns all of the items. */
  async readAll<R extends Route>(route: R, args: Arguments<R>, options: CallOptions): Promise<Item<R>[]> {
    const pages: Item<R>[][] = [];
    let cursor: string | null | undefined;
    do {
      const page = (await this.read(route, { ...args, cursor }, options)) as {
        items: Item<R>[];
        cursor: string | null;
      };
      pages.push(page.items);
      cursor = page.cursor;
    } while (cursor);
    return pages.flat() as Item<R>[];
  }

  /** Sends a request, logs the notices in its reply, and returns the reply. */
  async send<T>(request: Request): Promise<T> {
    const reply = await this.transport.request(request, (exchange) => exchange.json());
    this.transport.logNotices((reply as { notices?: string[] }).notices ?? []);
    return reply as T;
  }

  /** Makes this client's later reads wait for a write. `null` stands for a call that wrote nothing. */
  record(position: string | null): void {
    if (position) this.transport.positions.record(this.name, position);
  }
}
