"""Turns what an agent's message says of its plan, its progress and its findings into an event."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from treemem_events.codec.masking import mask
from treemem_events.plans.findings import findings_in
from treemem_events.plans.intent import listing_of
from treemem_events.plans.lists import MessageList, lists_in
from treemem_events.plans.numbering import ListedStep, number_steps
from treemem_events.plans.remarks import marks_in
from treemem_events.plans.todo_tools import read_todo_calls
from treemem_schemas import ids
from treemem_schemas.data import NodeTexts
from treemem_schemas.events import Event, Listing, Observed, ProgressNoted
from treemem_schemas.limits import Limits
from treemem_schemas.messages import text_without_calls
from treemem_schemas.prompt_injection import looks_like_injection

_MAX_READ_CHARS = 100_000
_MAX_MARKS = 100
_MAX_FINDINGS = 5
_CODE_OR_QUOTED_LINE = re.compile(
    r"```(?!markdown|md\n).*?(?:```|\Z)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE
)
_MARKDOWN_FENCE = re.compile(r"```(?:markdown|md)\n(.*?)(?:```|\Z)", re.DOTALL)
_PREFERENCE: list[Listing | None] = ["whole", "proposal", "report"]


def with_progress_notes(events: Iterable[Event], limits: Limits) -> list[Event]:
    """Returns the events, each followed by its `progress_note` if it has one."""
    return [one for event in events for one in (event, progress_note(event, limits)) if one]


def is_progress_note(event: Event) -> bool:
    """Returns whether an event is one that `with_progress_notes` adds."""
    return isinstance(event.data, ProgressNoted)


def progress_note(turn: Event, limits: Limits) -> Event | None:
    """Returns the event for what an agent's own turn in a task says of its plan, or None if it says nothing.

    It never raises for what the turn holds. A list past the limits of a plan stays text in its turn.
    """
    data = turn.data
    if not (isinstance(data, Observed) and data.task and data.content and data.extract):
        return None
    if data.role != "assistant" or data.source not in (None, "agent") or data.ttl:
        return None
    calls = _tool_calls(data.content.metadata or {})
    lines = _own_lines(text_without_calls(data.content.text, [call["name"] for call in calls]), limits)
    todo = read_todo_calls(calls)
    listed, listing, other_lines = _best_list(lines)
    if todo.steps:
        listed, listing = todo.steps, todo.listing
    if not _may_be_stored(listed, limits):
        listed = []
    steps, texts = number_steps(data.task, listed)
    marks = [*islice(marks_in(other_lines), _MAX_MARKS), *todo.marks]
    found = [text for text in islice(findings_in(other_lines), _MAX_FINDINGS) if _is_safe(text, limits)]
    findings = {ids.derive("finding", turn.id, str(index)): text for index, text in enumerate(found)}
    if not (steps or marks or findings):
        return None
    note = ProgressNoted(
        task=data.task,
        turn=data.subject(turn.id),
        steps=steps,
        listing=listing,
        marks=marks,
        findings=list(findings),
        content=NodeTexts(texts=texts | findings),
    )
    return Event(
        ids.derive("note", turn.id), note.TYPE, turn.tenant, turn.space, turn.agent, turn.release, note
    )


def _tool_calls(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the calls in a turn's metadata. A writer may put anything there."""
    calls = metadata.get("tool_calls")
    if not isinstance(calls, list):
        return []
    return [call for call in calls if isinstance(call, dict) and isinstance(call.get("name"), str)]


def _own_lines(text: str, limits: Limits) -> list[str]:
    """Returns a message's lines without code and quotations.

    Secrets are masked first, since a line that is cut or taken out of its text may no longer show one.
    """
    text = _MARKDOWN_FENCE.sub(r"\1", mask(text[:_MAX_READ_CHARS], limits.masks))
    lines: list[str] = _CODE_OR_QUOTED_LINE.sub("", text).rstrip().splitlines()
    return lines


def _best_list(lines: list[str]) -> tuple[list[ListedStep], Listing, list[str]]:
    """Returns the list that says most of the plan, what it is, and the lines that are in no list."""
    judged = [(listing_of(found, _line_after(found, lines)), found) for found in lists_in(lines)]
    # A report may name its steps in other words than the plan does, so its lines are read as remarks too.
    listed_lines = {
        number
        for listing, found in judged
        if listing != "report" and len(found.steps) > 1
        for number in found.line_numbers
    }
    other_lines = [line for number, line in enumerate(lines) if number not in listed_lines]
    useful = [(listing, found.steps) for listing, found in reversed(judged) if listing]
    if not useful:
        return [], "proposal", other_lines
    listing, steps = min(useful, key=lambda pair: (_PREFERENCE.index(pair[0]), -len(pair[1])))
    return steps, listing, other_lines


def _line_after(found: MessageList, lines: list[str]) -> str:
    """Returns the message's last line, if that comes after a list."""
    return lines[-1] if found.line_numbers[-1] < len(lines) - 1 else ""


def _may_be_stored(listed: list[ListedStep], limits: Limits) -> bool:
    fits = len(listed) <= limits.plan_steps and all(step.level < limits.plan_levels for step in listed)
    return fits and all(_is_safe(step.title, limits) for step in listed)


def _is_safe(text: str, limits: Limits) -> bool:
    """Returns whether a text is within the limit, and repeats no order that the agent has read."""
    return len(text.encode()) <= limits.memory_bytes and not looks_like_injection(text)
