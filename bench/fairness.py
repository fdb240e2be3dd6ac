"""Times what one tenant waits for while another imports 20,000 turns on the same partition.

    treemem up --detach && eval "$(treemem env)" && python bench/fairness.py [--direct]

It writes to two new tenants of the stack, so run it on one that you can wipe.
"""

import random
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from secrets import token_hex
from statistics import median

from treemem import Memory
from treemem_core.runtime import Runtime
from treemem_core.store import vectors
from treemem_core.store.tables import space_id
from treemem_events.routing import partition_of
from treemem_services.tokens import Tokens

BATCHES, BATCH_TURNS, TURN_WORDS = 40, 500, 20
SAMPLES = 20


def import_turns(memory: Memory) -> float:
    """Writes the turns as fast as it may, and returns the seconds that this took."""
    words, chooser = (Path(__file__).parents[1] / "README.md").read_text().split(), random.Random(1)
    started = time.monotonic()
    for number in range(BATCHES):
        with memory.batch():
            for _ in range(BATCH_TURNS):
                memory.observe(" ".join(chooser.choices(words, k=TURN_WORDS)), session=str(number))
    return time.monotonic() - started


def sample(runtime: Runtime, tenant: str, memory: Memory) -> tuple[float, float]:
    """Writes a turn, and returns the seconds until it can be recalled and until it has its vector."""
    started = time.monotonic()
    memory.observe(f"Note {token_hex(4)} is about cats", extract=False)
    memory.recall("cats")
    read_seconds = time.monotonic() - started
    while True:
        with runtime.database.read() as connection:
            if not vectors.last_job(connection, space_id(tenant, memory.name)):
                return read_seconds, time.monotonic() - started
        time.sleep(0.05)


def main() -> None:
    """Prints the import's time, and the median and the longest of the neighbour's waits."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--direct", action="store_true", help="import straight to Kafka, past the API")
    kafka = None if parser.parse_args().direct else ""
    importer, neighbour = f"importer-{token_hex(4)}", f"neighbour-{token_hex(4)}"
    with Runtime() as runtime, ThreadPoolExecutor(1) as pool:
        partitions, tokens = runtime.reader.require_epoch().partitions, Tokens(runtime.settings)
        home = partition_of(f"{neighbour}/0".encode(), partitions)
        space = next(str(n) for n in count() if partition_of(f"{importer}/{n}".encode(), partitions) == home)
        small = Memory("0", token=tokens.issue(neighbour), kafka="", timeout=300)
        sample(runtime, neighbour, small)  # which loads the models
        importing = pool.submit(import_turns, Memory(space, token=tokens.issue(importer), kafka=kafka))
        samples = []
        while len(samples) < SAMPLES or not importing.done():
            time.sleep(1)
            samples.append(sample(runtime, neighbour, small))
    print(f"The import was written in {importing.result():.0f} s.")
    for name, seconds in zip(("a read", "a vector"), zip(*samples, strict=True), strict=True):
        print(f"The wait for {name}: median {median(seconds):.1f} s, longest {max(seconds):.1f} s.")


if __name__ == "__main__":
    main()
