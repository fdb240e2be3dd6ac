/** Defines what a write returns. */

import { fromCode } from "./errors.js";
import type { Space } from "./space.js";
import type { CallOptions } from "./types.js";

/** The result of a write. It says where the log put the event, and `wait` says whether it was applied. */
export class Receipt {
  /** The id of the node that the write is about, or "" if it is about no node. */
  readonly id: string;
  /** The event's position in the log. */
  readonly position: string;
  /** The kinds of secret that were masked in the write, such as `["cards"]`. */
  readonly masked: string[];
  readonly #space: Space;

  /** Makes the receipt, and has the client's later reads wait for its write. */
  constructor(space: Space, appended: { id: string | null; position: string; masked: string[] }) {
    this.id = appended.id ?? "";
    this.position = appended.position;
    this.masked = appended.masked;
    this.#space = space;
    space.record(this.position);
  }

  /**
   * Waits until the event has been applied to the space's tree, or rejected.
   *
   * @returns `"applied"`, or `"duplicate"` if the log had the same write already, as after a retry.
   * @throws `Conflict`, `NotFound` or `InvalidInput` if the event was rejected. The message says why.
   */
  async wait(options: CallOptions = {}): Promise<"applied" | "duplicate"> {
    const record = await this.#space.read("outcome", { position: this.position }, options);
    if (record.outcome === "rejected") throw fromCode(record.error ?? "", record.reason ?? "");
    return record.outcome;
  }
}
