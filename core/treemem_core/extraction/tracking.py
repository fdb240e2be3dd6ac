"""Updates a task's progress with one turn: its goal, latest requests, actions and exact values."""

import re
from collections import Counter
from typing import Literal

from treemem_core.extraction import calls
from treemem_core.extraction.filters import PROMPT_ROLES, is_injection, is_more_than_small_talk
from treemem_core.extraction.reader import node_text
from treemem_core.extraction.values import ExactValue, values_in
from treemem_core.languages.tokens import clip, count_tokens
from treemem_core.prompts.progress import Progress, Request, TrackedValue
from treemem_core.tree.state import NodeState
from treemem_events.plans.todo_tools import is_todo_call
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.messages import text_without_calls

# Where a value came up: `argument` is in a tool call, and `failure` in the result of one that failed.
_Origin = Literal["user", "argument", "failure", "assistant", "tool"]
# A value's strength is how likely the agent is to need it again. `Progress.ranked_values` adds up to 1 more
# for having come up lately.
_BASE_STRENGTH = {"user": 2.0, "argument": 2.0, "failure": 1.5, "assistant": 1.2, "tool": 0.0}
_IDENTIFIER_BONUS = 0.6
_NUMBER_PENALTY = 0.7
# A tool's value gains by being one of few under its JSON key, and by a key whose values the agent has used.
_RARE_LABEL_BONUS = 0.5
_USED_LABEL_BONUS = 0.8

_MAX_VALUES = 300
_MAX_REQUESTS = 3
_MAX_REQUEST_TOKENS = 150
# How much of a turn is searched for values, counted in tokens, tested for small talk, and quoted.
_SEARCHED_CHARS = 200_000
_COUNTED_CHARS = 4000
_SMALL_TALK_CHARS = 1000
_QUOTED_CHARS = 2000


def track_turn(progress: Progress, turn: NodeState) -> None:
    """Updates `progress` in place with the task's next turn.

    Whatever it adds cites the turn, so the progress is still valid if this raises halfway.
    """
    text = node_text(turn)
    if turn.role in PROMPT_ROLES or not text:
        return
    progress.turns += 1
    progress.tokens += count_tokens(text[:_COUNTED_CHARS])
    if turn.role == "tool":
        if calls.answers_a_todo_call(progress, turn):
            return
        text = calls.without_reminders(text)
    if turn.status == "quarantined" or is_injection(turn):
        # A summary is shown as the agent's own words, so it must not pass an injected order on.
        if turn.role == "tool":
            calls.close_action(progress, turn, text, quotable=False)
    elif turn.role == "tool":
        outcome = calls.close_action(progress, turn, text, quotable=turn.source != "web")
        values = values_in(calls.without_attachments(turn, text[:_SEARCHED_CHARS]))
        _track_values(progress, turn, "failure" if outcome == "failed" else "tool", values)
    elif turn.source in UNTRUSTED_SOURCES:
        _track_values(progress, turn, "tool", values_in(text[:_SEARCHED_CHARS]))
    elif turn.role == "user":
        _track_request(progress, turn, text)
        _track_prose(progress, turn, "user", text[:_SEARCHED_CHARS])
    else:
        tool_calls = list(calls.tool_calls(turn))
        prose = text_without_calls(text, [call.name for call in tool_calls])
        _track_prose(progress, turn, "assistant", prose[:_SEARCHED_CHARS])
        for call in tool_calls:
            if not is_todo_call(call.name, call.arguments):
                calls.open_action(progress, turn, call)
                _track_values(progress, turn, "argument", values_in(call.arguments))
    if len(progress.values) > _MAX_VALUES:
        progress.values = {value: progress.values[value] for value in progress.ranked_values()[:_MAX_VALUES]}


def _track_request(progress: Progress, turn: NodeState, text: str) -> None:
    """Keeps the user's first request as the task's goal, and the latest few after it."""
    if not is_more_than_small_talk(text[:_SMALL_TALK_CHARS]):
        return
    quote = clip(" ".join(text[:_QUOTED_CHARS].split()), _MAX_REQUEST_TOKENS)
    request = Request(text=quote, source=turn.id, outdated=bool(turn.valid_until))
    if progress.goal:
        progress.requests = [*progress.requests, request][-_MAX_REQUESTS:]
    else:
        progress.goal = request


def _track_prose(progress: Progress, turn: NodeState, origin: _Origin, text: str) -> None:
    """Tracks the values in a user's or an assistant's words.

    That includes values which are tracked already: if someone speaks of what a tool returned, it matters.
    The numbers of a turn that has since been corrected are left out.
    """
    caseless = text.casefold()
    mentioned = [ExactValue(value) for value in progress.values if _mentions(caseless, value)]
    stated = values_in(text, names=origin == "user")
    if turn.valid_until:
        stated = [value for value in stated if not value.is_number]
    _track_values(progress, turn, origin, mentioned + stated)


def _mentions(caseless_text: str, value: str) -> bool:
    """Returns whether a text has a value as whole words. "basic economy" mentions `basic_economy`."""
    words = value.casefold().replace("_", " ")
    if len(value) <= 2 or words not in caseless_text:
        return False
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(words)}(?![a-z0-9])", caseless_text))


def _track_values(progress: Progress, turn: NodeState, origin: _Origin, values: list[ExactValue]) -> None:
    """Adds values to the progress. One that is there already keeps its first source and its best strength."""
    distinct = {value.text: value for value in reversed(values)}  # the first label of each text wins
    label_counts = Counter(value.label for value in distinct.values())
    # Only a tool's result needs this pass over all values. A message of many calls must not repeat it.
    used_labels = _used_labels(progress) if origin == "tool" else set()
    for text, value in reversed(distinct.items()):
        strength = _BASE_STRENGTH[origin]
        if value.is_identifier:
            strength += _IDENTIFIER_BONUS
        if value.is_number and (origin not in ("user", "argument") or len(text) < 3):
            strength -= _NUMBER_PENALTY
        if origin == "tool":
            used_bonus = _USED_LABEL_BONUS if value.label in used_labels else 0
            strength += _RARE_LABEL_BONUS / label_counts[value.label] + used_bonus
        label, source = value.label, turn.id
        if old := progress.values.get(text):
            source, strength = old.source, max(strength, old.strength)
            # The name of an argument is the best label, since the agent will need the value under it.
            if old.label and not (origin == "argument" and label):
                label = old.label
        progress.values[text] = TrackedValue(
            label=label, source=source, strength=round(strength, 2), turn=progress.turns
        )


def _used_labels(progress: Progress) -> set[str]:
    """Returns the labels of the values that are as strong as one which the agent passed to a tool."""
    threshold = _BASE_STRENGTH["argument"]
    return {value.label for value in progress.values.values() if value.label and value.strength >= threshold}
