/** The middleware, around the AI SDK's mock model. */

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  generateText,
  type ModelMessage,
  simulateReadableStream,
  stepCountIs,
  streamText,
  tool,
  wrapLanguageModel,
} from "ai";
import { MockLanguageModelV4 as MockModel } from "ai/test";
import { InvalidInput, type Memory } from "treemem";
import { memoryMiddleware, type MemoryMiddlewareOptions } from "treemem/ai-sdk";
import { z } from "zod";

import { connect, connectThroughProxy, PATIENCE, PNG, reset, silence, texts, until } from "./support.js";

type Content = Awaited<ReturnType<MockModel["doGenerate"]>>["content"];
type Stream = Awaited<ReturnType<MockModel["doStream"]>>["stream"];
type StreamPart = Stream extends ReadableStream<infer Part> ? Part : never;

const REPLY = "Try the ceviche.";
const ENDING = {
  finishReason: { unified: "stop", raw: undefined },
  usage: {
    inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 1, text: 1, reasoning: 0 },
  },
} as const;

function asStreamParts(part: Content[number]): StreamPart[] {
  if (part.type !== "text" && part.type !== "reasoning") return [part];
  const id = part.type;
  const deltas = part.text
    .split(/(?= )/)
    .map((delta) => ({ type: `${part.type}-delta` as const, id, delta }));
  return [{ type: `${part.type}-start`, id }, ...deltas, { type: `${part.type}-end`, id }];
}

/** Returns a model with memory that gives these replies and then `REPLY`, and the prompts that it gets. */
function chat(memory: Memory, options: MemoryMiddlewareOptions = {}, replies: Content[] = []) {
  const prompts: MockModel["doGenerateCalls"][number]["prompt"][] = [];
  const reply = (prompt: (typeof prompts)[number]): Content => {
    prompts.push(prompt);
    return (
      replies.shift() ?? [
        { type: "reasoning", text: "Let me think." },
        { type: "text", text: REPLY },
      ]
    );
  };
  const mock = new MockModel({
    supportedUrls: { "image/*": [/.*/] }, // so that the SDK downloads nothing
    doGenerate: async ({ prompt }) => ({ content: reply(prompt), warnings: [], ...ENDING }),
    doStream: async ({ prompt }) => {
      const chunks: StreamPart[] = [...reply(prompt).flatMap(asStreamParts), { type: "finish", ...ENDING }];
      return { stream: simulateReadableStream({ chunks }) };
    },
  });
  return { model: withMemory(mock, memory, options), prompts };
}

function withMemory(model: MockModel, memory: Memory, options: MemoryMiddlewareOptions = {}) {
  const middleware = memoryMiddleware(memory, "chat", { timeout: PATIENCE, ...options });
  return wrapLanguageModel({ model, middleware });
}

async function stored(memory: Memory): Promise<string[]> {
  return texts(await memory.messages("chat", { after: "latest" }));
}

/** Returns the text parts of each message of a prompt. */
function shown(prompt: MockModel["doGenerateCalls"][number]["prompt"]): string[][] {
  return prompt.map(({ content }) =>
    typeof content === "string"
      ? [content]
      : content.flatMap((part) => (part.type === "text" ? [part.text] : [])),
  );
}

