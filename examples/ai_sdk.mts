// Tells a model of the Vercel AI SDK something, and has it know that in the next session. Needs `ai`.
//
//     eval "$(treemem env)"; npx tsx ai_sdk.mts [MODEL]
//
// With no model, such as openai/gpt-5, a stand-in answers with the system prompt that it was sent.

import { gateway, generateText, wrapLanguageModel } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Memory } from "treemem";
import { memoryMiddleware } from "treemem/ai-sdk";

const standIn = new MockLanguageModelV3({
  doGenerate: async ({ prompt: [first] }) => ({
    content: [{ type: "text", text: first?.role === "system" ? first.content : "Noted." }],
    finishReason: { unified: "stop", raw: undefined },
    usage: {
      inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 0, text: 0, reasoning: 0 },
    },
    warnings: [],
  }),
});
const provided = process.argv[2] ? gateway(process.argv[2]) : standIn;
const memory = new Memory("ai-sdk-example");

async function chat(session: string, prompt: string) {
  const middleware = memoryMiddleware(memory, session, { timeout: 30 });
  const model = wrapLanguageModel({ model: provided, middleware });
  console.log((await generateText({ model, prompt })).text);
}

await chat("monday", "I live in Lima");
await memory.settle(); // Facts are extracted in the background. An app need not wait for that.
await chat("tuesday", "Where do I live?");
