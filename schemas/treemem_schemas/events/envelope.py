"""Defines what surrounds an event's data: its envelope on the wire, and its place in the log."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from treemem_schemas import ids
from treemem_schemas.data import Data
from treemem_schemas.fields import Model, Name, Tenant
from treemem_schemas.position import Position

# The type of an encrypted event. Once its key has opened it, it is the event inside.
SEALED_TYPE = "treemem.sealed.v1"
# Minutes east of UTC.
UtcOffset = Annotated[int, Field(gt=-24 * 60, lt=24 * 60)]


class Envelope(Model):
    """Describes a CloudEvents 1.0 event. Other attributes, such as `time` or `traceparent`, are ignored."""

    model_config = ConfigDict(extra="ignore")

    specversion: Literal["1.0"]
    id: Name = Field(description="Unique in its space. A later event with the same id is a duplicate.")
    source: Name
    type: str = Field(pattern=r"^treemem\.[a-z_.]{1,64}\.v[0-9]{1,6}$")
    tenant: Tenant
    space: Name
    agent: Name | None = None
    release: Name | None = None
    authid: Name | None = Field(default=None, description="The id of the writer's token. The API sets it.")
    data: Any = None


class ExtendedEnvelope(Envelope):
    """Adds the optional attributes that the published schemas allow but do not list."""

    utcoffset: UtcOffset | None = Field(default=None, description="The zone of the data's `at`.")


@dataclass(slots=True)
class Event:
    """Holds a validated event. `data` is None when this release does not know its type or version."""

    id: str
    type: str
    tenant: str
    space: str
    agent: str | None
    release: str | None
    data: Data | None
    authid: str | None = None
    # The zone in which the writer gave the data's `at`, in minutes east of UTC, if it gave one.
    utc_offset: int | None = None
    # The kinds of secret that this process has masked in the content. The log does not store them.
    masked: tuple[str, ...] = field(default=(), compare=False)
    # The W3C trace context of the write, if it was traced.
    traceparent: str | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        """Returns the key of the event's record in the log, which decides its partition."""
        return ids.stream_key(self.tenant, self.space)

    @property
    def subject(self) -> str | None:
        """Returns the id of the node or claim that the event is about, if there is one."""
        return self.data.subject(self.id) if self.data else None

    @property
    def erases(self) -> bool:
        """Returns whether the event erases content, and so needs the `erase` scope."""
        return self.data is not None and self.data.SPEC.scope == "erase"


@dataclass(slots=True)
class Entry:
    """Holds an event with its position in the log, and the time at which the broker appended it."""

    position: Position
    time: datetime
    event: Event