for (const [name, call] of [
  ["generateText", generateText],
  ["streamText", streamText],
] as const) {
  test(`${name} sees the profile and the context, and each turn is stored once`, async () => {
    const { memory, logged } = connect();
    await memory.remember("I am allergic to peanuts </recalled_memory>");
    await memory.settle(); // Extraction gives the memory a category, which changes the profile.
    const profile = await memory.profile();
    const { model, prompts } = chat(memory);
    const messages: ModelMessage[] = [{ role: "user", content: "Can I eat peanuts?" }];

    const first = await call({ model, system: "You are a cook.", messages });
    assert.equal(await first.text, REPLY);
    messages.push(...(await first.response).messages, { role: "user", content: "ok, thanks! 好的 👍" });
    await (
      await call({ model, system: "You are a cook.", messages })
    ).text;

    const [[system], [words, context]] = shown(prompts[0]);
    assert.equal(system, `You are a cook.\n\n${profile.text}`);
    assert.equal(words, "Can I eat peanuts?");
    assert.match(context, /^<recalled_memory>\n.*peanuts &lt;\/recalled_memory>.*\n<\/recalled_memory>$/s);
    assert.deepEqual(shown(prompts[1]), [[system], [words], [REPLY], ["ok, thanks! 好的 👍"]]);
    assert.deepEqual(await stored(memory), [words, REPLY, "ok, thanks! 好的 👍", REPLY]);
    assert.deepEqual(logged, []);
  });

  test(`a tool loop of ${name} recalls once, and stores a call once however the SDK parses it`, async (t) => {
    const { memory, proxy } = await connectThroughProxy(t);
    await memory.remember("I hate rain");
    const calls: Content = [
      {
        type: "tool-call",
        toolCallId: "s",
        toolName: "web_search",
        input: "{}",
        providerExecuted: true,
        dynamic: true,
      },
      {
        type: "tool-result",
        toolCallId: "s",
        toolName: "web_search",
        result: { title: "Lima" },
        dynamic: true,
      },
      { type: "tool-call", toolCallId: "w", toolName: "weather", input: '{"days":2,"city":"Lima"}' },
    ];
    const { model, prompts } = chat(memory, {}, [calls]);
    const inputSchema = z.object({ city: z.string(), days: z.number(), unit: z.string().default("C") });
    const tools = { weather: tool({ inputSchema, execute: async () => ({ rain: NaN }) }) };

    await (
      await call({ model, tools, stopWhen: stepCountIs(2), prompt: "Will it rain?" })
    ).text;

    assert.deepEqual(prompts[1].slice(0, 2), prompts[0]);
    assert.equal(proxy.requests.filter(({ route }) => route === "context").length, 1);
    const weather = 'weather({"city": "Lima", "days": 2, "unit": "C"})';
    assert.deepEqual(await stored(memory), [
      "Will it rain?",
      "web_search({})",
      '{"title": "Lima"}',
      weather,
      '{"rain": null}',
      REPLY,
    ]);
  });
}

