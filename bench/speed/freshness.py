"""Measures how long a write takes to become readable while other writes keep the fold busy."""

import multiprocessing
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.synchronize import Event

from confluent_kafka import Producer

from speed.rig import percentiles_ms
from speed.workload import TASK, Workload, Write
from treemem import Memory
from treemem_core.settings import Settings
from treemem_events.codec import Message, encode
from treemem_schemas.events import Observed, Remembered
from treemem_schemas.fields import DEFAULT_TENANT
from treemem_schemas.limits import Limits
from treemem_schemas.writes import make_event

_TICK_SECONDS = 0.01
_WARM_UP_SECONDS = 2.0


def probe(memory: Memory, seconds: float) -> dict[str, dict[str, float]]:
    """Repeatedly writes a node and reads it back, and returns the times until acknowledged and readable.

    Both times are measured from the start of the write.
    """
    acknowledged, readable, rng = [], [], random.Random(1)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline or len(readable) < 2:
        space = memory.space(f"probe-{rng.randrange(100)}")
        started = time.perf_counter()
        receipt = space.remember(f"The order {rng.randrange(1000)} has been shipped")
        acknowledged.append(time.perf_counter() - started)
        space.get(receipt.id, touch=False)
        readable.append(time.perf_counter() - started)
        time.sleep(rng.uniform(0, 0.04))
    return {"acknowledged": percentiles_ms(acknowledged), "readable": percentiles_ms(readable)}


@contextmanager
def background_load(workload: Workload, rate: float, seconds: float, spaces: range) -> Iterator[None]:
    """Has another process append `rate` events a second while the block runs.

    The events are encoded beforehand and sent by librdkafka, so that the load takes little CPU time.
    """
    count = int(rate * (seconds + 2 * _WARM_UP_SECONDS))
    messages = [_encode_write(workload, write) for write in workload.writes(count, spaces)]
    context = multiprocessing.get_context("spawn")
    sending = context.Event()
    sender = context.Process(target=_send, args=(messages, rate, sending))
    sender.start()
    try:
        if not sending.wait(60):
            raise RuntimeError("the load did not start")
        time.sleep(_WARM_UP_SECONDS)
        yield
    finally:
        sender.join()
    if sender.exitcode:
        raise RuntimeError("the load failed")


def _encode_write(workload: Workload, write: Write) -> Message:
    fields = {"space": write.space, "text": workload.text(write.sentences)}
    fields |= {"task": TASK, "key": write.key} if write.key else {"session": write.session}
    return encode(make_event(Remembered if write.key else Observed, DEFAULT_TENANT, fields), Limits())


def _send(messages: list[Message], rate: float, sending: Event) -> None:
    """Sends the messages at a steady rate, and sets `sending` when it starts."""
    kafka = Settings.from_env().kafka
    settings = {"enable.idempotence": True, "partitioner": "murmur2_random", "compression.type": "lz4"}
    producer = Producer({"bootstrap.servers": kafka.servers, "linger.ms": 1000, **settings})
    producer.list_topics(kafka.topic, 60)
    sending.set()
    started, sent = time.monotonic(), 0
    while sent < len(messages):
        time.sleep(_TICK_SECONDS)
        due = int((time.monotonic() - started) * rate)
        for key, value in messages[sent:due]:
            producer.produce(kafka.topic, value, key, on_delivery=_require_delivered)
        producer.flush()
        sent = due


def _require_delivered(error: object, _: object) -> None:
    if error:
        raise RuntimeError(f"Kafka refused the load: {error}")
