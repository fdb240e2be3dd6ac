import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest

from support.local import run
from treemem import Conflict, InvalidInput, NotFound, Unavailable
from treemem_events.kafka.writer import KafkaWriter


def test_a_memory_comes_back_with_all_that_was_given(connect, route):
    memory = connect(agent="ana", release="1.2", **route)
    fields = {
        "type": "preference",
        "key": "tea",
        "tags": ["drink"],
        "metadata": {"cups": 2},
        "importance": 0.9,
    }
    fields |= {"confidence": 0.7, "source": "agent", "pinned": True, "at": datetime(2020, 1, 2, tzinfo=UTC)}

    receipt = memory.remember("我喜欢喝茶", path="profile/food", **fields)

    node = memory.get(key="tea", path="profile/food")
    assert {name: getattr(node, name) for name in fields} == fields
    assert (node.id, node.position, node.text, node.agent) == (
        receipt.id,
        receipt.position,
        "我喜欢喝茶",
        "ana",
    )
    assert [(event.release, event.outcome) for event in memory.events()] == [("1.2", "applied")]


def test_a_node_is_updated_forgotten_and_restored_with_its_history_kept(connect, route):
    memory = connect(**route)
    node_id = memory.remember("tea").id
    memory.update(node_id, "coffee")
    memory.forget(node_id)
    assert (memory.nodes(), memory.recall("coffee")) == ([], [])

    memory.restore(node_id)

    assert [(node.text, node.status) for node in memory.history(node_id)] == [
        ("tea", "superseded"),
        ("coffee", "superseded"),
        ("coffee", "discarded"),
        ("coffee", "active"),
    ]


def test_a_receipt_says_how_its_event_ended(memory):
    first, again = (memory.remember(text, idempotency_key="once") for text in ("first", "second"))

    assert (first.wait(), again.wait(), again.id) == ("applied", "duplicate", first.id)
    with pytest.raises(NotFound, match="no node with that id"):
        memory.forget("nothing").wait()


def test_of_two_agents_that_update_from_one_version_one_wins(connect, route):
    node_id = connect().remember("5000").id

    def update(agent):
        try:
            return connect(agent=agent, **route).update(node_id, agent, version=1).wait()
        except Conflict as conflict:
            return str(conflict)

    with ThreadPoolExecutor() as pool:
        endings = dict(zip(pool.map(update, ["ana", "ben"]), ["ana", "ben"], strict=True))

    assert endings.keys() == {"applied", "the write expected version 1, but the node is at version 2"}
    assert connect().get(node_id).text == endings["applied"]


def test_spaces_with_like_names_each_see_only_their_own(memory):
    names = [f"{memory.name}{name}" for name in ("a_b", "a-b", "a_b2", "a%", "A_B", "a/b", "张三", "a_b ")]
    for name in names:
        memory.space(name).remember(f"note of {name}", key="note")

    for name in names:
        space = memory.space(name)
        assert [node.text for node in [*space.nodes(), *space.recall("note")]] == [f"note of {name}"] * 2
    assert [name for name in memory.spaces() if name.startswith(memory.name)] == sorted(names)