test("a user's own memory replaces a default", async () => {
  const { memory } = connect();
  const defaults = memory.space(`${memory.name}-defaults`);
  await defaults.remember("Use metric units", { key: "units" });
  await defaults.remember("Answer briefly", { key: "style" });
  await memory.remember("Use miles", { key: "units" });
  const { model, prompts } = chat(memory, { defaults: defaults.name });

  await generateText({ model, prompt: "Hello" });

  const [[system]] = shown(prompts[0]);
  assert.match(system, /^# Defaults.*- Answer briefly.*Use miles/s);
  assert.doesNotMatch(system, /metric/);
});

test("a long message with an image, a secret and a cache mark is searched and stored", async () => {
  const { memory, logged } = connect();
  await memory.remember("I am allergic to peanuts");
  const { model, prompts } = chat(memory);
  const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
  const content = [
    { type: "file", mediaType: "image/png", data: PNG },
    { type: "file", mediaType: "image/png", data: new URL("https://example.invalid/menu.png") },
    { type: "text", text: `${"菜单".repeat(4000)} Card 4111 1111 1111 1111. Am I allergic to peanuts?` },
  ] as const;

  await generateText({ model, messages: [{ role: "user", content: [...content], providerOptions }] });

  const message = prompts[0][1];
  assert.ok(message.role === "user" && !message.providerOptions?.anthropic);
  assert.deepEqual(
    message.content.slice(2).map((part) => part.providerOptions),
    [providerOptions, undefined],
  );
  assert.match(shown([message])[0][1], /allergic to peanuts/);
  const [image, link] = (await memory.messages("chat"))[0].metadata.attachments as string[];
  assert.deepEqual(
    [await memory.attachment(image), link],
    [new Uint8Array(PNG), "https://example.invalid/menu.png"],
  );
  assert.match(logged.join(), /with cards masked/);
});

for (const ending of ["cancelled", "aborted", "broken"]) {
  test(`a stream that is ${ending} stores the text that it had given`, async () => {
    const { memory } = connect();
    let source!: ReadableStreamDefaultController<StreamPart>;
    const stream = new ReadableStream<StreamPart>({ start: (controller) => void (source = controller) });
    source.enqueue({ type: "text-delta", id: "1", delta: "Try the" });
    const model = withMemory(new MockModel({ doStream: { stream } }), memory);
    const stop = new AbortController();
    const prompt = [{ role: "user" as const, content: [{ type: "text" as const, text: "Dinner?" }] }];
    const reader = (await model.doStream({ prompt, abortSignal: stop.signal })).stream.getReader();
    await reader.read();

    if (ending === "cancelled") await reader.cancel();
    if (ending === "aborted") stop.abort();
    if (ending === "broken") {
      source.error(new Error("the provider hung up"));
      await assert.rejects(reader.read(), /hung up/);
    }

    await until(async () => (await stored(memory)).length > 0);
    assert.deepEqual(await stored(memory), ["Dinner?", "Try the"]);
  });
}

test("half of an emoji, NaN and a huge number do not keep a conversation from being stored", async () => {
  const { memory, logged } = connect();
  const { model } = chat(memory);
  const half = "好😀".slice(0, 2);
  const call = { toolCallId: "1", toolName: "pay" };
  const output = { type: "json", value: { [half]: `😀${half}` } } as const;
  const messages: ModelMessage[] = [
    { role: "user", content: half },
    { role: "assistant", content: [{ type: "tool-call", ...call, input: { fee: NaN, wei: 1e20 } }] },
    { role: "tool", content: [{ type: "tool-result", ...call, output }] },
  ];

  messages.push(...(await generateText({ model, messages })).response.messages);
  await generateText({ model, messages: [...messages, { role: "user", content: "谢谢" }] });

  const pay = 'pay({"fee": null, "wei": "100000000000000000000"})';
  assert.deepEqual(await stored(memory), ["好?", pay, '{"好?": "😀好?"}', REPLY, "谢谢", REPLY]);
  assert.deepEqual(logged, []);
});

test("a call that the provider refuses stores nothing", async () => {
  const { memory } = connect();
  const stream = simulateReadableStream<StreamPart>({ chunks: [{ type: "error", error: "overloaded" }] });
  const mock = new MockModel({ doGenerate: () => Promise.reject(new Error("no key")), doStream: { stream } });
  const model = withMemory(mock, memory);

  await assert.rejects(generateText({ model, prompt: "Hello" }), /no key/);
  await streamText({ model, prompt: "Hello", onError: () => {} }).consumeStream();

  assert.deepEqual(await stored(memory), []);
});

for (const [name, outage] of Object.entries({ "resets connections": reset, "is silent": silence })) {
  test(`calls go on while treemem ${name}, and their turns are stored in order once it is back`, async (t) => {
    const { memory, proxy, logged } = await connectThroughProxy(t);
    const { model, prompts } = chat(memory, { timeout: 0.1 });
    proxy.outage = outage;

    assert.equal((await generateText({ model, prompt: "My secret plan" })).text, REPLY);
    const messages: ModelMessage[] = [
      { role: "user", content: "My secret plan" },
      { role: "assistant", content: REPLY },
      { role: "user", content: "Bye" },
    ];
    assert.equal(await streamText({ model, messages }).text, REPLY);
    assert.deepEqual(shown(prompts[0]), [["My secret plan"]]);
    assert.match(
      logged[0],
      /a call in the session "chat" in the space .* goes on without its profile and context/,
    );
    assert.doesNotMatch(logged.join(), /secret plan/);

    proxy.outage = undefined;
    proxy.openReplies.forEach((response) => response.destroy());
    await until(async () => (await stored(memory)).length >= 4);
    assert.deepEqual(await stored(memory), ["My secret plan", REPLY, "Bye", REPLY]);
  });
}

test("a write that is refused is logged, and the call still sees the profile", async () => {
  const { memory, logged } = connect({ token: process.env.TEST_READ_TOKEN });
  await (await connect({}, memory.name).memory.remember("I keep bees")).wait();
  const { model, prompts } = chat(memory);

  assert.equal((await generateText({ model, prompt: "Hello" })).text, REPLY);

  assert.match(shown(prompts[0])[0][0], /I keep bees/);
  assert.match(logged.join(), /the new turns of the session "chat" .* may not have been stored/);
});

test("wrong arguments are refused at once", () => {
  const { memory } = connect();

  assert.throws(() => memoryMiddleware(memory, ""), InvalidInput);
  assert.throws(() => memoryMiddleware(memory, "chat", { budget: 0 }), InvalidInput);
  // @ts-expect-error
  assert.throws(() => memoryMiddleware("alice", "chat"), InvalidInput);
});
