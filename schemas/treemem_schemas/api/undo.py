"""Defines the requests and replies of `rewind`, `fork` and `revert`."""

from pydantic import Field

from treemem_schemas.api.common import Moment, Read, Result
from treemem_schemas.api.nodes import Node
from treemem_schemas.api.tasks import Task
from treemem_schemas.fields import Name, Text
from treemem_schemas.position import Position


class Undo(Read):
    """The base of the requests that read a space's past and append an `Undone` event."""

    release: Name | None = None


class UndoInTask(Undo):
    """The base of the requests that append exactly one event, and so take an idempotency key."""

    idempotency_key: Text | None = None


class Rewind(UndoInTask):
    """Asks to take a task back `to` an earlier moment."""

    task: Name
    to: Moment


class Fork(UndoInTask):
    """Asks to copy a task, as it was `at` some moment, into a new task."""

    task: Name
    new_task: Name
    at: Moment | None = None


class Revert(Undo):
    """Asks to undo the writes that match all of the filters given."""

    since: Moment | None = None
    until: Moment | None = None
    of_agent: Name | None = None
    of_release: Name | None = None
    dry_run: bool = False


class Reverted(Result):
    """Shows one node before and after a revert."""

    before: Node
    after: Node


class Reversal(Result):
    """Reports what a revert changes. `events` counts the writes that it undoes.

    `left` are the nodes that it leaves alone, because someone else has written them since. `tasks` are the
    tasks whose stage or outcome it changes, as they will then be.
    """

    events: int
    changes: list[Reverted]
    left: list[Node]
    tasks: list[Task] = Field(default_factory=list)
    position: Position | None