@pytest.mark.parametrize(
    "text", ["a\0b", "<|endoftext|>", "'; drop table nodes; --", "\\u0000", "😀\r\n\ufeff"]
)
def test_odd_text_is_stored_faithfully_and_found(connect, route, text):
    memory = connect(**route)
    metadata = {text: [text, 2**64 - 1, -(2**63), 1e308, -0.0, 1.0]}

    memory.remember(f"odd {text}", tags=[text], metadata=metadata)

    (hit,) = memory.recall(f"odd {text}", tags=[text], metadata=metadata)
    assert (hit.text, hit.tags, repr(hit.metadata)) == (f"odd {text}", [text], repr(metadata))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": "half \ud83d"}, "text: holds a lone surrogate"),
        ({"metadata": {"n": float("nan")}}, "metadata: holds NaN"),
        ({"metadata": {"n": [2**64]}}, "metadata: holds an integer beyond 64 bits"),
        ({"metadata": {1: "one"}}, "metadata: has a key that is not a string"),
        ({"metadata": {"when": datetime.now(UTC)}}, "metadata: holds a datetime"),
        ({"text": " \n"}, "the text is empty"),
        ({"text": b"bytes"}, "text: .* valid string"),
        ({"tags": "one"}, "tags: .* valid list"),
        ({"type": "rumour"}, "type: .*'constraint'"),
        ({"task": "a\0"}, "task: a name cannot hold control characters"),
        ({"path": "a//b"}, "path: each part"),
        ({"at": "yesterday"}, "at: expected a datetime"),
        ({"at": "9999-12-31T23:59:59-12:00"}, "at: in UTC, this time lies outside the years"),
        ({"ttl": 0}, "ttl: .* greater than 0"),
    ],
)
def test_bad_input_is_refused_before_the_log_with_its_cause(memory, arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        memory.remember(**{"text": "note"} | arguments)

    assert memory.events(after="latest") == []


def test_three_writes_in_a_batch_are_in_the_log_after_a_normal_exit(stack, memory, route):
    program = f"""
from treemem import Memory
memory = Memory({memory.name!r}, **{route!r})
with memory.batch():
    for text in "abc":
        memory.remember(text)
"""
    done = run([sys.executable, "-c", program], stack.env)

    assert [node.text for node in memory.nodes(after="latest")] == ["a", "b", "c"]
    assert done.stderr == ""


def test_a_long_batch_keeps_its_order_and_reads_page_through_it(connect, route):
    memory = connect(**route)
    with memory.batch():
        receipts = [memory.remember("same text", metadata={"n": n}) for n in range(1100)]

    assert [node.metadata["n"] for node in memory.nodes()] == list(range(1100))
    assert [event.position for event in memory.events()] == [receipt.position for receipt in receipts]


@pytest.mark.kafka
def test_a_chunk_that_fails_under_way_is_sent_again_before_the_next(stack, connect, monkeypatch):
    monkeypatch.setattr("treemem._outbox.MAX_CHUNK_EVENTS", 3)
    memory, send, sent = connect(kafka=stack.env["TREEMEM_KAFKA"]), KafkaWriter.send, []

    def failing_once(writer, messages):
        sent.append(len(messages))
        if len(sent) != 3:
            return send(writer, messages)
        lost = Future()
        lost.set_exception(Unavailable("lost"))
        return lost

    monkeypatch.setattr(KafkaWriter, "send", failing_once)
    with memory.batch():
        receipts = [memory.remember(f"note {number}") for number in range(13)]

    assert sent == [3, 3, 3, 3, 3, 1]
    assert [event.position for event in memory.events()] == [receipt.position for receipt in receipts]


@pytest.mark.parametrize("batched", [False, True])
def test_a_write_larger_than_a_chunk_is_sent_on_a_connection_that_is_in_use(connect, route, batched):
    memory = connect(**route)
    memory.remember("first")

    with memory.batch() if batched else nullcontext():
        large = memory.observe("word " * 120_000, extract=False)

    assert large.wait(timedelta(seconds=60)) == "applied"


@pytest.mark.kafka
def test_a_chunk_that_was_under_way_at_a_fork_is_sent_again(stack, connect, monkeypatch):
    monkeypatch.setattr("treemem._outbox.MAX_CHUNK_EVENTS", 3)
    memory = connect(kafka=stack.env["TREEMEM_KAFKA"])
    memory.remember("first")

    with memory.batch():
        with monkeypatch.context() as patch:
            patch.setattr(KafkaWriter, "send", lambda *_: Future())  # a child never hears the answer
            receipts = [memory.remember(f"note {number}") for number in range(4)]
        memory._inner._space.transport._pid = 0

    assert [receipt.wait() for receipt in receipts] == ["applied"] * 4


def test_an_error_in_a_batch_does_not_lose_the_writes_before_it(memory):
    with pytest.raises(InvalidInput), memory.batch():
        memory.remember("kept")
        memory.remember("")

    assert [node.text for node in memory.nodes()] == ["kept"]


def test_a_read_in_a_batch_sees_the_batch_so_far(memory):
    with memory.batch():
        node_id = memory.remember("early").id

        assert memory.get(node_id).text == "early"


def test_a_batch_holds_back_only_its_own_thread(connect, memory):
    with memory.batch(), ThreadPoolExecutor() as pool:
        memory.remember("gathered")
        pool.submit(memory.remember, "sent at once").result()

        assert [node.text for node in connect().nodes(after="latest")] == ["sent at once"]
