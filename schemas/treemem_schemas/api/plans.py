"""Defines the request and the reply that read a task's plan."""

from treemem_schemas.api.common import Moment, Read, Result
from treemem_schemas.fields import Name, StepStatus


class Steps(Read):
    """Asks for a task's plan, now or `as_of` an earlier moment."""

    task: Name
    as_of: Moment | None = None


class Step(Result):
    """Describes one step of a plan. `id` is that of its node, from which what happened during it hangs.

    The status of a step that is not a leaf follows from those of its children. `result` is what its last mark
    gave, and `agent` is whoever last marked it, or else planned it.
    """

    number: str
    title: str
    status: StepStatus
    result: str | None
    id: str
    agent: str | None
    is_leaf: bool
