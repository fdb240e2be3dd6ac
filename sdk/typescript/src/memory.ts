/** Defines the client. */

import { Tasks } from "./calls/tasks.js";
import { type MemoryOptions, readSettings } from "./settings.js";
import { SPACE, Space } from "./space.js";
import { Transport } from "./transport.js";

// Lets `space` hand its transport to the constructor, without an option that anyone else could give.
const TRANSPORT = Symbol("transport");
type HandleOptions = MemoryOptions & { [TRANSPORT]?: Transport };

/**
 * A client for one space of memory.
 *
 * A write returns a receipt once the log has the event, and the receipt's `wait` says whether it was
 * rejected. A read sees this client's own writes. Durations are in seconds. Any call can throw these errors:
 *
 * - `InvalidInput`: an argument is wrong or past a limit, and nothing was written.
 * - `Unauthorized`: the token does not allow the call.
 * - `Unavailable`: a server did not answer in time. A write may still have happened, so repeat it with the
 *   same `idempotency_key`. Its subclass `Halted` means that an operator has to act.
 */
export class Memory extends Tasks {
  /**
   * @param space The name of the space, such as a user's id. Its first write creates it.
   * @throws `InvalidInput` or `Unauthorized` if the URL or the token is missing or malformed.
   */
  constructor(space: string, options: MemoryOptions = {}) {
    super(new Space((options as HandleOptions)?.[TRANSPORT] ?? new Transport(readSettings(options)), space));
  }

  /** The space's name. */
  get name(): string {
    return this[SPACE].name;
  }

  /** Returns a handle on another space. It costs no request, and its reads see this client's writes too. */
  space(name: string): Memory {
    const options: HandleOptions = { [TRANSPORT]: this[SPACE].transport };
    return new Memory(name, options);
  }
}
