import json

import pytest
from hypothesis import given, settings
from jsonschema import Draft202012Validator

from support.deployment import cloud_event
from support.local import ROOT
from support.sequences import sequences
from treemem_events.codec import encode
from treemem_schemas.limits import Limits
from treemem_schemas.publish import schema_files

PUBLISHED = {file.name: file.read_bytes() for file in (ROOT / "schemas/json").iterdir()}
VALIDATORS = {name[:-5]: Draft202012Validator(json.loads(text)) for name, text in PUBLISHED.items()}


def test_the_published_schemas_are_those_of_the_event_types():
    assert schema_files() == PUBLISHED, "run `make schemas`"


@settings(max_examples=15)
@given(sequences())
def test_what_treemem_writes_meets_the_published_schema(sequence):
    for event in sequence:
        written = json.loads(encode(event, Limits()).value)

        assert list(VALIDATORS[event.type].iter_errors(written)) == []


@pytest.mark.parametrize(
    ("data", "valid"),
    [
        ({"content": {"text": "hello"}}, True),
        ({"text": "hello"}, False),
        ({"content": {"text": 7}}, False),
        ({"content": {"text": "hello"}, "type": "rumour"}, False),
        ({"content": {"text": "hello"}, "importance": 2}, False),
        ({"content": {"text": "hello"}, "ttl": -1}, False),
    ],
)
def test_the_published_schema_tells_a_producer_what_is_wrong(data, valid):
    event = cloud_event("alice") | {"data": data}

    assert VALIDATORS["treemem.remembered.v1"].is_valid(event) is valid
