/** A call survives lost replies and outages, and is applied once. */

import assert from "node:assert/strict";
import { text as readText } from "node:stream/consumers";
import { test } from "node:test";

import { Halted, type Memory, Unavailable } from "treemem";

import { answer, connect, connectThroughProxy, dropReply, reset, silence, texts, until } from "./support.js";

const CHAT = [
  { role: "user", content: "Buy laptops" },
  { role: "assistant", content: "Here is my plan:\n1. Set a budget\n2. Ask suppliers\n3. Place the order" },
];
const WRITES: Record<string, (memory: Memory) => Promise<unknown>> = {
  remember: (memory) => memory.remember("I keep bees"),
  observe: (memory) => memory.observe("Hello", { extract: false }),
  observeMessages: (memory) => memory.observeMessages(CHAT, { task: "laptops" }),
  relate: (memory) => memory.relate("Ana", "works_at", "Acme"),
  plan: (memory) => memory.plan("laptops", ["Ask A"]),
  claim: async (memory) => assert.ok((await memory.claim("laptops", "order")).won),
};

for (const [name, write] of Object.entries(WRITES)) {
  test(`${name} is retried under the same event ids when its reply is lost`, async (t) => {
    const { memory, proxy } = await connectThroughProxy(t, { agent: "writer" });
    proxy.faults.push(dropReply);

    await write(memory);

    const events = await memory.events({ agent: "writer" });
    const ids = (outcome: string) => events.filter((event) => event.outcome === outcome).map(({ id }) => id);
    assert.equal(ids("applied").length, name === "observeMessages" ? 3 : 1); // the plan is a third event
    assert.deepEqual(ids("duplicate"), ids("applied"));
  });
}

test("a history, a document and a fork whose replies are lost are stored once", async (t) => {
  const { memory, proxy } = await connectThroughProxy(t);

  proxy.faults.push(dropReply);
  await memory.observeMessages(CHAT, { session: "chat", whole_history: true });
  assert.equal((await memory.messages("chat")).length, 2);

  proxy.faults.push(dropReply);
  const [passage] = await memory.addDocument("pump.md", "Bleed the valve first.");
  assert.equal((await memory.history(passage.id)).length, 1);

  await memory.stage("laptops", "compare");
  proxy.faults.push(dropReply);
  assert.equal(await (await memory.fork("laptops", "copy")).wait(), "duplicate");
});

test("a retried rewind leaves what was written after its first attempt", async (t) => {
  const { memory, proxy } = await connectThroughProxy(t);
  const { position } = await memory.stage("laptops", "compare");
  await memory.remember("Offer A", { task: "laptops" });
  proxy.faults.push(async (response, pass) => {
    await readText(await pass());
    await connect({}, memory.name).memory.remember("Offer B", { task: "laptops" });
    response.destroy();
  });

  await memory.rewind("laptops", position);

  assert.deepEqual(texts(await memory.nodes({ task: "laptops", type: "fact" })), ["Offer B"]);
});

test("a claim whose answer never came is won by the next call", async (t) => {
  const { memory, proxy } = await connectThroughProxy(t);
  const giveUp = new AbortController();
  proxy.faults.push(async (_, pass) => readText(await pass()).then(() => giveUp.abort()));
  await assert.rejects(memory.claim("laptops", "order", { signal: giveUp.signal }), { name: "AbortError" });
  proxy.faults.push(reset);
  await assert.rejects(memory.claim("laptops", "order", { timeout: 0 }), Unavailable);

  assert.equal((await memory.claim("laptops", "order")).won, true);
  assert.equal((await memory.claim("laptops", "order")).won, false);
});

test("a read waits for the client's last write to each space that it reads", async (t) => {
  const { memory, proxy } = await connectThroughProxy(t);
  const shared = memory.space(`${memory.name}-shared`);
  await memory.remember("Bees need water");
  const last = [await memory.remember("Bees need flowers"), await shared.remember("Bees sting")];

  const hits = await memory.recall("bees", { also: shared.name });

  assert.equal(hits.length, 3);
  assert.deepEqual(
    proxy.requests.at(-1)?.body.after,
    last.map((receipt) => receipt.position),
  );
});

test("a call outlasts resets, a gateway's errors, a rate limit and a silent connection", async (t) => {
  const { memory, proxy } = await connectThroughProxy(t, { timeout: 30 });
  const limited = answer(429, { error: "unavailable", message: "too fast" }, { "Retry-After": "1" });
  proxy.faults.push(reset, answer(502, "<h1>Bad Gateway</h1>"), limited, silence);
  const metadata = { count: 1 };

  const writing = memory.remember("I keep bees", { metadata });
  metadata.count = 2;

  assert.deepEqual((await memory.get((await writing).id)).metadata, { count: 1 });
  assert.equal(new Set(proxy.requests.slice(0, 5).map((request) => JSON.stringify(request))).size, 1);
});

test("what waiting cannot mend is thrown after one request", async (t) => {
  const { memory, proxy } = await connectThroughProxy(t);
  proxy.faults.push(
    answer(503, { error: "halted", message: "parked" }),
    answer(429, { error: "unavailable", message: "over quota" }, { "Retry-After": "3600" }),
    answer(200, "<h1>Sign in</h1>"),
    answer(302, "", { Location: "/login" }),
    answer(500, { error: "newer_code", message: "a bug" }),
  );

  await assert.rejects(memory.nodes(), (error) => error instanceof Halted && error instanceof Unavailable);
  await assert.rejects(memory.nodes(), { name: "Unavailable", message: "over quota" });
  await assert.rejects(memory.nodes(), { name: "TreememError", message: /answered 200, and not as treemem/ });
  await assert.rejects(memory.nodes(), { name: "TreememError", message: /answered 302/ });
  await assert.rejects(memory.nodes(), { name: "TreememError", message: "a bug" });
  assert.equal(proxy.requests.length, 5);
});

test("an outage ends a call at its timeout, or when its signal aborts", async (t) => {
  const { memory, proxy } = await connectThroughProxy(t);
  proxy.outage = reset;
  await assert.rejects(memory.remember("x", { timeout: 0.3 }), {
    name: "Unavailable",
    message: /does not answer/,
  });

  const stop = new AbortController();
  const before = proxy.requests.length;
  const call = memory.recall("bees", { signal: stop.signal });
  await until(() => proxy.requests.length > before);
  stop.abort(new Error("the user left"));

  await assert.rejects(call, /the user left/);
});

test("an export that breaks off is an error, and a notice is logged once", async (t) => {
  const { memory, proxy, logged } = await connectThroughProxy(t);
  proxy.faults.push((response) => response.writeHead(200).write("{"));
  const bytes = await memory.export();
  proxy.openReplies.forEach((response) => response.destroy());
  await assert.rejects(readText(bytes), /broke off/);

  proxy.outage = answer(200, { items: [], cursor: null, notices: ["the reranker is down"] });
  await Promise.all([memory.recall("bees"), memory.recall("hens")]);
  assert.deepEqual(logged, ["treemem: the reranker is down"]);
});
