from functools import reduce

import pytest

from treemem import InvalidInput

KIB, MIB = 2**10, 2**20


def nested(depth):
    return reduce(lambda inner, _: {"in": inner}, range(depth), 1)


@pytest.mark.parametrize(
    ("variable", "limit", "call"),
    [
        ("MEMORY_BYTES", 16 * KIB, lambda memory, n: memory.remember("x" * n)),
        ("MEMORY_BYTES", 16 * KIB // 3, lambda memory, n: memory.remember("字" * n)),
        ("OBSERVATION_BYTES", 2 * MIB, lambda memory, n: memory.observe("x" * n)),
        ("QUERY_BYTES", 16 * KIB, lambda memory, n: memory.recall("x" * n)),
        ("METADATA_BYTES", 256 * KIB, lambda memory, n: memory.remember("x", metadata={"k": "x" * (n - 8)})),
        ("METADATA_DEPTH", 32, lambda memory, n: memory.remember("x", metadata=nested(n))),
        ("NAME_CHARS", 256, lambda memory, n: memory.remember("x", task="😀" * n, key="😀" * n)),
        ("NAME_CHARS", 256, lambda memory, n: memory.remember("x", tags=["字" * n])),
        ("NAME_CHARS", 256, lambda memory, n: memory.space("字" * n).remember("x")),
        ("PATH_DEPTH", 32, lambda memory, n: memory.remember("x", path="/".join(["字" * 256] * n))),
        ("TAGS", 64, lambda memory, n: memory.remember("x", tags=[str(tag) for tag in range(n)])),
    ],
)
def test_input_at_a_limit_is_taken_and_past_it_is_refused_with_the_limit_named(
    connect, route, variable, limit, call
):
    memory = connect(**route)

    result = call(memory, limit)

    assert result == [] or result.wait() == "applied"
    with pytest.raises(InvalidInput, match=f"TREEMEM_MAX_{variable}"):
        call(memory, limit + 1)


def test_an_event_that_escaping_makes_too_large_is_refused(memory):
    with pytest.raises(InvalidInput, match="TREEMEM_MAX_EVENT_BYTES"):
        memory.observe("\0" * MIB)


def test_a_batch_larger_than_one_request_goes_through(memory):
    with memory.batch():
        for _ in range(9):
            memory.observe("." * 2 * MIB)

    assert [len(node.text) for node in memory.nodes()] == [2 * MIB] * 9


def test_a_limit_is_a_setting(connect, monkeypatch):
    monkeypatch.setenv("TREEMEM_MAX_TAGS", "1")
    with pytest.raises(InvalidInput, match="is 2, over the limit of 1"):
        connect().remember("x", tags=["a", "b"])

    monkeypatch.setenv("TREEMEM_MAX_TAGS", "many")
    with pytest.raises(InvalidInput, match="TREEMEM_MAX_TAGS must be a whole number"):
        connect()
