import pytest

from support.waiting import until


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("杭州", "我下周去杭州出差"),
        ("hz-20419", "订单 HZ-20419 已发货"),
        ("ＨＺ－２０４１９", "订单 HZ-20419 已发货"),
        ("running", "She runs every morning"),
        ("which pet?", "We adopted a kitten"),
    ],
)
def test_recall_finds_by_words_and_by_meaning(memory, query, first):
    with memory.batch():
        for text in (
            "我下周去杭州出差",
            "订单 HZ-20419 已发货",
            "She runs every morning",
            "We adopted a kitten",
        ):
            memory.remember(text)
        memory.remember("订单 HZ-20420 已取消")
    memory.settle()

    hit = memory.recall(query)[0]

    assert (hit.text, hit.space) == (first, memory.name)
    assert hit.score == pytest.approx(sum(hit.why.values()))


@pytest.mark.parametrize(
    "filters",
    [
        {"type": "result"},
        {"tags": ["rare"]},
        {"metadata": {"shop": {"id": 7}}},
        {"task": "buy"},
        {"since": "2025-01-01", "until": "2025-01-01T23:59:59"},
    ],
)
def test_filters_apply_before_the_limit(memory, filters):
    with memory.batch():
        for _ in range(80):
            memory.remember("invoice", tags=["common"], metadata={"shop": {"id": 8}})
        wanted = memory.remember(
            "a long note that mentions an invoice in passing",
            type="result",
            task="buy",
            tags=["common", "rare"],
            metadata={"shop": {"id": 7}, "paid": True},
            at="2025-01-02T01:00+08:00",
        )

    assert [hit.id for hit in memory.recall("invoice", limit=1, **filters)] == [wanted.id]


def test_an_expired_memory_is_not_recalled(memory):
    memory.remember("door code 1234", ttl=0.01)
    kept = memory.remember("door code 5678", ttl=3600)

    assert until(lambda: [hit.id for hit in memory.recall("door code")] == [kept.id])
