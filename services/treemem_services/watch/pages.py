"""Turns the next lines of a space's journal into changes."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, get_args

from treemem_core.projections.replay import require_unparked
from treemem_core.prompts.step_view import StepView
from treemem_core.store import changes
from treemem_core.store.changes import Version
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.episodes import shown_type
from treemem_core.tree.state import JournalLine
from treemem_schemas.api import START, Change, WatchChanges
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Accessed, Blanked, ErasedAll, Exported
from treemem_schemas.fields import ShownType
from treemem_schemas.limits import MIB
from treemem_schemas.registry import EVENT_TYPES, type_names

_LINES_PER_PAGE = 200
_NODES_PER_CHANGE = 100
# A page, and the nodes of one change, end with the first node that takes them past this much content.
_PAGE_BYTES = MIB // 4
_CHANGE_BYTES = MIB
_BOOKKEEPING_TYPES = (Accessed.TYPE, Blanked.TYPE, Exported.TYPE)
_BACKGROUND_TYPES = frozenset(type_names(lambda spec: spec.background))


def _change_type(event_type: str) -> str:
    """Returns an event's type without its prefix and its version."""
    return event_type.removeprefix("treemem.").partition(".")[0]


_CHANGE_TYPES = frozenset(_change_type(name) for name in EVENT_TYPES if name not in _BOOKKEEPING_TYPES)
_NODE_TYPES = frozenset(get_args(ShownType))


@dataclass(frozen=True)
class ChangeFilter:
    """Selects the changes that a watcher wants. `types` holds types of changes and types of nodes."""

    task: str | None
    agent: str | None
    types: frozenset[str]

    @classmethod
    def of(cls, request: WatchChanges) -> Self:
        """Returns a request's filter. Raises `InvalidInput` for an unknown type, which would never match."""
        types = frozenset(map(_change_type, request.type or ()))
        if unknown := types - _CHANGE_TYPES - _NODE_TYPES:
            raise InvalidInput(
                f"type: {min(unknown)!r} is not a type of node ({', '.join(sorted(_NODE_TYPES))}) "
                f"or of change ({', '.join(sorted(_CHANGE_TYPES))})"
            )
        return cls(request.task, request.agent, types)

    def select(self, line: JournalLine, nodes: list[Version]) -> list[Version] | None:
        """Returns the wanted ones of the nodes that an event changed, or None if the event is not wanted."""
        if self.agent not in (None, line.agent):
            return None
        is_of_type = not self.types or _change_type(line.type) in self.types
        if line.type == ErasedAll.TYPE:  # it reaches every task, and every type of node
            return [] if is_of_type or self.types & _NODE_TYPES else None
        is_of_task = self.task in (None, line.task)
        wanted = [
            node
            for node in nodes
            if (is_of_task or node.task == self.task) and (is_of_type or shown_type(node) in self.types)
        ]
        if wanted or (is_of_type and is_of_task and line.type not in _BACKGROUND_TYPES):
            return wanted
        return None


class ChangePage(NamedTuple):
    """Some changes, and the position up to which the journal has been read for them."""

    changes: list[Change]
    position: str
    has_more: bool


class _Match(NamedTuple):
    """An event that a filter selects, the nodes that it changed, and those of them that are sent whole."""

    line: JournalLine
    nodes: list[Version]
    shown: list[Version]


def read_page(space: SpaceReader, since: str, wanted: ChangeFilter, reader: str | None) -> ChangePage:
    """Returns the next changes after `since`, with their nodes weighed for the agent `reader`.

    Raises `Halted` once it has returned all that came before the event that parked the space.
    """
    after = "" if since == START else since
    lines = changes.applied_lines(space, after, _BOOKKEEPING_TYPES, _LINES_PER_PAGE)
    if not lines:
        require_unparked(space.tree.space)
        return ChangePage([], max(after, space.tree.space.position or "") or START, has_more=False)
    matches, size, last = [], 0, lines[-1]
    for line, nodes in _with_nodes(lines, changes.changed_versions(space, lines)):
        if (selected := wanted.select(line, nodes)) is not None:
            matches.append(_Match(line, selected, _to_show(selected)))
            size += sum(node.size or 0 for node in matches[-1].shown)
            if size > _PAGE_BYTES:
                last = line
                break
    has_more = last is not lines[-1] or len(lines) == _LINES_PER_PAGE or bool(space.tree.space.parked_at)
    return ChangePage(_to_changes(space, matches, reader), last.position, has_more)


def _with_nodes(
    lines: Sequence[JournalLine], versions: Mapping[str, list[Version]]
) -> Iterator[tuple[JournalLine, list[Version]]]:
    """Yields each event with the nodes that it changed, as it left them. Its subject comes first."""
    ids_by_position = defaultdict(list)
    for node_id, (*_, current) in versions.items():
        for position in {current.created_position, *(version.position for version in versions[node_id])}:
            ids_by_position[position].append(node_id)
    for line in lines:
        subjects = [line.subject] if line.subject and line.subject in versions else []
        ids = dict.fromkeys([*subjects, *ids_by_position[line.position]])
        yield line, [_version_at(versions[node_id], line.position) for node_id in ids]


def _version_at(versions: list[Version], position: str) -> Version:
    """Returns the version that a node had at a position. A node whose content is gone has only its last."""
    if versions[-1].size is None:
        return versions[-1]
    return versions[bisect_left(versions, position, hi=len(versions) - 1, key=lambda one: one.position)]


def _to_show(nodes: list[Version]) -> list[Version]:
    """Returns the first of the nodes that still have their content, as many as fit in one change."""
    shown: list[Version] = []
    size = 0
    for node in nodes:
        if node.size is not None and size <= _CHANGE_BYTES and len(shown) < _NODES_PER_CHANGE:
            shown.append(node)
            size += node.size
    return shown


def _to_changes(space: SpaceReader, matches: list[_Match], reader: str | None) -> list[Change]:
    states = changes.load_versions(space, {node for match in matches for node in match.shown})
    view = StepView(space.tree, reader)
    result = []
    for line, nodes, shown in matches:
        whole = [view.node(states[node.id, node.version]) for node in shown]
        change = Change(
            position=line.position,
            type=_change_type(line.type),
            time=line.time,
            agent=line.agent,
            task=line.task or (nodes[0].task if nodes else None),
            node=whole[0] if shown and shown[0] is nodes[0] else None,
            nodes=whole,
            node_ids=[node.id for node in nodes],
        )
        result.append(change)
    return result
