"""Gives ids to a task's episodes and summaries of pages, so that they can be known without their content.

Each kind is numbered from 0 within its task, with no gaps, so all of a task's can be looked up by id. An id
starts with a counter that follows the id of the task's progress summary. The nodes of one event are listed
by id, so the progress summary comes first, and the episodes follow in order.
"""

from typing import Literal, Protocol

from treemem_schemas import ids

Kind = Literal["episode", "page"]
"""The kinds of node. Each is also the tag that such a node has."""

_KINDS: tuple[Kind, ...] = ("episode", "page")
_COUNTER_CHARS = 6
_COUNTER_RANGE = 16**_COUNTER_CHARS


class TaskNode(Protocol):
    """A node in any of its forms, such as a `NodeState`, a `Hit` or an entry of the search index."""

    @property
    def id(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def task(self) -> str | None: ...


def numbered_id(task: str, kind: Kind, number: int) -> str:
    """Returns the id of a task's episode, or summary of a page, that has this number."""
    counter = (_first_counter(task) + number * len(_KINDS) + _KINDS.index(kind)) % _COUNTER_RANGE
    return f"{counter:0{_COUNTER_CHARS}x}{ids.derive(kind, task, str(number))[_COUNTER_CHARS:]}"


def shown_type(node: TaskNode) -> str:
    """Returns the type that readers see and filter by. Both kinds are stored with the type `summary`.

    They are shown under types of their own, so that a task still has only one node of the type `summary`.
    """
    return _kind_of(node) or node.type


def stored_type(shown: str) -> str:
    """Returns the type under which the nodes that readers see with this type are stored."""
    return "summary" if shown in _KINDS else shown


def is_episode(node: TaskNode) -> bool:
    """Returns whether a node is an episode."""
    return _kind_of(node) == "episode"


def is_episode_or_page(node: TaskNode) -> bool:
    """Returns whether a node is an episode or the summary of a page. Both only repeat a task's turns."""
    return _kind_of(node) is not None


def _kind_of(node: TaskNode) -> Kind | None:
    if node.type not in ("summary", *_KINDS) or node.task is None:
        return None
    offset = (int(node.id[:_COUNTER_CHARS], 16) - _first_counter(node.task)) % _COUNTER_RANGE
    number, index = divmod(offset, len(_KINDS))
    return _KINDS[index] if node.id == numbered_id(node.task, _KINDS[index], number) else None


def _first_counter(task: str) -> int:
    return int(ids.progress_id(task)[:_COUNTER_CHARS], 16) + 1
