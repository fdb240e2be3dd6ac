"""Defines the state of a task's progress, which extraction updates and `progress_text` writes out.

The state is stored in events, as the `state` of the task's summary node, so the names of its fields stay.
"""

import math
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from treemem_core.languages.tokens import is_chinese
from treemem_core.tree.state import Content

_RECENCY_HALF_LIFE_TURNS = 12


class Request(BaseModel):
    """The start of a turn in which the user asked for something."""

    text: str
    source: str
    """The id of the turn."""
    outdated: bool = False
    """Whether a later turn has corrected it."""


class Action(BaseModel):
    """One tool call, together with any earlier runs of the same call."""

    name: str
    arguments: str
    """The values of the arguments, shortened for display."""
    key: str
    """A hash of the name and the arguments, by which a retry is recognised."""
    call_id: str | None = None
    """The id that the result will carry. It is dropped once the result has come."""
    session: str | None = None
    turn: int
    """The number of the call's turn within the task."""
    sources: list[str]
    """The ids of the turns that the action quotes."""
    state: Literal["open", "done", "failed"] = "open"
    result: str = ""
    error: str = ""
    """The result of an earlier try that failed."""
    tries: int = 1
    """The number of this try, counting those that failed or were given up."""
    times: int = 1
    """How often the call has succeeded."""


class TrackedValue(BaseModel):
    """What is known of an exact value, such as an order number, that the agent may need again."""

    label: str = ""
    """The JSON key that it came under, if any."""
    source: str
    """The id of the turn in which it first came up."""
    strength: float
    """How likely it is to be needed again, judged by where it came up."""
    turn: int
    """The number of the turn in which it last came up."""


class Thread(BaseModel):
    """Where the episodes of one agent in one session have got to."""

    turns: list[str] = Field(default_factory=list)
    """The ids of the turns of its latest episode, and of the few turns since."""
    episode: str | None = None
    """The id of that episode's node."""
    chinese: bool | None = None
    """Whether the task's first request was in Chinese, if it had been made by the last of those turns."""


class EpisodeState(BaseModel):
    """What is needed to continue a task's episodes. It holds no text, so erasure has nothing to find here."""

    threads: dict[str, Thread] = Field(default_factory=dict)
    """The threads by a hash of their agent and session, with the one that was used last at the end."""
    first_request: str | None = None
    """The id of the turn in which the user first asked for something."""
    chinese: bool | None = None
    """Whether that request is in Chinese."""
    episodes: int = 0
    """How many numbers have been given to episodes."""
    pages: int = 0
    """How many numbers have been given to summaries of pages."""
    is_behind: bool = False
    """Whether some nodes did not fit in the last event, and are still to be written."""


class Progress(BaseModel):
    """All that is kept of a task's turns. Its size is bounded, however long the task runs."""

    through: str = ""
    """The position in the log up to which turns have been read."""
    turns: int = 0
    tokens: int = 0
    """Roughly how long those turns are."""
    goal: Request | None = None
    """The user's first request."""
    requests: list[Request] = Field(default_factory=list)
    """The user's latest requests after that."""
    steps: list[Action] = Field(default_factory=list)
    """The latest actions, under the name that is stored. They are not the steps of a plan."""
    earlier: dict[str, int] = Field(default_factory=dict)
    """How often each tool succeeded in the actions that are no longer listed."""
    values: dict[str, TrackedValue] = Field(default_factory=dict)
    """The exact values, by their text."""
    episodes: EpisodeState | None = None
    """None if the summary was written by a release that made no episodes."""

    @property
    def language(self) -> int:
        """The language of the user's requests."""
        return int(is_chinese(request.text for request in [self.goal, *self.requests] if request))

    def sources(self) -> list[str]:
        """Returns the ids of all the turns that the progress quotes."""
        turn_ids = [request.source for request in [self.goal, *self.requests] if request]
        turn_ids += [source for action in self.steps for source in action.sources]
        turn_ids += [value.source for value in self.values.values()]
        return list(dict.fromkeys(turn_ids))

    def ranked_values(self) -> list[str]:
        """Returns the values' texts, with the one that is likeliest to be needed again first."""

        def score(text: str) -> float:
            value = self.values[text]
            return value.strength + math.exp2((value.turn - self.turns) / _RECENCY_HALF_LIFE_TURNS)

        return sorted(self.values, key=score, reverse=True)


def load_progress(content: Content | None) -> Progress | None:
    """Returns the progress in a summary node's content, or None if it holds none."""
    try:
        return Progress.model_validate((content or {}).get("state"))
    except ValidationError:
        return None


def is_tool_step(layer: str, metadata: Collection[str]) -> bool:
    """Returns whether a node is a tool's call or its result, which the progress records as an `Action`."""
    return layer == "observation" and ("tool_calls" in metadata or "tool_call_id" in metadata)
