/** Remembers how far in the log a client has written, so that its reads can wait for its own writes. */

const MAX_SPACES = 50_000;

/**
 * The position of a client's last write to each of the spaces that it wrote most recently.
 *
 * Once a space has been evicted, a read of any unknown space waits for the last write on every partition.
 */
export class WrittenPositions {
  readonly #bySpace = new Map<string, string>();
  readonly #byPartition = new Map<string, string>();
  #hasEvicted = false;

  /** Records that the log has acknowledged a write to the space at this position. */
  record(space: string, position: string): void {
    raise(this.#bySpace, space, position);
    raise(this.#byPartition, position.split(".")[1]!, position);
    if (this.#bySpace.size > MAX_SPACES) {
      this.#bySpace.delete(this.#bySpace.keys().next().value!);
      this.#hasEvicted = true;
    }
  }

  /** Returns the positions that a read of this space must wait for. `null` stands for all spaces. */
  toWaitFor(space: string | null): string[] {
    const position = space === null ? undefined : this.#bySpace.get(space);
    if (position) return [position];
    return space === null || this.#hasEvicted ? [...this.#byPartition.values()] : [];
  }
}

/** Keeps the later of two positions, which sort as text, and moves the entry to the end of the map. */
function raise(positions: Map<string, string>, key: string, position: string): void {
  const known = positions.get(key) ?? position;
  positions.delete(key);
  positions.set(key, known > position ? known : position);
}
