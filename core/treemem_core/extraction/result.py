"""Gathers one extraction's result, and makes the event of it."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from treemem_core.tree.state import NodeState
from treemem_schemas import ids
from treemem_schemas.data import ExtractedContent, NodeContent, Origin
from treemem_schemas.events import Event, Extracted
from treemem_schemas.events.worker_events import ExtractedNode, Job, Repeat, Replacement, WorkerResult
from treemem_schemas.position import Position


@dataclass
class ExtractionResult:
    job: Job
    after: Position | None
    through: Position
    drawn: dict[str, ExtractedNode] = field(default_factory=dict)
    contents: dict[str, NodeContent] = field(default_factory=dict)
    repeats: list[Repeat] = field(default_factory=list)
    replacements: list[Replacement] = field(default_factory=list)
    discarded: list[str] = field(default_factory=list)
    helped: list[str] = field(default_factory=list)
    hindered: list[str] = field(default_factory=list)
    origins: dict[str, int] = field(default_factory=dict)

    def read(self, *nodes: NodeState) -> None:
        """Has the result rejected if one of these changes before it is folded."""
        self.origins.update((node.id, node.version) for node in nodes if node.id not in self.drawn)

    def new_id(self, *parts: str) -> str:
        """The nodes of one event are listed by id, so each id begins with its node's number."""
        return f"{len(self.drawn) % 4096:03x}{ids.derive(*parts, str(len(self.drawn)))[3:]}"

    def draw(self, drawn: ExtractedNode, **content: Any) -> None:
        self.drawn[drawn.id] = drawn
        self.contents[drawn.id] = NodeContent(**{name: value for name, value in content.items() if value})

    def to_event(self, tenant: str, space: str) -> Event:
        parts: dict[str, Any] = {
            "origins": [Origin(id=id, version=version) for id, version in self.origins.items()],
            "drawn": list(self.drawn.values()),
            "repeats": self.repeats,
            "replacements": self.replacements,
            "discarded": self.discarded,
            "helped": self.helped,
            "hindered": self.hindered,
        }
        data = Extracted(
            job=self.job,
            after=self.after,
            through=self.through,
            content=ExtractedContent(nodes=self.contents),
            **{name: value for name, value in parts.items() if value},
        )
        return event_of(data, tenant, space)


def event_of(data: WorkerResult, tenant: str, space: str) -> Event:
    """Its id comes from all but its content, so a second worker's like judgement is a duplicate."""
    kind, shape = data.TYPE.split(".")[1], orjson.dumps(data.model_dump(exclude={"content"})).decode()
    return Event(ids.derive(kind, shape), data.TYPE, tenant, space, None, None, data)
