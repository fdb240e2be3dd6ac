/** Works out where a client connects, and as whom, from its options and the environment. */

import { InvalidInput, Unauthorized } from "./errors.js";
import type { Logger } from "./types.js";

const DEFAULT_TIMEOUT_SECONDS = 30;
const ENV_HINT = 'for the local stack, run: eval "$(treemem env)"';

/** The options of the constructor of `Memory`. */
export interface MemoryOptions {
  /** The API's URL. The default is `TREEMEM_URL`. */
  url?: string;
  /** A token from `treemem token create`. The default is `TREEMEM_TOKEN`. */
  token?: string;
  /** The name that is recorded with each write. The default is `TREEMEM_AGENT`, or the token's. */
  agent?: string;
  /** The agent's version, recorded with each write. The default is `TREEMEM_RELEASE`. */
  release?: string;
  /** How many seconds a call keeps retrying while a server is unavailable. The default is 30. */
  timeout?: number;
  /** Where notices and lost writes are reported. The default is `console`. */
  logger?: Logger;
  /** Makes the requests, in place of the global `fetch`. */
  fetch?: typeof fetch;
}

export type Settings = MemoryOptions & Required<Omit<MemoryOptions, "agent" | "release">>;

/** Fills in the options that were left out, and checks them. */
export function readSettings(options: MemoryOptions): Settings {
  requireOptions(options);
  return {
    url: checkedUrl(options.url ?? variable("TREEMEM_URL")),
    token: checkedToken(options.token ?? variable("TREEMEM_TOKEN")),
    agent: options.agent ?? variable("TREEMEM_AGENT"),
    release: options.release ?? variable("TREEMEM_RELEASE"),
    timeout: checkedTimeout(options.timeout ?? DEFAULT_TIMEOUT_SECONDS),
    logger: options.logger ?? console,
    fetch: options.fetch ?? ((...request) => fetch(...request)),
  };
}

/** Refuses a bare value in the place of options, so that `forgetAbout("Tom", true)` hides nothing. */
export function requireOptions(options: unknown): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new InvalidInput("options: expected an object, such as { timeout: 10 }");
  }
}

/** Returns a timeout, or throws `InvalidInput`. */
export function checkedTimeout(seconds: number): number {
  if (!Number.isFinite(seconds) || seconds < 0)
    throw new InvalidInput("timeout: expected a number of seconds");
  return seconds;
}

/** Returns the name of a space or a session, or throws `InvalidInput`. The API checks its length. */
export function checkedName(what: string, name: string): string {
  if (typeof name !== "string" || !name) throw new InvalidInput(`${what}: expected a name`);
  return name;
}

function variable(name: string): string | undefined {
  const { process } = globalThis as { process?: { env?: Record<string, string | undefined> } };
  return process?.env?.[name]?.trim() || undefined;
}

function checkedUrl(text: string | undefined): string {
  if (!text) throw new InvalidInput(`give the option url, or set TREEMEM_URL; ${ENV_HINT}`);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash) {
    throw new InvalidInput("url: must look like http://host:port");
  }
  return url.href.replace(/\/+$/, "");
}

function checkedToken(text: string | undefined): string {
  if (!text) {
    throw new Unauthorized(`the API needs a token: give the option token, or set TREEMEM_TOKEN; ${ENV_HINT}`);
  }
  const token = String(text).trim();
  // `fetch` would quote a malformed header, and so the token, in its error.
  if (!/^[\w-]+\.[\w-]+\.[\w-]+$/.test(token)) {
    throw new Unauthorized("that is not a treemem token; `treemem token create` makes one");
  }
  return token;
}
