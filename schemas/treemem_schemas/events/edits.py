"""Declares the events that change, rate or use nodes that exist already."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from treemem_schemas import fields
from treemem_schemas.data import (
    NOT_AN_ARGUMENT,
    AboutNode,
    Data,
    Instructs,
    NodeContent,
    NodeContentV2,
    Timed,
)
from treemem_schemas.errors import InvalidInput
from treemem_schemas.registry import event_type


class Edit(AboutNode):
    """The base of events that change one node, and may insist on the version that the writer saw."""

    version: fields.Version | None = Field(
        default=None, description="Rejects the event at any other version."
    )


class UpdateContent(fields.Model):
    """Holds the parts of a node's content that an update replaces."""

    text: fields.Text | None = None
    tags: fields.Many[fields.Text] | None = None
    metadata: fields.Metadata | None = None
    entities: fields.Many[fields.Text] | None = None


@event_type("treemem.updated.v1", scope="write", route="update", screened=True, counts_in_bursts=True)
class Updated(Edit, Timed):
    """Makes a new version of a node, changing the fields that are given."""

    restates: Annotated[bool, NOT_AN_ARGUMENT] = Field(
        default=True, description="Whether the text is new, which moves `at` to the log's time."
    )
    type: fields.NodeType | None = None
    source: fields.Source | None = None
    importance: fields.Share | None = None
    confidence: fields.Share | None = None
    pinned: bool | None = None
    ttl: fields.Seconds | None = None
    at: fields.Time | None = None
    instructs: Instructs = False
    content: UpdateContent | None

    @classmethod
    def complete_arguments(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        """Sets `restates`, because the fold may not look in the content to see whether there is a text."""
        if arguments.keys() <= {"id", "version"}:
            raise InvalidInput("the update changes nothing: give a text or another field")
        return arguments | {"restates": "text" in arguments}

    def known_source(self) -> str | None:
        return self.source


@event_type("treemem.forgotten.v1", scope="write", counts_in_bursts=True)
class Forgotten(Edit):
    """Discards a node, in a way that `restore` can undo."""


@event_type("treemem.forgotten.v2", scope="write", route="forget", counts_in_bursts=True)
class ForgottenV2(Edit):
    """Hides a node until `restore`. A fact takes its turns along, and what it superseded is current again."""


@event_type("treemem.restored.v1", scope="write")
class Restored(Edit, Timed):
    """Makes a forgotten, superseded, archived or expired node active again."""


@event_type("treemem.restored.v2", scope="write", route="restore")
class RestoredV2(Edit, Timed):
    """Undoes a `forget`, or makes a superseded, archived or expired node active again.

    For a node that is active already, it clears `changed_by`.
    """


@event_type("treemem.refilled.v1", scope="write", text_limit="observation_bytes", masked=False)
class Refilled(Edit, Timed):
    """Gives a purged node back the content that the log still has for it."""

    restores: Annotated[bool, NOT_AN_ARGUMENT] = Field(
        default=True, description="Whether it also makes the node active again."
    )
    content: NodeContent | None


@event_type(
    "treemem.refilled.v2", scope="write", route="refill", text_limit="observation_bytes", masked=False
)
class RefilledV2(Refilled):
    """Gives a purged node back the content that the log still has for it, with its category."""

    content: NodeContentV2 | None


@event_type("treemem.approved.v1", scope="write", route="approve")
class Approved(Edit):
    """Makes a pending or quarantined node active."""


@event_type("treemem.rated.v1", scope="write", route="feedback")
class Rated(AboutNode):
    """Says whether a recalled node helped."""

    verdict: fields.Verdict


@event_type("treemem.accessed.v1", scope="internal", background=True)
class Accessed(Data):
    """Records that reads returned these nodes, and how often."""

    counts: dict[fields.NodeId, Annotated[int, Field(ge=1, lt=2**31)]]
    task: fields.Name | None = Field(default=None, description="The task that the nodes were read for.")

    def needed_ids(self) -> Iterable[str]:
        return self.counts
