"""Events folded per second by Celery workers, and by a rebuild.

It uses the servers that `TREEMEM_*` names, in a topic and a schema of its own, which it deletes.
"""

import os
import random
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import accumulate
from secrets import token_hex
from string import ascii_lowercase

from kafka import KafkaAdminClient

from treemem import Memory
from treemem_core.projection.rebuild import migrate, rebuild
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, schema
from treemem_events.broker.clients import options


def append(events: int, spaces: int) -> None:
    """Four in five are turns of 25 words; the others rewrite one of 50 keys in a task."""
    chance = random.Random(1)
    words = ["".join(chance.choices(ascii_lowercase, k=chance.randint(2, 8))) for _ in range(10_000)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with Memory("bench") as memory, memory.batch():
        for number in range(events):
            space = memory.space(f"user-{chance.randrange(spaces)}")
            text = " ".join(chance.choices(words, cum_weights=zipf, k=25))
            if number % 5:
                space.observe(text, session=f"chat-{number // 5000}")
            else:
                space.remember(text, task="work", key=f"slot-{chance.randrange(50)}")


@contextmanager
def role(*arguments: str) -> Iterator[None]:
    command = [sys.executable, "-m", "treemem_cli", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            if not any(f"{arguments[0]} ready" in line for line in process.stderr or ()):
                sys.exit(f"`treemem {arguments[0]}` did not start")
            yield
        finally:
            process.terminate()


def folded(runtime: Runtime) -> int:
    with runtime.database.read() as connection:
        return sum(checkpoint.next_offset for checkpoint in checkpoints.every(connection))


def drain(runtime: Runtime, events: int, workers: int) -> float:
    """Seconds in which idle workers fold the whole log into empty tables."""
    schema.drop(runtime.database)
    migrate(runtime)
    with ExitStack() as running:
        for _ in range(workers):
            running.enter_context(role("worker", "--queues", "fold"))
        running.enter_context(role("dispatcher"))
        started = time.perf_counter()
        while folded(runtime) < events:
            time.sleep(0.05)
        return time.perf_counter() - started


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--spaces", type=int, default=100)
    given = parser.parse_args()
    name = f"bench_{token_hex(4)}"
    os.environ.update(TREEMEM_SCHEMA=name, TREEMEM_KAFKA_TOPIC=name, TREEMEM_EMBEDDER="none")
    with Runtime() as runtime:
        migrate(runtime)
        try:
            append(given.events, given.spaces)
            for workers in (1, 2):
                seconds = drain(runtime, given.events, workers)
                print(f"{workers} worker(s): {given.events / seconds:,.0f} events/s")
            started = time.perf_counter()
            print(f"rebuild:     {rebuild(runtime) / (time.perf_counter() - started):,.0f} events/s")
        finally:
            schema.drop(runtime.database)
            kafka = runtime.settings.kafka
            with closing(KafkaAdminClient(**options(kafka))) as admin:
                admin.delete_topics([kafka.topic, kafka.control_topic])


if __name__ == "__main__":
    main()
