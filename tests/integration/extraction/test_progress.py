import httpx
import pytest

from support.chats import drawn, result, step, texts, user
from treemem import InvalidInput

PAGE = """<!DOCTYPE html><html><head><title>Fares</title><style>.zebra { color: red }</style></head><body>
<script>var walrus = 1</script><h1>Baggage</h1><p>Economy allows <b>23</b>&nbsp;kg.</p>
<table><tr><td>Lite</td><td>20 kg</td></tr></table><img alt="A suitcase" src="a.png"></body></html>"""


@pytest.fixture
def resumed(deployment, memory):
    """Sends messages, each in an extraction of its own if `apart`, and returns the lines of `resume`."""

    def resumed(*messages, budget=1500, apart=False):
        for batch in [[message] for message in messages] if apart else [messages]:
            memory.observe_messages(batch, "chat", "trip")
            deployment.extract()
        recovery = memory.resume("trip", budget)
        assert recovery.tokens <= budget
        assert all(recovery.checks.values())
        return [line.strip(" -") for line in recovery.text.splitlines()]

    return resumed


def test_turns_that_the_summary_lacks_are_shown_beside_it(deployment, memory, resumed):
    resumed(user("Pay for my order"), *step("lookup", order="HZ-1"))
    memory.observe_messages(step("pay", "receipt R-77"), "chat", "trip")
    deployment.fold()

    text = memory.resume("trip").text
    assert "Done: lookup(HZ-1)" in text
    assert "assistant: pay({})\n- tool: receipt R-77" in text


def test_a_summary_cites_its_turns_and_drops_what_is_forgotten(deployment, memory, resumed):
    secret, *others = memory.observe_messages([user("My code: ZX91"), *step("pay")], "chat", "trip")
    resumed()
    (summary,) = memory.nodes(type="summary")
    assert (summary.layer, set(summary.sources)) == ("plan", {secret.id, *(turn.id for turn in others)})
    assert summary.id in memory.get(secret.id).derived

    memory.forget(secret.id)
    assert "ZX91" not in "".join(resumed())
    for turn in others:
        memory.forget(turn.id)
    assert resumed() == ["# Task: trip"]


def test_a_page_is_stored_whole_and_searched_and_quoted_by_its_text(deployment, memory):
    turn = memory.observe(PAGE, role="tool", task="trip")
    deployment.extract()

    (hit,) = memory.recall("suitcase")
    assert hit.text == memory.get(turn.id).text == PAGE
    assert hit.passage == "Fares\nBaggage\nEconomy allows 23 kg.\nLite 20 kg\nA suitcase"
    assert memory.recall("zebra walrus") == []
    assert "<" not in memory.context("baggage").text + memory.resume("trip").text


def test_a_screenshot_is_kept_by_reference(deployment, memory):
    inline = "data:image/png;base64," + "QUJD" * 2_000_000
    parts = [{"type": "text", "text": "The cart"}]
    parts += [
        {"type": "image_url", "image_url": {"url": url}} for url in (inline, "https://shots.example/1.png")
    ]
    (receipt,) = memory.observe_messages([result("c", "") | {"content": parts}])
    deployment.fold()

    node = memory.get(receipt.id)
    by_hash, by_address = node.metadata["attachments"]
    assert (by_hash[:17], len(by_hash), by_address) == (
        "image/png;sha256:",
        81,
        "https://shots.example/1.png",
    )
    assert node.text == f"The cart\n[{by_hash}]\n[{by_address}]"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"content": "hi"}, "message 1: it has no role"),
        ({"role": "robot", "content": "hi"}, "message 1: role"),
        ("hi", "message 1: expected an object, not str"),
        ({"role": "assistant", "tool_calls": [{"id": "c"}]}, "message 1: a tool call has no name"),
        ({"role": "user", "content": "\ud83d"}, "message 1: .*surrogate"),
        (user("x" * 3_000_000), "over the limit"),
    ],
)
def test_one_bad_message_keeps_them_all_out_of_the_log(deployment, memory, bad, cause):
    with pytest.raises(InvalidInput, match=cause):
        memory.observe_messages([user("fine"), bad])

    assert deployment.runtime.reader.end_offset(0) == 0


def test_messages_sent_twice_under_one_key_over_http_are_stored_once(deployment, memory):
    body = {
        "space": "alice",
        "session": "s",
        "idempotency_key": "k",
        "messages": [user("hi"), *step("think", "")],
    }
    headers = {"Authorization": f"Bearer {deployment.tokens.issue('default')}"}
    answer = httpx.post(f"{deployment.url}/v1/observe_messages", json=body, headers=headers).json()
    receipts = memory.observe_messages(body["messages"], "s", idempotency_key="k")
    deployment.extract()

    assert [item["id"] for item in answer["items"]] == [receipt.id for receipt in receipts]
    assert texts(memory.messages("s")) == ["hi", "think({})", "(empty)"]
    assert drawn(memory) == []
