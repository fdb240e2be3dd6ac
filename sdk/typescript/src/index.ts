/** Memory for AI agents that can always be rebuilt. Start with `Memory`; the rest are its results and errors. */

export {
  Conflict,
  Halted,
  InvalidInput,
  NotFound,
  TreememError,
  Unauthorized,
  Unavailable,
} from "./errors.js";
export { Memory } from "./memory.js";

export type { Claim } from "./claim.js";
export type { Receipt } from "./receipt.js";
export type { MemoryOptions } from "./settings.js";
export type {
  Answer,
  Change,
  ClaimStatus,
  Context,
  Entity,
  Erasure,
  EventRecord,
  Finding,
  Flag,
  Hit,
  Node,
  PlannedStep,
  Policy,
  PolicyChange,
  Recovery,
  Relation,
  Reversal,
  Snapshot,
  Step,
  Task,
  TracedNode,
} from "./types.js";
export type { Watch } from "./watch.js";
