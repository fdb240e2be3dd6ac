/** Gives a model of the Vercel AI SDK a memory: it recalls before each call, and observes after it. */

import type { LanguageModelMiddleware } from "ai";

import { InvalidInput } from "../errors.js";
import { Memory } from "../memory.js";
import { checkedName, checkedTimeout, requireOptions } from "../settings.js";
import { Conversation } from "./conversation.js";
import { type CallParams, type Content, storedMessages } from "./messages.js";
import { latestQuery, withMemories } from "./prompts.js";
import { observedStream } from "./streams.js";

/** The options of `memoryMiddleware`. */
export interface MemoryMiddlewareOptions {
  /** The name of a shared space, whose memories hold until the user's own replace them. */
  defaults?: string;
  /** The most tokens that are recalled for one message, apart from the profile. The default is 1500. */
  budget?: number;
  /** The most seconds that a call waits for treemem before the model, and again after it. The default is 2. */
  timeout?: number;
}

/**
 * Returns middleware for `wrapLanguageModel`, whose calls see the user's memories, and add their turns to them.
 *
 * No error of treemem reaches those calls: they go on without memory, and the client's logger says why.
 *
 * @param memory The client of the user's space.
 * @param session The conversation's name. Give each conversation its own.
 * @throws `InvalidInput` if an argument is of the wrong kind.
 */
export function memoryMiddleware(
  memory: Memory,
  session: string,
  options: MemoryMiddlewareOptions = {},
): LanguageModelMiddleware {
  if (!(memory instanceof Memory)) throw new InvalidInput("memory: expected a Memory");
  requireOptions(options);
  const { defaults, budget = 1500, timeout = 2 } = options;
  if (!Number.isInteger(budget) || budget < 1) throw new InvalidInput("budget: expected a number of tokens");
  const conversation = new Conversation(memory, checkedName("session", session), {
    defaults: defaults === undefined ? undefined : memory.space(defaults),
    budget,
    timeout: checkedTimeout(timeout),
  });

  // `transformParams` is not used, because what is stored must be the prompt without the memories.
  async function withRecalled(params: CallParams): Promise<CallParams> {
    const recalled = await conversation.recall(latestQuery(params.prompt), params.abortSignal);
    return { ...params, prompt: withMemories(params.prompt, recalled) };
  }

  function observer(params: CallParams): (reply: Content[]) => Promise<void> {
    return (reply) => conversation.observe(() => storedMessages(params, reply));
  }

  return {
    specificationVersion: "v4",
    async wrapGenerate({ model, params }) {
      const result = await model.doGenerate(await withRecalled(params));
      await observer(params)(result.content);
      return result;
    },
    async wrapStream({ model, params }) {
      const result = await model.doStream(await withRecalled(params));
      return { ...result, stream: observedStream(result.stream, observer(params), params.abortSignal) };
    },
  };
}
