/** A watch gives each change once and in order, whatever happens to its connection. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { type Change, InvalidInput, Unavailable, type Watch } from "treemem";

import { answer, connect, connectThroughProxy, type Fault, reset, until } from "./support.js";

async function take(watch: Watch, count: number): Promise<Change[]> {
  const changes = [];
  while (changes.length < count) changes.push((await watch.next()).value!);
  return changes;
}

function nodeTexts(changes: Change[]) {
  return changes.map((change) => change.node?.text);
}

/** Passes on a stream's position and one change, a few bytes at a time, and breaks within the next change. */
const breakInSecondChange: Fault = async (response, pass) => {
  let received = Buffer.alloc(0);
  for await (const chunk of await pass()) {
    received = Buffer.concat([received, chunk]);
    if (received.toString().split("event: change").length > 2) break;
  }
  const second = received.indexOf("event: change", received.indexOf("event: change") + 1);
  const sent = received.subarray(0, second + 60);
  for (let start = 0; start < sent.length; start += 5) {
    await new Promise((resolve) => response.write(sent.subarray(start, start + 5), resolve));
  }
  response.socket?.end();
};

test("a watch gives other agents' changes from when it connects, and filters them", async (t) => {
  const { memory } = connect({ agent: "buyer" });
  const planner = connect({ agent: "planner" }, memory.name).memory;
  await memory.remember("Before the watch");
  const all = await memory.watch().connect();
  const some = memory.watch({ since: "start", type: "constraint", agent: "planner" });
  t.after(() => [all.close(), some.close()]);

  await memory.remember("No refurbished ones", { type: "constraint" });
  await planner.remember("Supplier B is quick");
  const last = await planner.remember("Budget is 5000", { type: "constraint" });

  assert.deepEqual(
    (await take(all, 3)).map((change) => change.agent),
    ["buyer", "planner", "planner"],
  );
  assert.equal(all.position, last.position);
  assert.deepEqual(nodeTexts(await take(some, 1)), ["Budget is 5000"]);
  await assert.rejects(memory.watch({ type: "rumour" }).next(), InvalidInput);
});

test("a watch resumes with no gap or repeat", async (t) => {
  const { memory, proxy } = await connectThroughProxy(t);
  const written = ["一只猫", "两只猫", "三只猫", "四只猫"];
  for (const text of written) await memory.remember(text);
  const down = answer(200, 'event: error\ndata: {"error": "unavailable", "message": "Postgres is down"}\n\n');
  const ended = answer(200, 'event: position\ndata: {"position": "start"}\n\nevent: newer\ndata: ?\n\n');
  proxy.faults.push(ended, breakInSecondChange, reset, down, breakInSecondChange);
  const watch = memory.watch({ since: "start", type: "remembered" });
  t.after(() => watch.close());

  assert.deepEqual(nodeTexts(await take(watch, 4)), written);
  assert.deepEqual(proxy.faults, []);
  await memory.remember("五只猫");
  assert.deepEqual(nodeTexts(await take(watch, 1)), ["五只猫"]);
});

test("after an outage that outlasts its timeout, a watch goes on from its position", async (t) => {
  const { memory, proxy } = await connectThroughProxy(t);
  const direct = connect({}, memory.name).memory;
  const watch = await memory.watch().connect();
  t.after(() => watch.close());
  proxy.outage = answer(429, { error: "unavailable", message: "later" }, { "Retry-After": "3600" });
  proxy.openReplies.forEach((response) => response.destroy());
  await (await direct.remember("During the outage")).wait();

  await assert.rejects(watch.next(), Unavailable);
  proxy.outage = undefined;

  assert.deepEqual(nodeTexts(await take(watch, 1)), ["During the outage"]);
});

test("a watch ends by its signal, by close and by break, and lets go of its connection", async (t) => {
  const { memory, proxy } = await connectThroughProxy(t);
  const stop = new AbortController();
  const [aborted, closed] = [
    await memory.watch({ signal: stop.signal }).connect(),
    await memory.watch().connect(),
  ];
  const [abortedStep, closedStep] = [aborted.next(), closed.next()];
  await setTimeout(10);

  stop.abort(new Error("the user left"));
  closed.close();

  await assert.rejects(abortedStep, /the user left/);
  assert.equal((await closedStep).done, true);
  await memory.remember("I keep bees");
  for await (const _ of memory.watch({ since: "start" })) break;
  await until(() => proxy.openReplies.size === 0);
});

for (const eraser of ["its own client", "another client while the reader is busy"]) {
  test(`a watch does not show buffered text that was erased by ${eraser}`, async (t) => {
    const { memory } = connect();
    await memory.remember("I keep bees");
    const secret = await memory.remember("My secret plan");
    const watch = memory.watch({ since: "start" });
    t.after(() => watch.close());
    await watch.next();

    const isOwn = eraser === "its own client";
    await (await (isOwn ? memory : connect({}, memory.name).memory).erase(secret.id)).wait();
    await setTimeout(isOwn ? 0 : 1100);

    const [change] = await take(watch, 1);
    assert.deepEqual([change.position, change.node], [secret.position, null]);
  });
}
