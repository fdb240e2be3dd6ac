"""How long a write takes to become readable while others keep the fold busy."""

import multiprocessing
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.synchronize import Event

from confluent_kafka import Producer

from speed.rig import spread
from speed.workload import TASK, Workload, Write
from treemem import Memory
from treemem_core.settings import Settings
from treemem_events.codec import Message, encode
from treemem_schemas.events import Observed, Remembered
from treemem_schemas.fields import DEFAULT_TENANT
from treemem_schemas.limits import Limits
from treemem_schemas.writes import make_event

_TICK_SECONDS, _WARM_UP_SECONDS = 0.01, 2.0


def probe(memory: Memory, seconds: float) -> dict[str, dict[str, float]]:
    """Writes to a space and reads the node back, again and again. Both times run from the write's start."""
    acknowledged, readable, chance = [], [], random.Random(1)
    until = time.monotonic() + seconds
    while time.monotonic() < until or len(readable) < 2:
        space = memory.space(f"probe-{chance.randrange(100)}")
        started = time.perf_counter()
        receipt = space.remember(f"The order {chance.randrange(1000)} has been shipped")
        acknowledged.append(time.perf_counter() - started)
        space.get(receipt.id, touch=False)
        readable.append(time.perf_counter() - started)
        time.sleep(chance.uniform(0, 0.04))
    return {"acknowledged": spread(acknowledged), "readable": spread(readable)}


@contextmanager
def load(workload: Workload, rate: float, seconds: float, spaces: range) -> Iterator[None]:
    """Another process appends at a steady rate. To spare the cores, librdkafka sends ready-made events."""
    count = int(rate * (seconds + 2 * _WARM_UP_SECONDS))
    messages = [_encoded(workload, write) for write in workload.writes(count, spaces)]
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


def _encoded(workload: Workload, write: Write) -> Message:
    given = {"space": write.space, "text": workload.text(write.sentences)}
    given |= {"task": TASK, "key": write.key} if write.key else {"session": write.session}
    return encode(make_event(Remembered if write.key else Observed, DEFAULT_TENANT, given), Limits())


def _send(messages: list[Message], rate: float, sending: Event) -> None:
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
