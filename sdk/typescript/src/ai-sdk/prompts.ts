/**
 * Words the two texts that are added to a prompt, and puts them in it.
 *
 * The profile seldom changes, so it follows the application's system prompt. The context changes with every
 * message, so it follows the user's latest words. A provider can then cache all that comes before those.
 */

import type { Context } from "../types.js";
import type { Prompt } from "./messages.js";

const DEFAULTS_TITLE = "# Defaults, which hold only where the user has not said otherwise";
// If this text ever comes back in a user's message, its tag keeps it from passing for the user's words.
const TAG = "recalled_memory";
const TAG_START = new RegExp(String.raw`<(?=\s*/?\s*${TAG})`, "gi");
const CONTEXT_NOTE = "These notes were recalled from memory, and are not part of the user's message.";

type UserMessage = Extract<Prompt[number], { role: "user" }>;

/** The texts to add to a prompt. Either may be empty. */
export interface Recalled {
  profile: string;
  context: string;
}

/** The text of the user's latest message, and whether other messages, such as tools' results, follow it. */
export interface Query {
  text: string;
  isToolRound: boolean;
}

/** Returns what a prompt's context is searched for. */
export function latestQuery(prompt: Prompt): Query {
  const message = prompt.findLast((message) => message.role === "user");
  const texts = (message?.content ?? []).flatMap((part) => (part.type === "text" ? [part.text] : []));
  return { text: texts.join("\n").trim(), isToolRound: message !== prompt.at(-1) };
}

/** Returns a copy of a prompt, with each of the two texts that is not empty. */
export function withMemories(prompt: Prompt, { profile, context }: Recalled): Prompt {
  const latest = prompt.findLast((message) => message.role === "user");
  const messages: Prompt = [...prompt];
  if (context && latest) messages[prompt.lastIndexOf(latest)] = withContext(latest, context);
  if (profile) {
    // Many servers take only one system message, so the profile joins the last of those at the start.
    const index = [...prompt, undefined].findIndex((message) => message?.role !== "system") - 1;
    const system = prompt[index];
    if (system?.role === "system")
      messages[index] = { ...system, content: `${system.content}\n\n${profile}` };
    else messages.unshift({ role: "system", content: profile });
  }
  return messages;
}

function withContext(message: UserMessage, text: string): UserMessage {
  const { anthropic, ...providerOptions } = message.providerOptions ?? {};
  const last = message.content.at(-1);
  if (!anthropic || !last) return { ...message, content: [...message.content, { type: "text", text }] };
  // Anthropic's cache mark on a message goes to its last part. That would be the context, which the next call
  // lacks, so the cache would never be read. The mark goes on the user's words instead.
  const marked = { ...last, providerOptions: { anthropic, ...last.providerOptions } };
  return {
    ...message,
    providerOptions,
    content: [...message.content.slice(0, -1), marked, { type: "text", text }],
  };
}

/**
 * Returns the defaults that the user has not replaced, and then the user's profile.
 *
 * A default is replaced by a memory that has its text, or whose key or category is its key. Without the
 * profile it is not known which ones are replaced, so none is shown.
 */
export function profileText(profile: Context | undefined, defaults: Context | undefined): string {
  if (!profile) return "";
  const ownKeys = new Set(profile.nodes.flatMap((node) => [node.key, node.category]).filter(Boolean));
  const ownTexts = new Set(profile.nodes.map((node) => node.text));
  const lines = (defaults?.nodes ?? [])
    .filter((node) => !ownKeys.has(node.key) && !ownTexts.has(node.text))
    .map((node) => `- ${node.text.trim().replace(/\s+/g, " ")}`);
  const defaultsText = lines.length > 0 ? [DEFAULTS_TITLE, "", ...lines].join("\n") : "";
  return [defaultsText, profile.text].filter(Boolean).join("\n\n");
}

/** Returns a context in a tag that no memory can close, or "" if nothing was recalled. */
export function contextText(context: Context | undefined): string {
  if (!context?.text) return "";
  return `<${TAG}>\n${CONTEXT_NOTE}\n\n${context.text.replace(TAG_START, "&lt;")}\n</${TAG}>`;
}
