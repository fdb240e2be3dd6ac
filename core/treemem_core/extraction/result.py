"""Collects what one run of an extraction job concludes, and turns that into an event."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from treemem_core.tree.state import NodeState
from treemem_schemas import ids
from treemem_schemas.categories import Category
from treemem_schemas.data import ExtractedContent, ExtractedContentV2, NodeContent, Origin
from treemem_schemas.events import Event, Extracted, ExtractedV2
from treemem_schemas.events.worker_events import (
    Change,
    ExtractedNode,
    ExtractedNodeV2,
    Forgetting,
    Job,
    Repeat,
    Replacement,
    WorkerResult,
)
from treemem_schemas.position import Position


@dataclass
class ExtractionResult:
    """An `Extracted` event in the making, for the writes after one position and up to another.

    The fields are that event's, and are explained there.
    """

    job: Job
    after: Position | None
    through: Position
    drawn: dict[str, ExtractedNode] = field(default_factory=dict)
    """The extracted nodes by id, under the name that the event gives them."""
    contents: dict[str, NodeContent] = field(default_factory=dict)
    repeats: list[Repeat] = field(default_factory=list)
    replacements: list[Replacement] = field(default_factory=list)
    discarded: list[str] = field(default_factory=list)
    helped: list[str] = field(default_factory=list)
    hindered: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    forgotten: list[Forgetting] = field(default_factory=list)
    categories: dict[str, Category] = field(default_factory=dict)
    extractor: str | None = None
    restarted: Position | None = None
    origins: dict[str, int] = field(default_factory=dict)
    """The version of each node that the result depends on, by id."""

    def depend_on(self, *nodes: NodeState) -> None:
        """Makes the fold reject the result if one of these nodes gets a new version first."""
        self.origins.update((node.id, node.version) for node in nodes if node.id not in self.drawn)

    def new_id(self, *parts: str) -> str:
        """Derives the id of the next node from `parts`.

        The nodes of one event are listed by id, so the id starts with the node's number, to keep their order.
        """
        number = len(self.drawn)
        if self.restarted:  # the same turn may have given a node with this number before
            parts = (*parts, self.restarted)
        return f"{number % 4096:03x}{ids.derive(*parts, str(number))[3:]}"

    def add_node(self, node: ExtractedNode, **content: Any) -> None:
        """Adds a new node, or a new version of one. `content` holds the fields of a `NodeContent`."""
        # The content goes first: if it is invalid, the result stays as it was.
        self.contents[node.id] = NodeContent(**{name: value for name, value in content.items() if value})
        self.drawn[node.id] = node

    def add_change(self, old: NodeState, new: NodeState) -> None:
        """Records that `new` probably changes `old`."""
        self.depend_on(old, new)
        self.changes.append(Change(old=old.id, new=new.id))

    def add_forgetting(self, node: NodeState, request: NodeState) -> None:
        """Records that a node is to be hidden, because a user's turn asked for that."""
        self.depend_on(node, request)
        self.forgotten.append(Forgetting(id=node.id, by=request.id))

    def to_event(self, tenant: str, space: str) -> Event:
        """Returns the event to append. It is of the first version, if that can say everything."""
        lists: dict[str, Any] = {
            "origins": [Origin(id=node_id, version=version) for node_id, version in self.origins.items()],
            "drawn": list(self.drawn.values()),
            "repeats": self.repeats,
            "replacements": self.replacements,
            "discarded": self.discarded,
            "helped": self.helped,
            "hindered": self.hindered,
        }
        cursor: dict[str, Any] = {"job": self.job, "after": self.after, "through": self.through}
        additions: dict[str, Any] = {
            "changes": self.changes,
            "forgotten": self.forgotten,
            "restarted": self.restarted,
        }
        data: Extracted
        if self.categories or any(additions.values()) or any(map(_needs_version_2, self.drawn.values())):
            content = ExtractedContentV2(nodes=self.contents, categories=self.categories)
            given = _without_empty(lists | additions | {"extractor": self.extractor})
            data = ExtractedV2(**cursor, content=content, **given)
        else:
            lists["drawn"] = [_as_version_1(node) for node in self.drawn.values()]
            data = Extracted(**cursor, content=ExtractedContent(nodes=self.contents), **_without_empty(lists))
        return worker_event(data, tenant, space)


def _needs_version_2(node: ExtractedNode) -> bool:
    return isinstance(node, ExtractedNodeV2) and (node.importance is not None or bool(node.quoted))


def _as_version_1(node: ExtractedNode) -> ExtractedNode:
    names = node.model_fields_set & ExtractedNode.model_fields.keys()
    return ExtractedNode(**{name: getattr(node, name) for name in names})


def _without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def worker_event(data: WorkerResult, tenant: str, space: str) -> Event:
    """Wraps a worker's result in an event.

    The event's id is a hash of everything but its content. So if two workers reach the same result, the
    fold treats the second as a duplicate.
    """
    kind = data.TYPE.split(".")[1]
    structure = orjson.dumps(data.model_dump(exclude={"content"})).decode()
    return Event(ids.derive(kind, structure), data.TYPE, tenant, space, None, None, data)
