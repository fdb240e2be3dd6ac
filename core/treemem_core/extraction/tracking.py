"""Carries a task's progress forward, a turn at a time."""

import re
from collections import Counter

from treemem_core.extraction import gate, steps
from treemem_core.extraction.reader import node_text
from treemem_core.extraction.values import Found, values_in
from treemem_core.languages.tokens import clip, count_tokens
from treemem_core.prompts.progress import Progress, Said, Value
from treemem_core.tree.state import NodeState
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.messages import text_without_calls

# How likely a value is to be needed again, by where it came up. Coming up lately adds up to 1.
_STRENGTH = {"user": 2.0, "argument": 2.0, "failure": 1.5, "assistant": 1.2, "tool": 0.0}
_FOR_AN_IDENTIFIER, _FOR_STANDING_ALONE, _FOR_ITS_KIND, _FOR_A_NUMBER = 0.6, 0.5, 0.8, -0.7
_MOST_VALUES, _MOST_REQUESTS, _SAID_TOKENS, _READ_CHARACTERS = 300, 3, 150, 200_000


def track(progress: Progress, turn: NodeState) -> None:
    if turn.role in ("system", "developer") or not (text := node_text(turn)):
        return
    progress.turns += 1
    progress.tokens += count_tokens(text[:4000])
    if turn.status == "quarantined" or gate.gives_orders(turn):
        if turn.role == "tool":  # a summary is the agent's own word, and must not pass an order on
            steps.close_step(progress, turn, text, quotable=False)
    elif turn.role == "tool":
        failure = steps.close_step(progress, turn, text, quotable=turn.source != "web")
        found = values_in(steps.without_attachments(turn, text[:_READ_CHARACTERS]))
        _note(progress, turn, "failure" if failure else "tool", found)
    elif turn.source in UNTRUSTED_SOURCES:
        _note(progress, turn, "tool", values_in(text[:_READ_CHARACTERS]))
    elif turn.role == "user":
        _request(progress, turn, text)
        _note_prose(progress, turn, "user", text[:_READ_CHARACTERS])
    else:
        calls = list(steps.calls_of(turn))
        _note_prose(
            progress,
            turn,
            "assistant",
            text_without_calls(text, [name for _, name, _ in calls])[:_READ_CHARACTERS],
        )
        for call_id, name, arguments in calls:
            steps.open_step(progress, turn, call_id, name, arguments)
            _note(progress, turn, "argument", values_in(arguments))
    if len(progress.values) > _MOST_VALUES:
        progress.values = {text: progress.values[text] for text in progress.ranked()[:_MOST_VALUES]}


def _request(progress: Progress, turn: NodeState, text: str) -> None:
    if not gate.has_substance(text[:1000]):
        return
    said = Said(
        text=clip(" ".join(text[:2000].split()), _SAID_TOKENS),
        source=turn.id,
        outdated=bool(turn.valid_until),
    )
    if progress.goal:
        progress.requests = [*progress.requests, said][-_MOST_REQUESTS:]
    else:
        progress.goal = said


def _note_prose(progress: Progress, turn: NodeState, origin: str, text: str) -> None:
    """A value that a tool gave, and that someone now speaks of, has been picked out."""
    spoken = text.casefold()
    known = [
        Found(value)
        for value in progress.values
        if len(value) > 2
        and (words := value.casefold().replace("_", " ")) in spoken
        and re.search(rf"(?<![a-z0-9]){re.escape(words)}(?![a-z0-9])", spoken)
    ]
    found = values_in(text, names=origin == "user")
    _note(
        progress, turn, origin, [*known, *(one for one in found if not (turn.valid_until and one.is_number))]
    )


def _note(progress: Progress, turn: NodeState, origin: str, found: list[Found]) -> None:
    distinct = {one.text: one for one in reversed(found)}
    under = Counter(one.label for one in distinct.values())
    passed_on = {value.label for value in progress.values.values() if value.strength >= _STRENGTH["argument"]}
    for text, one in reversed(distinct.items()):
        strength = _STRENGTH[origin] + _FOR_AN_IDENTIFIER * one.is_identifier
        if one.is_number and (origin not in ("user", "argument") or len(text) < 3):
            strength += _FOR_A_NUMBER
        if origin == "tool":  # one of a kind in its result, or of a kind that the agent has had a use for
            strength += _FOR_STANDING_ALONE / under[one.label] + _FOR_ITS_KIND * (
                one.label in passed_on - {""}
            )
        old = progress.values.get(text)
        progress.values[text] = Value(
            label=old.label if old and (origin != "argument" or not one.label) and old.label else one.label,
            source=old.source if old else turn.id,
            strength=round(max(strength, old.strength if old else strength), 2),
            turn=progress.turns,
        )
