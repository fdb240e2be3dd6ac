"""Agents that go on writing through the faults, and keep their own record of what was acknowledged."""

import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from random import Random

from faults.fleet import patiently
from treemem import Memory
from treemem_schemas.ids import derive, keyed_id

WRITERS, SPACES_EACH, CLAIMANTS = 4, 16, 3
SECRET_PREFIX = "zq"
# Few enough texts that the embedder keeps up.
_THINGS = ["tea", "jazz", "olives", "chess", "rowing", "maps", "豆浆", "围棋"]
_TURNS = ["I like {}", "I don't like {} any more", "What about {}?", "我们聊聊{}吧", "Some notes on {}"]


@dataclass
class Record:
    """`acknowledged` has each space's event ids in the order of their writing, with their positions."""

    acknowledged: dict = field(default_factory=lambda: defaultdict(list))
    counters: Counter = field(default_factory=Counter)
    erased: set = field(default_factory=set)
    kept: set = field(default_factory=set)
    wins: dict = field(default_factory=lambda: defaultdict(list))
    seen_wrong: list = field(default_factory=list)
    written: list = field(default_factory=lambda: [0] * WRITERS)

    @property
    def events(self):
        return sum(self.written)


class Writers:
    """Half of them write straight to Kafka, and half through an API. `allowed` paces them."""

    def __init__(self, fleet, seed):
        self._fleet, self._seed = fleet, seed
        self.record, self.allowed = Record(), 0
        self.uses_new_events = False
        self._stop = threading.Event()
        work = [partial(self._write, number) for number in range(WRITERS)]
        work += [partial(self._claim, number) for number in range(CLAIMANTS)]
        self._threads = [threading.Thread(target=self._run, args=[one], daemon=True) for one in work]

    def start(self):
        with self.client("policy", 0) as memory:
            small = {"capacity": 150, "grace_days": 0, "compact_after_days": 0, "session_turns": 100}
            patiently(lambda: memory.set_policy(tenant_wide=True, versions_kept=20, **small))
        for thread in self._threads:
            thread.start()

    def stop(self):
        self._stop.set()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def client(self, space, number):
        kafka = self._fleet.runtime.settings.kafka if number >= WRITERS // 2 else ""
        url = self._fleet.urls[number % 2]
        return Memory(space, url, self._fleet.token, f"agent-{number}", timeout=8, kafka=kafka)

    def _run(self, work):
        try:
            work()
        except Exception as error:
            self.record.seen_wrong.append(f"a writer failed with {error!r}")

    def _write(self, number):
        random, serial = Random(f"{self._seed}-{number}"), 0
        secrets = defaultdict(list)
        with self.client("unused", number) as client:
            while not self._stop.is_set():
                if self.record.written[number] * WRITERS >= self.allowed:
                    time.sleep(0.05)
                    continue
                serial += 1
                secret = f"{SECRET_PREFIX}{random.getrandbits(48):012x}"
                memory = client.space(f"space-{number}-{random.randrange(SPACES_EACH)}")
                calls = [self._any_call(memory.name, random) for _ in range(random.choice([1, 20, 60, 100]))]
                receipt = self._send(memory, f"{serial}", [*calls, _secret_call(secret, random)])[-1]
                secrets[memory.name].append((secret, receipt.id))
                self.record.kept.add(secret)
                self.record.written[number] += len(calls) + 1
                if self.uses_new_events and random.random() < 0.2:
                    self._write_new_events(memory, serial, random)
                if random.random() < 0.1:
                    own = secrets[memory.name]
                    self._erase(memory, f"{serial}-erase", *own.pop(random.randrange(len(own))))
                if random.random() < 0.05:
                    self._erase_all(client.space(f"scratch-{number}"), serial, f"{secret}00")

    def _write_new_events(self, memory, serial, random):
        """Writes the types of event that release 0.1.0 lacks."""
        thing, note = random.choice(_THINGS), {"text": "A pinned note", "key": "note", "pinned": True}
        calls = [
            ("plan", {"task": "planned", "steps": ["Look", f"Buy {thing}"]}),
            ("mark", {"task": "planned", "step": 1, "status": "done", "result": thing}),
            ("remember", note),
            ("forget", {"id": keyed_id("profile", "note")}),
            ("restore", {"id": keyed_id("profile", "note")}),
            ("relate", {"subject": "Ana", "relation": "likes", "object": thing}),
        ]
        self._send(memory, f"{serial}-new", calls)
        if random.random() < 0.3:
            secret, name = f"{SECRET_PREFIX}{random.getrandbits(48):012x}", f"{serial}.md"
            patiently(lambda: memory.add_document(BytesIO(f"# Keys\n\nIt is {secret}.".encode()), name))
            patiently(lambda: memory.erase_document(name))
            self.record.erased.add(secret)

    def _any_call(self, space, random):
        thing, draw = random.choice(_THINGS), random.random()
        if draw < 0.15:
            # It is rejected, and all later ones with it, unless each is applied once and in order.
            self.record.counters[space] += 1
            version = self.record.counters[space] - 1
            return "remember", {"text": "the counter", "key": "counter", "version": version, "pinned": True}
        if draw < 0.55:
            return "remember", {"text": f"Now on {thing}", "key": f"slot-{random.randrange(20)}", "task": "t"}
        if draw < 0.6:
            return "stage", {"task": "t", "name": thing}
        return "observe", {"text": random.choice(_TURNS).format(thing), "session": "s", "extract": draw < 0.7}

    def _send(self, memory, name, calls):
        def attempt():
            with memory.batch():
                return [
                    getattr(memory, call)(**arguments, idempotency_key=f"{name}-{index}")
                    for index, (call, arguments) in enumerate(calls)
                ]

        receipts = patiently(attempt)
        self.record.acknowledged[memory.name] += [
            (derive("idempotent", f"{name}-{index}"), receipt.position)
            for index, receipt in enumerate(receipts)
        ]
        return receipts

    def _erase(self, memory, name, secret, node_id):
        self._send(memory, name, [("erase", {"id": node_id})])
        self.record.kept.remove(secret)
        self.record.erased.add(secret)
        if patiently(lambda: memory.get(node_id)).text:
            self.record.seen_wrong.append(f"{memory.name} still showed {node_id} after its erasure")

    def _erase_all(self, memory, serial, secret):
        patiently(lambda: memory.remember(f"The gate opens with {secret}", idempotency_key=f"{serial}"))
        patiently(lambda: memory.erase_all(idempotency_key=f"{serial}-all"))
        self.record.erased.add(secret)

    def _claim(self, number):
        """All claimants ask for the same keys, each as soon as the writers have come that far."""
        with self.client("claims", number) as memory:
            key = 0
            while not self._stop.wait(0.05):
                if key * 400 < self.allowed:
                    key += 1
                    won = patiently(partial(memory.claim, "buy", f"order-{key}", 1)).won
                    self.record.wins[f"order-{key}"] += [f"agent-{number}"] * won


def _secret_call(secret, random):
    if random.random() < 0.5:
        return "remember", {"text": f"The locker opens with {secret}"}
    return "observe", {"text": f"Remember that the {secret} locker is mine", "session": "s"}
