/** Makes, reads and ends a claim on an outside effect. */

import { Unavailable } from "./errors.js";
import { Receipt } from "./receipt.js";
import { randomId, type Space } from "./space.js";
import type { CallOptions, ClaimStatus, Fields } from "./types.js";

export interface Claim extends Readonly<ClaimStatus> {}

/** The state of a claim when it was last read. Cause the effect only if it is `won`. */
export class Claim {
  readonly #space: Space;
  readonly #attempt: string;

  constructor(space: Space, attempt: string, status: ClaimStatus) {
    this.#space = space;
    this.#attempt = attempt;
    Object.assign(this, status);
  }

  /** Reads the claim again, to see what its winner has done since. */
  async refresh(options: CallOptions = {}): Promise<void> {
    await this.#readStatus("latest", options);
  }

  /**
   * Records that the effect happened. The winner may do so, or whoever found the claim in doubt.
   *
   * @param result A JSON value that later claimants see, such as an order number.
   * @throws `Conflict` if this caller may not end the claim, or it has ended in another way.
   */
  async complete(result?: unknown, options: CallOptions = {}): Promise<Receipt> {
    return this.#end({ state: "completed", result }, options);
  }

  /**
   * Records that the effect did not happen, so that the claim can be won again.
   *
   * @throws `Conflict` if this caller may not end the claim, or it has ended in another way.
   */
  async fail(reason?: string, options: CallOptions = {}): Promise<Receipt> {
    return this.#end({ state: "failed", reason }, options);
  }

  get #ids() {
    return { task: this.task, key: this.key, attempt: this.#attempt };
  }

  async #end(ending: Partial<Fields<"end_claim">>, options: CallOptions): Promise<Receipt> {
    // `doubted` names the claim that this caller saw in doubt, so that a later claim is not ended instead.
    const doubted = this.state === "in_doubt" ? this.position : undefined;
    const appended = await this.#space.write("end_claim", { ...this.#ids, ...ending, doubted }, options);
    const receipt = new Receipt(this.#space, appended);
    await receipt.wait(options);
    await this.#readStatus(receipt.position, options);
    return receipt;
  }

  async #readStatus(after: string, options: CallOptions): Promise<void> {
    Object.assign(this, await this.#space.read("claim_status", { ...this.#ids, after }, options));
  }
}

/** Asks for a claim. If an earlier call got no answer, this one repeats its attempt, and so wins if it did. */
export async function makeClaim(
  space: Space,
  task: string,
  key: string,
  options: CallOptions,
): Promise<Claim> {
  const unanswered = space.transport.unansweredClaims;
  const claimId = JSON.stringify([space.name, task, key]);
  const earlier = unanswered.get(claimId);
  const attempt = earlier ?? randomId();
  unanswered.delete(claimId);
  try {
    return new Claim(space, attempt, await space.write("claim", { task, key, attempt }, options));
  } catch (error) {
    if (earlier || error instanceof Unavailable || options.signal?.aborted) unanswered.set(claimId, attempt);
    throw error;
  }
}
