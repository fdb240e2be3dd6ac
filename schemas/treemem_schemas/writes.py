"""Turns the flat arguments of a write into an event, for the SDK and the API alike."""

from collections.abc import Mapping
from functools import cache, lru_cache
from secrets import token_hex
from types import NoneType
from typing import Any, cast, get_args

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


def _check_writer(tenant: str, *given: Any) -> None:
    named = {name: value for name, value in zip(_OF_A_WRITE, given, strict=True) if value is not None}
    if validated(_Writer, named | {"tenant": tenant}).idempotency_key == "":
        raise InvalidInput("the idempotency_key is empty")


_check_usual_writer = lru_cache(maxsize=4096)(_check_writer)


@cache
def _content_fields(kind: type[Data]) -> tuple[str, ...] | None:
    return tuple(model.model_fields) if (model := content_model(kind)) else None


def make_event(kind: type[Data], tenant: str, arguments: Mapping[str, Any]) -> Event:
    """An argument that is None counts as left out."""
    data = {name: value for name, value in arguments.items() if value is not None}
    space, agent, release, key = [data.pop(name, None) for name in _OF_A_WRITE]
    plain = key is None and {type(tenant), type(space), type(agent), type(release)} <= {str, NoneType}
    (_check_usual_writer if plain else _check_writer)(tenant, space, agent, release, key)
    if kind is Updated:
        if data.keys() <= {"id", "version"}:
            raise InvalidInput("the update changes nothing: give a text or another field")
        data["restates"] = "text" in data
    if names := _content_fields(kind):
        data["content"] = {name: data.pop(name) for name in names if name in data}
    id = ids.derive("idempotent", key) if key else token_hex(12)
    return Event(id, kind.TYPE, tenant, cast(str, space), agent, release, validated(kind, data))
