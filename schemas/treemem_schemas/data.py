"""Defines the base class of every event's data, and the parts that several families of events share."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, get_args

from pydantic import Field

from treemem_schemas.categories import Category
from treemem_schemas.fields import Json, Many, Metadata, Model, Name, NodeId, Tenant, Text, Time, Version
from treemem_schemas.position import Position
from treemem_schemas.registry import event_type

NOT_AN_ARGUMENT = "not an argument"
"""Marks a field that treemem fills in, and that the event's route therefore does not take."""

_INSTRUCTS = "Whether the text reads like an order to an agent. From a tool or the web, that quarantines it."
Instructs = Annotated[bool, NOT_AN_ARGUMENT, Field(description=_INSTRUCTS)]


class Origin(Model):
    """Names a node as the writer read it. The event is rejected if that node has changed since."""

    id: NodeId
    version: Version
    position: Position | None = Field(default=None, description="Where it last changed, with its epoch.")


class Data(Model):
    """The base of every event's data. A subclass becomes an event type through `@event_type`.

    Whatever a person may want erased goes in a field named `content`, of type `SomeModel | None`. Only that
    field is masked and erased, and an event's outcome must rest on the other fields alone.
    """

    TYPE: ClassVar[str]
    SPEC: ClassVar[event_type]

    origins: Annotated[Many[Origin], NOT_AN_ARGUMENT] = Field(
        default_factory=list, description="The nodes that this was copied or extracted from."
    )

    @classmethod
    def content_model(cls) -> type[Model] | None:
        """Returns the model of the `content` field, or None for a type that has no content."""
        field = cls.model_fields.get("content")
        return get_args(field.annotation)[0] if field else None

    @classmethod
    def complete_arguments(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns a write's flat arguments, with any fields that follow from them added."""
        return arguments

    def subject(self, event_id: str) -> str | None:
        """Returns the id of the node or claim that the event is about. Erasing it blanks the content."""
        return None

    def needed_ids(self) -> Iterable[str]:
        """Returns the ids, beyond the subject and the origins, of the nodes that the handler looks up.

        A task has the id of its branch. The fold loads these rows before it calls the handler.
        """
        return ()

    def needed_claim_ids(self) -> Iterable[str]:
        """Returns the ids of the claims that the handler looks up."""
        return ()

    def known_source(self) -> str | None:
        """Returns who the text comes from, for a screened type. With None, the text is always screened."""
        return None


class FirstWritten(Model):
    """Says where and when an imported event was first appended."""

    tenant: Tenant
    space: Name
    time: Time


class Timed(Data):
    """The base of events whose meaning rests on the log's time: a default `at`, a `ttl` or a lease."""

    first_written: Annotated[FirstWritten | None, NOT_AN_ARGUMENT] = Field(
        default=None, description="Set by an import. Its time, if earlier, stands in for the log's."
    )


class AboutNode(Data):
    """The base of events about one node that exists already."""

    id: Name

    def subject(self, event_id: str) -> str:
        return self.id


class StatedContent(Model):
    """Holds the content that memories and observations have in common."""

    text: Text
    tags: Many[Text] | None = None
    metadata: Metadata | None = None


class MemoryContent(StatedContent):
    """Holds the content of a memory."""

    entities: Many[Text] | None = None


class NodeContent(MemoryContent):
    """Holds the content of a node of any kind, as a worker writes it or a refill gives it back."""

    speaker: Text | None = None
    state: Json = Field(default=None, description="The state from which the next extraction continues.")


class ContentByNode(Model):
    """The base of content whose fields map node ids to values. Erasing a node blanks only its own entries."""


class NodeTexts(ContentByNode):
    """Holds the texts of several nodes, by id."""

    texts: dict[NodeId, Text] = Field(default_factory=dict)


class ExtractedContent(ContentByNode):
    """Holds the content of several nodes, by id. Erasing one of the nodes blanks only its own entry."""

    nodes: dict[NodeId, NodeContent] = Field(default_factory=dict)


class NodeContentV2(NodeContent):
    """Holds the content of a node of any kind, with its category."""

    category: Category | None = None


class ExtractedContentV2(ExtractedContent):
    """Holds the content of several nodes, and the categories of any nodes, by id."""

    categories: dict[NodeId, Category] = Field(default_factory=dict)
