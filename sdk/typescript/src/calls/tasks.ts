/** Defines the calls about tasks: their stages, plans, snapshots, claims and lessons. */

import { type Claim, makeClaim } from "../claim.js";
import { Receipt } from "../receipt.js";
import { randomId, SPACE } from "../space.js";
import type {
  CallOptions,
  Fields,
  Hit,
  Options,
  PlannedStep,
  Recovery,
  Snapshot,
  Step,
  Task,
} from "../types.js";
import { append, Writes } from "./writes.js";

/** The client's calls about tasks. */
export class Tasks extends Writes {
  /** Moves a task to a stage, and opens the task if it is new. */
  async stage(task: string, name: string, options: Options<"stage", "task" | "name"> = {}): Promise<Receipt> {
    return append(this, "stage", { task, name }, options);
  }

  /** Gives a task a plan, in place of any that it has. A step whose title stays keeps its status. */
  async plan(
    task: string,
    steps: readonly PlannedStep[],
    options: Options<"plan", "task" | "steps"> = {},
  ): Promise<Receipt> {
    return append(this, "plan", { task, steps: steps as PlannedStep[] }, options);
  }

  /** Sets the status of the step with a number such as `"2.1"`, and stores its `result`. */
  async mark(
    task: string,
    step: string,
    status: Fields<"mark">["status"],
    options: Options<"mark", "task" | "step" | "status"> = {},
  ): Promise<Receipt> {
    return append(this, "mark", { task, step, status }, options);
  }

  /** Returns a task's steps in reading order. */
  async steps(task: string, options: Options<"steps", "task"> = {}): Promise<Step[]> {
    return this[SPACE].readAll("steps", { task }, options);
  }

  /** Closes a task. A worker then turns it into an `experience` node. */
  async finish(task: string, options: Options<"finish", "task"> = {}): Promise<Receipt> {
    return append(this, "finish", { task }, options);
  }

  /**
   * Returns what an agent needs to go on with a task. It sees the writes of every client.
   *
   * @throws `NotFound` if the space has no such task.
   */
  async resume(task: string, options: Options<"resume", "task"> = {}): Promise<Recovery> {
    return this[SPACE].read("resume", { task }, options);
  }

  /** Returns the space's tasks, oldest first. */
  async tasks(options: Options<"tasks"> = {}): Promise<Task[]> {
    return this[SPACE].readAll("tasks", {}, options);
  }

  /** Returns what worked and what failed in earlier tasks, for a like goal, tool or error. */
  async lessons(query: string, options: Options<"lessons", "query"> = {}): Promise<Hit[]> {
    return (await this[SPACE].read("lessons", { query: query || (options.tool ?? query) }, options)).items;
  }

  /**
   * Asks for the sole right to cause an outside effect, such as a purchase, and waits for the answer.
   *
   * @returns The claim. Cause the effect only if it is `won`, and then call its `complete` or `fail`.
   * @throws `Unavailable` if the answer is unknown. Call again: if the first call won, so does the second.
   */
  async claim(
    task: string,
    key: string,
    options: Options<"claim", "task" | "key" | "attempt"> = {},
  ): Promise<Claim> {
    return makeClaim(this[SPACE], task, key, options);
  }

  /** Marks a task's present state. The receipt's position is the snapshot, for `as_of`, `rewind` or `fork`. */
  async snapshot(task: string, options: Options<"snapshot", "task"> = {}): Promise<Receipt> {
    return append(this, "snapshot", { task }, options);
  }

  /** Returns the snapshots of one task, or of all, oldest first. */
  async snapshots(task?: string, options: Options<"snapshots", "task"> = {}): Promise<Snapshot[]> {
    return this[SPACE].readAll("snapshots", { task }, options);
  }

  /** Puts a task's nodes and stage back as they were at a position or a time. Its claims stay. */
  async rewind(
    task: string,
    to: string | Date,
    options: Options<"rewind", "task" | "to"> = {},
  ): Promise<Receipt> {
    return this.#undo("rewind", { task, to }, options);
  }

  /** Copies a task, as it is now or as it was `at` a position or a time. The copy inherits its claims. */
  async fork(
    task: string,
    newTask: string,
    options: Options<"fork", "task" | "new_task"> = {},
  ): Promise<Receipt> {
    return this.#undo("fork", { task, new_task: newTask }, options);
  }

  async #undo<R extends "rewind" | "fork">(
    route: R,
    args: Partial<Fields<R>>,
    options: CallOptions & { idempotency_key?: string | null },
  ): Promise<Receipt> {
    const space = this[SPACE];
    // There is always a key, so that a retry cannot rewind what was written after the first attempt.
    const keyed = { ...args, ...space.writer, idempotency_key: options.idempotency_key ?? randomId() };
    return new Receipt(space, await space.send(space.readRequest(route, keyed, options)));
  }
}
