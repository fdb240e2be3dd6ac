"""Reads from a task's own turns what lessons are looked up by. It needs nothing from extraction."""

from dataclasses import dataclass, field

from treemem_core.extraction.lessons.actions import ActionReader
from treemem_core.extraction.reader import node_text
from treemem_core.tree.state import NodeState

LATEST_TURNS = 12
"""An error from before this many turns is no longer the task's latest."""
_MAX_GOAL_CHARS = 300


@dataclass(frozen=True)
class Situation:
    """What an agent wants lessons for."""

    query: str = ""
    tool: str | None = None
    """If given, only lessons about this tool fit."""
    goal: str = ""
    error: str = ""
    """The task's latest error."""
    next_tools: list[str] = field(default_factory=list)
    """The tools and programs that the task has called, and has no result from yet."""

    def texts(self) -> list[str]:
        """Returns the distinct texts to search by."""
        texts = [f"{self.tool or ''} {self.query}", self.goal, self.error, " ".join(self.next_tools)]
        return list(dict.fromkeys(text.strip() for text in texts if text.strip()))


def situation_of(
    query: str, task: str, openings: list[NodeState], latest_turns: list[NodeState]
) -> Situation:
    """Returns the situation of a task.

    Args:
        openings: The task's first stated goal, if it has one, and its first turns from the user.
        latest_turns: Its latest turns, oldest first.
    """
    first = ActionReader()
    list(first.read(openings))
    goal = next((node for node in openings if node.type == "goal"), first.request)
    latest = ActionReader(unknown_tool="tool")
    errors: dict[str, str] = {}
    for action in latest.read(latest_turns):
        errors.pop(action.call.text(), None)  # it has been tried again
        if action.error:
            errors[action.call.text()] = action.error
    return Situation(
        query=query,
        goal=node_text(goal)[:_MAX_GOAL_CHARS] if goal else task,
        error=next(reversed(errors.values()), ""),
        next_tools=list(dict.fromkeys(call.name.lower() for _, _, call in latest.waiting)),
    )
