"""Turns the arguments of `relate` into an event, for the SDK and the API alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field

from treemem_events.codec.masking import mask, masked_kinds
from treemem_schemas.events import Event, Remembered
from treemem_schemas.fields import Name, Source, Time, validated
from treemem_schemas.limits import Limits
from treemem_schemas.triples import Triple, as_metadata
from treemem_schemas.writes import Write, make_event


class Relate(Write):
    """Stores a relation between two entities, as a memory."""

    subject: Name
    relation: Name
    object: Name
    at: Time | None = Field(default=None, description="When it became true; by default the log's time.")
    task: Name | None = None
    source: Source | None = Field(default=None, description="Who says so; by default the user.")


def relation_event(tenant: str, arguments: Mapping[str, Any], limits: Limits) -> Event:
    """Returns an event that remembers a relation as a sentence, with its three parts in the metadata."""
    request = validated(Relate, arguments)
    triple = Triple(request.subject, request.relation, request.object)
    for name, value in triple._asdict().items():
        limits.check_text("memory_bytes", f"the {name}", value)
        limits.check_name(f"the {name}", value)
    given, triple = triple, _masked(triple, limits)
    fields = {name: value for name, value in arguments.items() if name not in Triple._fields}
    content = {"text": triple.sentence(), "metadata": as_metadata([triple])}
    entities = list(dict.fromkeys([triple.subject, triple.object]))
    event = make_event(Remembered, tenant, fields | content | {"entities": entities})
    return replace(event, masked=tuple(sorted(masked_kinds(given, triple))))


def _masked(triple: Triple, limits: Limits) -> Triple:
    """Masks an object that only its relation shows to be a secret, as "password" does.

    The event's own masking would find it in the sentence, but not where it stands alone.
    """
    subject, relation = mask([triple.subject, triple.relation], limits.masks)
    (other,) = mask({relation: triple.object}, limits.masks).values()
    start = Triple(subject, relation, "").sentence()
    return Triple(subject, relation, mask(start + other, limits.masks).removeprefix(start))
