"""Turns the flat arguments of a write into an event, for the SDK and the API alike.

A caller passes `text` and `key` side by side ("flat"), whereas the event nests `text` under `content`.
`kind` is the class of an event type, such as `Remembered`.
"""

from collections.abc import Mapping
from secrets import token_hex
from typing import Annotated, Any

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, create_model

from treemem_schemas import ids
from treemem_schemas.data import NOT_AN_ARGUMENT
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Data, Event
from treemem_schemas.fields import Many, Model, Name, Tenant, Text, validated
from treemem_schemas.utc_offsets import utc_offset_of


class Write(Model):
    """Holds the arguments that every write takes, beside those of its event type."""

    space: Name
    agent: Name | None = None
    release: Name | None = None
    idempotency_key: Text | None = None


class _TenantWrite(Write):
    """Validates the tenant together with the common arguments."""

    tenant: Tenant


_WRITE_FIELDS = tuple(Write.model_fields)


def request_model(kind: type[Data]) -> type[Write]:
    """Builds the request body of an event type's route: its fields, with its content's fields beside them."""
    content = kind.content_model()
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        for name, field in (kind.model_fields | (content.model_fields if content else {})).items()
        if name != "content" and NOT_AN_ARGUMENT not in field.metadata
    }
    if "at" in fields:
        annotation, field = fields["at"]
        fields["at"] = (Annotated[annotation, WrapValidator(_as_given)], field)
    if "sources" in fields:  # the route also takes citations, which it expands
        fields["sources"] = (Many[Text], Field(default_factory=list))
    title = (kind.SPEC.route or kind.__name__).title().replace("_", "")
    return create_model(title, __base__=Write, __doc__=kind.__doc__, **fields)


def _as_given(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Checks a time but leaves it as it was written, so that `make_event` sees its zone."""
    validate(value)
    return value


def make_event(kind: type[Data], tenant: str, arguments: Mapping[str, Any]) -> Event:
    """Builds an event from flat arguments, or raises `InvalidInput`. An argument of None counts as left out.

    The event's id comes from the idempotency key, so that a retry is a duplicate. Without one it is random.
    """
    fields = {name: value for name, value in arguments.items() if value is not None}
    common = {name: fields.pop(name) for name in _WRITE_FIELDS if name in fields}
    write = validated(_TenantWrite, common | {"tenant": tenant})
    if write.idempotency_key == "":
        raise InvalidInput("the idempotency_key is empty")
    fields = kind.complete_arguments(fields)
    if content := kind.content_model():
        fields["content"] = {name: fields.pop(name) for name in content.model_fields if name in fields}
    event_id = ids.derive("idempotent", write.idempotency_key) if write.idempotency_key else token_hex(12)
    event = Event(
        event_id, kind.TYPE, tenant, write.space, write.agent, write.release, validated(kind, fields)
    )
    event.utc_offset = utc_offset_of(fields.get("at"))
    return event
