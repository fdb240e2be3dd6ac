"""Turns the flat arguments of a write into an event, for the SDK and the API alike."""

from collections.abc import Mapping
from functools import cache
from secrets import token_hex
from typing import Any, get_args

from treemem_schemas import ids
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Data, Event, Updated
from treemem_schemas.fields import Model, Name, Text, validated
from treemem_schemas.upcast import parse_event


class Write(Model):
    """What every write may say, beside its own arguments."""

    space: Name
    agent: Name | None = None
    release: Name | None = None
    idempotency_key: Text | None = None


@cache
def content_model(kind: type[Data]) -> type[Model] | None:
    field = kind.model_fields.get("content")
    return get_args(field.annotation)[0] if field else None


def make_event(kind: type[Data], tenant: str, arguments: Mapping[str, Any]) -> Event:
    """An argument that is None counts as left out."""
    data = {name: value for name, value in arguments.items() if value is not None}
    write = validated(Write, {name: data.pop(name) for name in Write.model_fields if name in data})
    if write.idempotency_key == "":
        raise InvalidInput("the idempotency_key is empty")
    if kind is Updated:
        if data.keys() <= {"id", "version"}:
            raise InvalidInput("the update changes nothing: give a text or another field")
        data["restates"] = "text" in data
    if model := content_model(kind):
        data["content"] = {name: data.pop(name) for name in model.model_fields if name in data}
    return parse_event(
        {
            "specversion": "1.0",
            "id": ids.derive("idempotent", write.idempotency_key) if write.idempotency_key else token_hex(12),
            "source": "treemem",
            "type": kind.TYPE,
            "tenant": tenant,
            "space": write.space,
            "agent": write.agent,
            "release": write.release,
            "data": data,
        }
    )
