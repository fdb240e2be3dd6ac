"""What the data of every event is made of."""

from typing import ClassVar

from pydantic import Field

from treemem_schemas.fields import Json, Many, Metadata, Model, NodeId, Text, Version
from treemem_schemas.position import Position


class Origin(Model):
    """A node as the writer read it. The event is rejected if that node has changed since."""

    id: NodeId
    version: Version
    position: Position | None = Field(default=None, description="Where it last changed, with its epoch.")


class Data(Model):
    TYPE: ClassVar[str]

    origins: Many[Origin] = Field(default_factory=list, description="What this was copied or drawn from.")

    def subject(self, event_id: str) -> str | None:
        """The id of the node or claim that the event is about."""
        return None


class StatedContent(Model):
    text: Text
    tags: Many[Text] | None = None
    metadata: Metadata | None = None


class MemoryContent(StatedContent):
    entities: Many[Text] | None = None


class ObservationContent(StatedContent):
    speaker: Text | None = None


class UpdateContent(Model):
    text: Text | None = None
    tags: Many[Text] | None = None
    metadata: Metadata | None = None
    entities: Many[Text] | None = None


class ClaimContent(Model):
    result: Json = None
    reason: Text | None = None
