// Two agents share a task. Run it with `npx tsx typescript_client.mts`, after `eval "$(treemem env)"`.
import { Memory } from "treemem";

const planner = new Memory("purchasing", { agent: "planner" });
const buyer = new Memory("purchasing", { agent: "buyer" });
const changes = await buyer.watch({ type: "constraint" }).connect();

await planner.plan("laptops", ["Ask the suppliers", "Place the order"]);
await planner.remember("Budget is at most 5000", { type: "constraint", task: "laptops" });

for await (const change of changes) {
  console.log(`${change.agent} ${change.type}: ${change.node?.text}`);
  break;
}

await buyer.mark("laptops", "1", "done", { result: "Supplier B asks 3800" });
const [hit] = await buyer.recall("What does supplier B ask?", { type: "result" });
console.log(`Recalled: ${hit?.text}`);
console.log(`Next: ${(await buyer.resume("laptops")).next_step?.title}`);
