import json

import pytest
from hypothesis import given, settings
from jsonschema import Draft202012Validator

from support.declarations import structure
from support.deployment import cloud_event
from support.local import ROOT
from support.sequences import sequences
from treemem_events.codec import encode
from treemem_schemas.limits import Limits
from treemem_schemas.publish import json_schema, publish
from treemem_schemas.registry import EVENT_TYPES, UPCASTERS

PUBLISHED = {file.name: file.read_bytes() for file in (ROOT / "schemas/json").iterdir()}
VALIDATORS = {name[:-5]: Draft202012Validator(json.loads(text)) for name, text in PUBLISHED.items()}


def test_the_published_schemas_are_those_of_the_event_types():
    published = {name[:-5]: structure(json.loads(text)) for name, text in PUBLISHED.items()}
    current = {name: schema for name, schema in published.items() if name not in UPCASTERS}

    assert {name: structure(json_schema(kind)) for name, kind in EVENT_TYPES.items()} == current, (
        "run `make schemas`; a released type cannot change, and needs a new version"
    )


def test_comparing_structure_ignores_prose_but_not_a_field_called_description():
    def schema(field_type, prose):
        return {"description": prose, "title": prose, "properties": {"description": {"type": field_type}}}

    assert structure(schema("string", "old")) == structure(schema("string", "new"))
    assert structure(schema("string", "old")) != structure(schema("integer", "old"))


def test_publishing_writes_only_the_files_that_are_not_released(tmp_path):
    publish(tmp_path, PUBLISHED.keys() - {"treemem.rated.v1.json"})

    assert [file.name for file in tmp_path.iterdir()] == ["treemem.rated.v1.json"]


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
