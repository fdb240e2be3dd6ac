"""An event type is declared once, and a test fails if a part of it is missing."""

import json
from unittest.mock import patch

import pytest

from support.declarations import missing_parts
from support.deployment import cloud_event
from support.guide import commented_event
from support.local import ROOT
from support.story import Story
from treemem_core.tree.erasure import scrubbed
from treemem_core.tree.importing import map_positions, positions_in
from treemem_events.codec import encode
from treemem_schemas import events
from treemem_schemas.data import AboutNode, Data, MemoryContent
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import Json, Many, Model, Text
from treemem_schemas.limits import Limits
from treemem_schemas.position import Position
from treemem_schemas.publish import publish
from treemem_schemas.registry import EVENT_TYPES, UPCASTERS, event_type, type_names
from treemem_schemas.upcast import parse_event
from treemem_schemas.writes import make_event, request_model

CARD = "4111 1111 1111 1111"


@pytest.fixture
def declare():
    """Declares an event type for the length of one test."""
    with patch.dict(EVENT_TYPES), patch.dict(UPCASTERS):
        yield lambda kind, **options: event_type("treemem.toy.v2", **{"scope": "write"} | options)(kind)


@pytest.fixture
def commented():
    with commented_event() as kind:
        yield kind


@pytest.mark.parametrize("name", EVENT_TYPES)
def test_no_part_of_a_declared_type_is_missing(name):
    assert missing_parts(EVENT_TYPES[name], ROOT / "schemas/json") == []


def test_the_released_types_keep_their_declarations():
    released = json.loads((ROOT / "tests/compat/releases/0.1.0/frozen.json").read_text())

    def names(condition):
        return {name.split(".")[1] for name in type_names(condition) if f"{name}.json" in released}

    copies = {"extracted", "tended", "undone"}
    assert names(lambda spec: not spec.masked) == copies | {"refilled"}
    assert names(lambda spec: spec.text_limit is None) == copies
    assert names(lambda spec: spec.screened) == {"remembered", "observed", "updated"}
    assert names(lambda spec: spec.scope == "erase") == {"erased", "erased_all"}
    assert names(lambda spec: not spec.importable) == {
        "exported",
        "imported",
        "skipped",
        "erased_all",
        "blanked",
    }
    # The routes of these three write their second versions.
    without_route = names(lambda spec: spec.scope == "internal") | {"forgotten", "restored", "refilled"}
    assert names(lambda spec: not spec.route) == without_route


class Nested(Model):
    inner: MemoryContent


class FreeText(AboutNode):
    notes: Many[Text]


class FreeJson(AboutNode):
    details: Json


class NoSubject(Data):
    content: MemoryContent | None


class NotBlankable(AboutNode):
    content: MemoryContent | Nested


class NestedContent(AboutNode):
    content: Nested | None


@pytest.mark.parametrize(
    ("kind", "options", "problem"),
    [
        (NoSubject, {}, "no handler"),
        (NoSubject, {}, "not published"),
        (NoSubject, {}, "no subject"),
        (NoSubject, {"screened": True}, "no `instructs`"),
        (NoSubject, {"scope": "internal", "route": "toy"}, "no token may use"),
        (FreeText, {}, "`notes` takes free text"),
        (FreeJson, {}, "`details` takes free text"),
        (NotBlankable, {}, "cannot blank it"),
        (NestedContent, {}, "masking does not enter"),
    ],
)
def test_a_missing_part_is_named(declare, tmp_path, kind, options, problem):
    assert problem in "\n".join(missing_parts(declare(kind, **options), tmp_path))


def test_a_type_cannot_be_declared_twice():
    with pytest.raises(TypeError, match="declared twice"):
        event_type(events.Rated.TYPE, scope="write")(NoSubject)


def test_a_declared_upcaster_converts_the_older_version(declare):
    declare(NoSubject, upcasters={"treemem.toy.v1": lambda old: {"content": {"text": old["note"]}}})

    event = parse_event(cloud_event("alice", "toy", note="hello"))

    assert (event.type, event.data.content.text) == ("treemem.toy.v2", "hello")


def test_positions_are_found_from_the_types_of_the_fields(declare):
    class Deep(Data):
        marks: dict[Position, list[Position | None]]
        looks_like_one: str

    arguments = {"space": "a", "marks": {"1.0.1": ["1.0.2", None]}, "looks_like_one": "1.0.3"}
    data = make_event(declare(Deep), "default", arguments).data

    moved = map_positions(data, lambda position: Position.of(2, 0, position.offset))

    assert positions_in(data) == {Position.of(1, 0, 1), Position.of(1, 0, 2)}
    assert moved.marks == {Position.of(2, 0, 1): [Position.of(2, 0, 2), None]}
    assert moved.looks_like_one == "1.0.3"


def test_the_guides_event_is_complete_once_its_schema_is_published(commented, tmp_path):
    assert missing_parts(commented, tmp_path) == ["its schema is not published; run `make schemas`"]

    publish(tmp_path, [file.name for file in (ROOT / "schemas/json").iterdir()])

    assert missing_parts(commented, tmp_path) == []
    assert [file.name for file in tmp_path.iterdir()] == ["treemem.commented.v1.json"]
    assert request_model(commented).model_fields.keys() >= {"space", "id", "seen", "comment"}


def test_the_guides_event_is_masked_and_limited(commented):
    def encoded(comment):
        event = make_event(commented, "default", {"space": "alice", "id": "x", "comment": comment})
        return encode(event, Limits()).value.decode()

    assert "paid with" in encoded(f"paid with {CARD}")
    assert CARD not in encoded(f"paid with {CARD}")
    with pytest.raises(InvalidInput, match="TREEMEM_MAX_MEMORY_BYTES"):
        encoded("x" * (Limits().memory_bytes + 1))


def test_the_guides_event_is_folded_and_erased(commented):
    story = Story()
    node_id = story.remember("Likes tea")
    story.write(commented, id=node_id, comment="said twice")
    assert story.tree.nodes[node_id].content == {"text": "Likes tea", "comment": "said twice"}

    story.write(events.Erased, id=node_id)

    assert [entry.event.data.content for entry in scrubbed(story.tree, story.entries[:2])] == [None, None]
