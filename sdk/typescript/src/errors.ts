/** Defines every error that the client throws on purpose. They are the Python client's, by the same names. */

/** The base of all of treemem's errors. `code` names the error in HTTP replies and in the journal. */
export class TreememError extends Error {
  override readonly name: string = "TreememError";
  readonly code: string = "error";
}

/** An argument or a setting is wrong, or is past a limit. */
export class InvalidInput extends TreememError {
  override readonly name = "InvalidInput";
  override readonly code = "invalid_input";
}

/** The node, task, snapshot or position does not exist in this space. */
export class NotFound extends TreememError {
  override readonly name = "NotFound";
  override readonly code = "not_found";
}

/** Another write got in first. */
export class Conflict extends TreememError {
  override readonly name = "Conflict";
  override readonly code = "conflict";
}

/** The token is missing, wrong, or does not allow this. */
export class Unauthorized extends TreememError {
  override readonly name = "Unauthorized";
  override readonly code = "unauthorized";
}

/** A server did not answer in time. A write that threw this may still have happened. */
export class Unavailable extends TreememError {
  override readonly name: string = "Unavailable";
  override readonly code: string = "unavailable";
}

/** Waiting will not help: a space is parked, or the fold has stopped, until an operator acts. */
export class Halted extends Unavailable {
  override readonly name = "Halted";
  override readonly code = "halted";
}

/** The API has refused a request for now, and has said when to try again. */
export class Throttled extends Unavailable {
  constructor(
    message: string,
    readonly retryAfterSeconds: number,
  ) {
    super(message);
  }
}

const BY_CODE = new Map<string, typeof TreememError>([
  ["invalid_input", InvalidInput],
  ["not_found", NotFound],
  ["conflict", Conflict],
  ["unauthorized", Unauthorized],
  ["unavailable", Unavailable],
  ["halted", Halted],
]);

/** Returns the error that a code stands for. An unknown code gives the base error. */
export function fromCode(code: string, message: string): TreememError {
  return new (BY_CODE.get(code) ?? TreememError)(message);
}

/** Returns whether an error may be gone at the next attempt. */
export function isTransient(error: unknown): error is Unavailable {
  return error instanceof Unavailable && !(error instanceof Halted);
}

/** Returns the message of anything that was thrown. `fetch` keeps the useful part in `cause`. */
export function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const hasCause = !(error instanceof TreememError) && error.cause instanceof Error && error.cause.message;
  return hasCause ? describe(error.cause) : error.message;
}
