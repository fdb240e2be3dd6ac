/** Turns a call's prompt and reply into the messages to store. */

import type { LanguageModelMiddleware } from "ai";

import { isObject, parseJson, toJson } from "../json.js";

// `ai` does not export the types of what a model takes and gives, so they are read off its middleware.
type Model = Parameters<NonNullable<LanguageModelMiddleware["wrapGenerate"]>>[0]["model"];
export type CallParams = Parameters<Model["doGenerate"]>[0];
export type Prompt = CallParams["prompt"];
export type Content = Awaited<ReturnType<Model["doGenerate"]>>["content"][number];
export type StreamPart =
  Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer Part> ? Part : never;
type PromptPart = Exclude<Prompt[number]["content"], string>[number];
type FilePart = Pick<Extract<PromptPart, { type: "file" }>, "data" | "mediaType">;

const LONE_SURROGATE = /\p{Surrogate}/gu;

/**
 * Returns the conversation with its reply, and without its system prompt.
 *
 * The next call has this reply in its prompt. Both must give the same message, or it would be stored twice.
 */
export function storedMessages(params: CallParams, reply: Content[]): unknown[] {
  const answer = { role: "assistant", content: reply.flatMap(asPromptPart) };
  const messages = [...params.prompt.filter((message) => message.role !== "system"), answer].map(
    ({ role, content }) => ({ role, content: content.flatMap((part) => storedPart(part, params.tools)) }),
  );
  return toJson(messages.filter(({ content }) => content.length > 0)).map(storable);
}

/**
 * Returns a JSON value without what the API refuses: half of an emoji, as `slice` leaves it, becomes "?", and
 * an integer of more than 64 bits becomes text. Every later call resends it, and would be refused too.
 */
function storable(value: unknown): unknown {
  if (typeof value === "string") return value.replace(LONE_SURROGATE, "?");
  if (typeof value === "number") return isLongInteger(value) ? String(value) : value;
  if (Array.isArray(value)) return value.map(storable);
  return isObject(value)
    ? Object.fromEntries(Object.entries(value).map(([name, item]) => [storable(name), storable(item)]))
    : value;
}

/** Returns whether JSON spells a number as an integer of more than 64 bits. From 1e21, it has an exponent. */
function isLongInteger(value: number): boolean {
  return (value >= 2 ** 64 || value <= -(2 ** 63)) && Math.abs(value) < 1e21;
}

/** Returns a tool's input or output as the model is sent it, which has null in place of NaN. */
function asSent(value: unknown): unknown {
  return JSON.parse(JSON.stringify({ value })).value;
}

/** Returns a part of a reply as the SDK will put it in the next prompt. */
function asPromptPart(part: Content): PromptPart[] {
  switch (part.type) {
    case "text":
    case "file":
      return [part];
    case "tool-call":
      return [{ ...part, input: parseJson(part.input) ?? {} }];
    case "tool-result": {
      if (part.preliminary) return [];
      return [{ ...part, output: { type: part.isError ? "error-json" : "json", value: part.result } }];
    }
    default:
      return [];
  }
}

/** Returns what is stored of a part. Reasoning, approvals and the providers' own data are left out. */
function storedPart(part: PromptPart, tools: CallParams["tools"]): object[] {
  switch (part.type) {
    case "text":
      return part.text ? [{ type: "text", text: part.text }] : [];
    case "file":
      return [storedFile(part)];
    case "tool-call": {
      const { type, toolCallId, toolName, providerExecuted } = part;
      const tool = tools?.find(({ name }) => name === toolName);
      const input = canonical(part.input, tool?.type === "function" ? tool.inputSchema : undefined);
      return [{ type, toolCallId, toolName, providerExecuted, input: asSent(input) }];
    }
    case "tool-result": {
      const { type, toolCallId, toolName, output } = part;
      if (output.type !== "content") return [{ type, toolCallId, toolName, output: asSent(output) }];
      const value = output.value.map((block) => (block.type === "file" ? storedFile(block) : block));
      return [{ type, toolCallId, toolName, output: { type: "content", value } }];
    }
    default:
      return [];
  }
}

/** Returns a file with its bytes or its address. */
function storedFile({ data, mediaType }: FilePart): object {
  // Version 6 of the SDK has the bytes, their Base64 or the URL itself in `data`.
  if (!isObject(data) || !data.type) return { type: "file", mediaType, data };
  switch (data.type) {
    case "data":
      return { type: "file", mediaType, data: data.data };
    case "url":
      return { type: "file", mediaType, url: String(data.url) };
    case "text": // as a file, so that it does not pass for the user's words
      return { type: "file", mediaType: "text/plain", data: new TextEncoder().encode(data.text) };
    case "reference":
      return { type: "file", mediaType, url: Object.values(data.reference).join(" ") };
  }
}

/** Returns a tool's arguments with sorted keys and their defaults, since the SDK's parsing changes both. */
function canonical(value: unknown, schema: unknown): unknown {
  const {
    properties,
    items,
    default: fallback,
  } = isObject(schema) ? schema : ({} as Record<string, unknown>);
  const given = value === undefined ? fallback : value;
  if (Array.isArray(given)) return given.map((item) => canonical(item, items));
  if (!isObject(given) || "toJSON" in given) return given;
  const known = isObject(properties) ? properties : {};
  const names = Object.keys({ ...known, ...given }).sort();
  return Object.fromEntries(names.map((name) => [name, canonical(given[name], known[name])]));
}
