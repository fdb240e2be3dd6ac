"""No input gives a 500, exhausts the API's memory, or stops the fold."""

import json
import resource
from datetime import timedelta
from random import Random

import httpx
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.deployment import cloud_event, logged
from support.local import ROOT
from support.story import START
from treemem import Position
from treemem_core.projections.replay import refold
from treemem_core.projections.verify import verify
from treemem_events.codec import DeadLetter, Message, Record, decode

MIB = 2**20
RECORDED = [
    json.loads(line)["event"] for line in (ROOT / "tests/unit/formats/log_v1.jsonl").read_text().splitlines()
]
AWKWARD = [
    *(None, True, -1, 0, 2**31, 2**63, 2**64, -(2**63) - 1, 1e308, 5e-324, [], {}, [[]], [None], {"": {}}),
    *("", " ", "\0", "\ud83d", "/", "a//b", "tasks", "tasks/a/b/c", "%2F", "x" * 512, "😀" * 512, "0" * 24),
    *("0001-01-01T00:00:00+23:59", "0001-01-01", "9999-12-31T23:59:59Z", "0.0.0", "999.9999.9999999999999"),
]


def flood(piece, size=15 * MIB):
    return (piece * (size // len(piece))).rstrip(b",")


def remember(**raw):
    fields = {"space": b'"a"', "text": b'"x"'} | raw
    return b"{%s}" % b",".join(b'"%s":%s' % (name.encode(), value) for name, value in fields.items())


def past_each_limit():
    yield "remember", (b" " * MIB for _ in range(64)), "REQUEST_BYTES"
    yield "observe", remember(text=b'"%s"' % flood(rb"\u0000", 6 * MIB)), "EVENT_BYTES"
    yield "observe", remember(text=b'"%s"' % flood(b"4111 ")), "OBSERVATION_BYTES"
    yield "remember", remember(text=b'"%s"' % flood(rb"[,\":")), "MEMORY_BYTES"
    yield "recall", b'{"space":"a","query":"%s"}' % flood(b"a "), "QUERY_BYTES"
    yield "remember", remember(metadata=b'{"a":"%s"}' % flood(b"a")), "METADATA_BYTES"
    yield "remember", remember(metadata=b'{"a":' * 40 + b"1" + b"}" * 40), "METADATA_DEPTH"
    yield "remember", remember(metadata=b"[" * 400_000), "nested too deep"
    yield "remember", remember(metadata=b'{"a":%s}' % flood(b"9")), ""
    yield "remember", remember(key=b'"%s"' % flood(b"k")), "512 characters"
    yield "remember", remember(key=b'"%s"' % (b"k" * 300)), "NAME_CHARS"
    yield "remember", remember(path=b'"%s"' % flood(b"a/")), "at most 100 parts"
    yield "remember", remember(path=b'"%s"' % (b"a/" * 40)), "PATH_DEPTH"
    yield "remember", remember(tags=b"[%s]" % flood(b'"a",', MIB)), "TAGS"
    yield "remember", remember(tags=b"[%s]" % flood(b"0,", 900_000)), "tags.0"
    yield "remember", remember(**{f"k{number}": b"0" for number in range(240_000)}), "k0"
    for piece in (b"{},", b"[", b'"",'):
        yield "append", b"[%s]" % flood(piece), "REQUEST_VALUES"
    yield "append", b"[%s]" % flood(b"{},", 60_000), "REQUEST_EVENTS"
    yield (
        "observe_messages",
        b'{"space":"a","messages":[%s]}' % flood(b'{"role":"user"},', MIB),
        "REQUEST_EVENTS",
    )


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="a memory cap needs Linux")
def test_every_limit_refuses_under_a_memory_cap(deployment):
    api = deployment.spawn("api", "--port", "0")
    headers = {"Authorization": f"Bearer {deployment.token}"}
    with httpx.Client(base_url=logged(api, "api ready")["url"], headers=headers, timeout=120) as http:
        http.post("/v1/recall", json={"space": "a", "query": "分词"}).raise_for_status()
        http.post("/v1/remember", content=remember()).raise_for_status()
        cap = psutil.Process(api.pid).memory_info().data + 512 * MIB
        resource.prlimit(api.pid, resource.RLIMIT_DATA, (cap, cap))

        for route, body, cause in past_each_limit():
            answer = http.post(f"/v1/{route}", content=body)
            assert answer.status_code in (413, 422) and cause in answer.json()["message"], (
                cause,
                answer.text,
            )

        assert http.post("/v1/remember", content=remember()).json()["position"] == "001.0000.0000000000001"


def places(value, path=()):
    yield path
    for key, inner in (
        value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else [])
    ):
        yield from places(inner, (*path, key))


def changed(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = changed(value[path[0]], path[1:], new)
    return copy


def at(value, path):
    return at(value[path[0]], path[1:]) if path else value


def mangled_log(random, space):
    """The recorded log, in which some values are awkward or another event's, and some bytes are wrong."""
    for event in RECORDED:
        event = event | {"space": space}
        if random.random() < 0.3:
            path, donor = random.choice([*places(event)][9:] or [("id",)]), random.choice(RECORDED)
            alike = [at(donor, other) for other in places(donor) if other[-1:] == path[-1:]]
            event = changed(event, path, random.choice(random.choice([AWKWARD, alike or AWKWARD])))
        value = bytearray(json.dumps(event).encode())
        if random.random() < 0.05:
            start = random.randrange(len(value))
            value[start : start + random.choice([1, 1, 50])] = random.randbytes(random.randrange(3))
        yield bytes(value)


def decoded(value, offset=0):
    return decode(
        Record(Position.of(1, 0, offset), START + timedelta(seconds=offset), b"default/alice", value), 1
    )


@given(st.binary() | st.builds(json.dumps, st.recursive(st.sampled_from(AWKWARD), st.lists)).map(str.encode))
def test_any_bytes_that_are_no_event_decode_to_a_dead_letter(value):
    assert isinstance(decoded(value), DeadLetter)


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_a_mangled_event_is_a_dead_letter_or_is_folded(random):
    items = [decoded(value, offset) for offset, value in enumerate(mangled_log(random, "alice"))]
    entries = [item for item in items if not isinstance(item, DeadLetter) and item.event.data]

    tree = refold("default", "alice", entries)

    assert (tree.space.parked_reason, len(tree.journal)) == (None, len(entries))


def test_mangled_events_stop_neither_the_fold_nor_extraction_nor_reads(deployment):
    spaces = [f"space-{seed}" for seed in range(40)]
    for seed, space in enumerate(spaces):
        key = f"default/{space}".encode()
        deployment.runtime.writer.append([Message(key, value) for value in mangled_log(Random(seed), space)])
    deployment.produce(cloud_event("alice", content={"text": "after it all"}))
    deployment.upkeep()

    problems = {verdict.space: verdict.problem for verdict in verify(deployment.runtime) if verdict.problem}
    assert all("does not know events of type" in problem for problem in problems.values())
    assert deployment.sql("SELECT cause FROM extract_holds") == []
    client = deployment.memory()
    for memory in (client.space(space) for space in spaces if space not in problems):
        assert memory.nodes(None) and memory.context("budget", touch=False).tokens <= 1500
        assert all(memory.resume(task.name, touch=False).text for task in memory.tasks())
    assert [node.text for node in client.nodes()] == ["after it all"]
