import json

import pytest
from hypothesis import given, settings

from support.deployment import cloud_event
from support.sequences import sequences
from support.story import START
from treemem import InvalidInput, Position
from treemem_events.codec import DeadLetter, Record, decode, encode
from treemem_schemas import registry
from treemem_schemas.limits import Limits


def read(value, key=b"default/alice"):
    return decode(Record(Position.of(1, 0, 0), START, key, value), 1)


def written(**changes):
    return json.dumps(cloud_event("alice", content={"text": "secret"}) | changes).encode()


@settings(max_examples=30)
@given(sequences())
def test_an_event_is_read_back_as_it_was_written(sequence):
    for event in sequence:
        key, value = encode(event, Limits())

        assert read(value, key).event == event


def test_other_cloudevents_attributes_are_allowed():
    entry = read(
        written(time="2020-01-01T00:00:00Z", traceparent="00-ab", datacontenttype="application/json")
    )

    assert (entry.time, entry.event.data.content.text) == (START, "secret")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "not valid JSON"),
        (b"\xff secret", "not valid JSON"),
        (b"[" * 5000, "not valid JSON"),
        (b'"secret"', "must be a JSON object"),
        (written(specversion="0.3"), "specversion"),
        (written(type="com.example.order"), "type"),
        (written(space="bob"), "the record's key"),
        (written(data={"content": {"text": ["secret"]}}), "text"),
        (written(data={"content": {"text": "secret"}, "colour": "red"}), "colour"),
    ],
    ids=range(9),
)
def test_a_malformed_record_is_a_dead_letter_that_names_the_cause_and_quotes_no_content(value, cause):
    letter = read(value)

    assert isinstance(letter, DeadLetter)
    assert cause in letter.reason
    assert "secret" not in letter.reason


def test_an_old_version_is_upcast_on_read(monkeypatch):
    step = ("treemem.remembered.v1", lambda old: {"content": {"text": old["note"]}})
    monkeypatch.setitem(registry.UPCASTERS, "treemem.remembered.v0", step)

    event = read(written(type="treemem.remembered.v0", data={"note": "hello"})).event

    assert (event.type, event.data.content.text) == ("treemem.remembered.v1", "hello")


def test_positions_sort_as_text_in_log_order():
    ordered = [Position.parse(text) for text in ("1.3.9", "1.3.10", "1.3.100", "2.3.0")]

    assert sorted(ordered) == ordered
    assert (ordered[1].epoch, ordered[1].partition_number, ordered[1].offset) == (1, 3, 10)
    with pytest.raises(InvalidInput, match="not a position"):
        Position.parse("10")
