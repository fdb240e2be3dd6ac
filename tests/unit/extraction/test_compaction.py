"""The summaries and the merges that upkeep makes."""

import pytest

from support.chats import texts


def test_like_siblings_merge(memory):
    for text in ("Room 12 is booked.", "room 12 is booked", "Room 21 is booked", "Room -12 is booked"):
        memory.remember(text)

    memory.upkeep()

    assert [(node.text, node.confirmations) for node in memory.nodes()] == [
        ("Room 12 is booked.", 1),
        ("Room 21 is booked", 0),
        ("Room -12 is booked", 0),
    ]


def test_a_long_session_s_old_turns_become_a_summary_with_every_identifier(memory):
    said = [
        f"我每天早上喝豆浆，订单号是HZ-{20400 + n}。今天天气不错，出门走了走，顺便买了点东西。"
        for n in range(52)
    ]
    turns = [memory.observe(text, "chat") for text in said]

    memory.upkeep(session_turns=2, compact_after_days=0)

    (summary,) = memory.nodes(type="summary")
    assert summary.sources == [turn.id for turn in turns[:50]]
    assert all(f"HZ-{20400 + n}" in summary.text for n in range(50))
    assert "豆浆" in summary.text
    assert len(summary.text) < len("".join(said))
    assert texts(memory.messages("chat")) == said[50:]


@pytest.mark.parametrize(
    ("answer", "summary"),
    [
        ("Ana has a locker.", "Ana has a locker.\nAlso: ZX91"),
        ("Locker ZX19.", "Locker ZX91 is hers\nA green bike"),
    ],
)
def test_an_llm_s_summary_is_completed_or_refused(memory, answer, summary):
    for text in ("Locker ZX91 is hers", "A green bike"):
        memory.remember(text, path="a/b/c/d/e/f/g/h")

    memory.upkeep(lambda transcript: answer)

    assert [(node.path, node.text) for node in memory.nodes()] == [("a/b/c/d/e/f", summary)]
