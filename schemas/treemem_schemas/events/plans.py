"""Declares the events that give a task a plan, and that say how far its steps have got.

The fold reads no text, so it knows a step by its `key`, which holds a hash of the title.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from treemem_schemas import ids
from treemem_schemas.data import NOT_AN_ARGUMENT, NodeTexts, Timed
from treemem_schemas.events.tasks import AboutTask
from treemem_schemas.fields import STEP_NUMBER, Many, Model, NodeId, StepNumber, StepStatus, Text
from treemem_schemas.registry import event_type

Listing = Literal["whole", "proposal", "addition", "report"]
"""What a list of steps in an agent's message is: its whole plan, perhaps a plan, more steps, or statuses."""


def step_id(task: str, key: str) -> str:
    """Returns the id of the node of a task's step."""
    return ids.keyed_id(ids.task_path(task), key)


class PlannedStep(Model):
    """Places one step in a plan. Its title is in the event's content, under the id of its node."""

    key: str = Field(
        pattern=r"^step:[0-9a-f]{16}(:[0-9a-f]{8})?$",
        description="A hash of the title and, if other steps have that title too, of the step's place.",
    )
    number: StepNumber
    status: StepStatus | None = Field(default=None, description="By default, the status that it has.")


def _check_outline(steps: list[PlannedStep]) -> list[PlannedStep]:
    """Checks that the steps have different keys, and are numbered in reading order with no gaps."""
    if len({step.key for step in steps}) < len(steps):
        raise ValueError("two steps have the same key")
    previous = [0]
    for step in steps:
        parts = [int(part) for part in step.number.split(".")]
        *parent, last = parts
        expected = previous[len(parent)] + 1 if len(parent) < len(previous) else 1
        if parent != previous[: len(parent)] or last != expected:
            raise ValueError(f"step {step.number} is out of order")
        previous = parts
    return steps


PlannedSteps = Annotated[Many[PlannedStep], AfterValidator(_check_outline)]


@event_type("treemem.planned.v1", scope="write", counts_in_bursts=True)
class Planned(AboutTask, Timed):
    """Gives a task a plan, in place of any that it has. A step whose title stays keeps its status."""

    steps: PlannedSteps
    content: NodeTexts | None

    def needed_ids(self) -> Iterator[str]:
        yield from super().needed_ids()
        yield from (step_id(self.task, step.key) for step in self.steps)


class MarkContent(Model):
    """Holds what came of a step."""

    result: Text | None = None


def _number_as_text(value: Any) -> Any:
    number = str(value) if type(value) is int else value
    if not (isinstance(number, str) and re.fullmatch(STEP_NUMBER, number)):
        raise ValueError('expected the number of a step, such as "2" or "2.1"')
    return number


@event_type("treemem.marked.v1", scope="write", route="mark")
class Marked(AboutTask, Timed):
    """Sets the status of a step of a task's plan. A result becomes a node that hangs from the step."""

    step: Annotated[StepNumber, BeforeValidator(_number_as_text)]
    status: StepStatus
    has_result: Annotated[bool, NOT_AN_ARGUMENT] = False
    content: MarkContent | None

    @classmethod
    def complete_arguments(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        """Sets `has_result`, because the fold may not look in the content. A blank result counts as none."""
        if isinstance(result := arguments.get("result"), str) and not result.strip():
            arguments = {name: value for name, value in arguments.items() if name != "result"}
        return arguments | {"has_result": "result" in arguments}

    def subject(self, event_id: str) -> str:
        return ids.unkeyed_id(event_id) if self.has_result else super().subject(event_id)


class StepMark(Model):
    """Gives the step with this number a status."""

    step: StepNumber
    status: StepStatus


@event_type("treemem.progress_noted.v1", scope="write")
class ProgressNoted(AboutTask, Timed):
    """Records the plan, the progress and the findings that a writer read in one of an agent's turns.

    They are guesses, so the fold passes over whatever does not fit the task's plan.
    """

    turn: NodeId
    steps: PlannedSteps = Field(default_factory=list)
    listing: Listing = "proposal"
    marks: Many[StepMark] = Field(default_factory=list)
    findings: Many[NodeId] = Field(default_factory=list, description="The ids of new nodes of type `result`.")
    content: NodeTexts | None

    def subject(self, event_id: str) -> str:
        return self.turn

    def needed_ids(self) -> Iterator[str]:
        yield from (*super().needed_ids(), *self.findings)
        yield from (step_id(self.task, step.key) for step in self.steps)
