"""Turns the flat arguments of a write into an event, for the SDK and the API alike."""

from collections.abc import Mapping
from functools import cache
from secrets import token_hex
from typing import Any, get_args

from treemem_schemas import ids
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Data, Event, Updated
from treemem_schemas.fields import Model, Name, Tenant, Text, validated


class Write(Model):
    """What every write may say, beside its own arguments."""

    space: Name
    agent: Name | None = None
    release: Name | None = None
    idempotency_key: Text | None = None


_OF_A_WRITE = tuple(Write.model_fields)


@cache
def content_model(kind: type[Data]) -> type[Model] | None:
    field = kind.model_fields.get("content")
    return get_args(field.annotation)[0] if field else None


class _Writer(Write):
    tenant: Tenant


@cache
def _content_fields(kind: type[Data]) -> tuple[str, ...] | None:
    return tuple(model.model_fields) if (model := content_model(kind)) else None


def make_event(kind: type[Data], tenant: str, arguments: Mapping[str, Any]) -> Event:
    """An argument that is None counts as left out."""
    data = {name: value for name, value in arguments.items() if value is not None}
    by = validated(
        _Writer, {name: data.pop(name) for name in _OF_A_WRITE if name in data} | {"tenant": tenant}
    )
    if by.idempotency_key == "":
        raise InvalidInput("the idempotency_key is empty")
    if kind is Updated:
        if data.keys() <= {"id", "version"}:
            raise InvalidInput("the update changes nothing: give a text or another field")
        data["restates"] = "text" in data
    if names := _content_fields(kind):
        data["content"] = {name: data.pop(name) for name in names if name in data}
    id = ids.derive("idempotent", by.idempotency_key) if by.idempotency_key else token_hex(12)
    return Event(id, kind.TYPE, tenant, by.space, by.agent, by.release, validated(kind, data))
