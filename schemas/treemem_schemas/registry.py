"""Keeps the declaration of every event type.

A type is declared once, by putting `@event_type(...)` on its class in `treemem_schemas.events`. Its route,
masking, limits, import, audit trail and JSON Schema are all worked out from that declaration. Importing
`treemem_schemas.events` fills the registry. docs/contributing.md has a worked example.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from treemem_schemas.data import Data

D = TypeVar("D", bound="Data")
Upcaster = Callable[[Any], Any]

EVENT_TYPES: dict[str, type["Data"]] = {}
"""The class of each event type, by the type's name."""

UPCASTERS: dict[str, tuple[str, Upcaster]] = {}
"""For each older version of a type: the current version's name, and the function that converts its data."""


@dataclass(frozen=True)
class event_type:
    """Declares and registers an event type. The class keeps the declaration as its `SPEC`.

    The class itself declares the rest: its fields, its erasable `content`, and the ids that the fold must
    load for it. See `treemem_schemas.data.Data`.

    Attributes:
        name: The CloudEvents type, with its version. A released version never changes.
        scope: The grant that a token needs to append the event. `write` includes `append`. Only treemem
            appends an `internal` event.
        route: The event is appended by `POST /v1/<route>`. None gives it no route of its own.
        text_limit: The field of `Limits` that bounds each text in the content. With None, only the limit
            on a whole event applies to the content.
        masked: Whether secrets are masked in the content. Turn it off only for content that is copied
            from events which were masked already.
        screened: Whether untrusted text is checked for prompt injection. The class then needs an
            `instructs` field, which takes the verdict.
        importable: Whether the import of a history appends the event. It does not for an event that is
            about the log in which it stands.
        background: Whether treemem appends the event with nobody asking. The audit trail leaves those out.
        counts_in_bursts: Whether the event counts towards its writer's `burst` flag.
        upcasters: For each older version's name, a function that converts that version's JSON data to this
            version's. It must validate as the old version did, keep its outcome, and accept blanked content.
    """

    name: str
    scope: Literal["append", "write", "erase", "internal"]
    route: str | None = None
    text_limit: Literal["memory_bytes", "observation_bytes"] | None = "memory_bytes"
    masked: bool = True
    screened: bool = False
    importable: bool = True
    background: bool = False
    counts_in_bursts: bool = False
    upcasters: Mapping[str, Upcaster] | None = None

    def __call__(self, kind: type[D]) -> type[D]:
        if self.name in EVENT_TYPES:
            raise TypeError(f"the event type {self.name} is declared twice")
        kind.TYPE, kind.SPEC = self.name, self
        EVENT_TYPES[self.name] = kind
        for old_name, upcaster in (self.upcasters or {}).items():
            UPCASTERS[old_name] = (self.name, upcaster)
        return kind


def type_names(condition: Callable[[event_type], bool]) -> list[str]:
    """Returns the names of the event types whose declarations meet a condition."""
    return [name for name, kind in EVENT_TYPES.items() if condition(kind.SPEC)]
