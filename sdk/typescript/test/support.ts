/** Clients of the stack that `TREEMEM_URL` names, and a proxy on loopback in front of it that can fail. */

import { once } from "node:events";
import { createServer, request as forward, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";

import { Memory, type MemoryOptions } from "treemem";

/** On a busy machine, a slow server must not count as down. */
export const PATIENCE = 120;
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);

/** Returns a client of a new space, and the lines that it logs. */
export function connect(options: MemoryOptions = {}, space = `space-${crypto.randomUUID()}`) {
  const logged: string[] = [];
  const logger = { warn: (line: string) => logged.push(line), error: (line: string) => logged.push(line) };
  return { memory: new Memory(space, { timeout: PATIENCE, logger, ...options }), logged };
}

export function texts(nodes: { text: string }[]): string[] {
  return nodes.map((node) => node.text);
}

export async function until(isDone: () => boolean | Promise<boolean>): Promise<void> {
  for (const deadline = Date.now() + PATIENCE * 1000; !(await isDone()); await setTimeout(20)) {
    if (Date.now() > deadline) throw new Error(`never came true: ${isDone}`);
  }
}

/** Deals with one request in place of the proxy. `pass` sends it on, and returns the API's reply. */
export type Fault = (response: ServerResponse, pass: () => Promise<IncomingMessage>) => unknown;

/** The API does the work, and the connection breaks before its reply arrives. */
export const dropReply: Fault = async (response, pass) => {
  await buffer(await pass());
  response.destroy();
};
export const reset: Fault = (response) => response.destroy();
export const silence: Fault = () => {};

export function answer(status: number, body: string | object, headers = {}): Fault {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return (response) => response.writeHead(status, headers).end(text);
}

export class FaultyProxy {
  readonly requests: { route: string; body: Record<string, unknown> }[] = [];
  /** The next requests each meet one of these, in order. */
  readonly faults: Fault[] = [];
  /** While it is set, every other request meets this. */
  outage: Fault | undefined;
  readonly openReplies = new Set<ServerResponse>();
  url = "";

  static async start(t: TestContext): Promise<FaultyProxy> {
    const proxy = new FaultyProxy();
    const server = createServer((request, response) => {
      proxy.#handle(request, response).catch(() => response.destroy());
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    // The path keeps apart the middleware's states for two proxies that happen to get the same port.
    proxy.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/${crypto.randomUUID()}`;
    t.after(() => server.close().closeAllConnections());
    return proxy;
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await buffer(request);
    const route = request.url!.split("/v1/")[1];
    this.requests.push({ route, body: JSON.parse(body.toString()) });
    this.openReplies.add(response.on("close", () => this.openReplies.delete(response)));

    async function pass(): Promise<IncomingMessage> {
      const options = { method: "POST", headers: request.headers, agent: false };
      const upstream = forward(`${process.env.TREEMEM_URL}/v1/${route}`, options);
      response.on("close", () => upstream.destroy());
      upstream.on("error", () => response.destroy()).end(body);
      return (await once(upstream, "response"))[0];
    }

    const fault = this.faults.shift() ?? this.outage;
    if (fault) return void (await fault(response, pass));
    const reply = await pass();
    reply.pipe(response.writeHead(reply.statusCode!, reply.headers));
  }
}

/** Returns a client that goes through a new proxy. */
export async function connectThroughProxy(t: TestContext, options: MemoryOptions = {}) {
  const proxy = await FaultyProxy.start(t);
  return { proxy, ...connect({ url: proxy.url, ...options }) };
}
