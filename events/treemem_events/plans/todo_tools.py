"""Reads the calls of the tools with which harnesses let an agent keep a to-do list."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson

from treemem_events.plans.lists import clean_title, lists_in
from treemem_events.plans.numbering import ListedStep
from treemem_schemas.events import Listing, StepMark
from treemem_schemas.fields import StepStatus

# These match a tool's name in lower case, without its separators and without an MCP server's prefix.
_WRITES_THE_LIST = re.compile(
    r"todo|checklist|tasklist|^(?:update|create|set|write|make|save|exit|task)?plan(?:ning|ner|mode)?$"
)
_ADDS_A_STEP, _MARKS_A_STEP = "taskcreate", "taskupdate"
# These keep the agent's own list even when a call has no steps in it.
_ONLY_FOR_THE_LIST = re.compile(
    r"todo(?:write|read)|(?:write|read)todos|(?:enter|exit)planmode|task(?:list|get)"
)
_TITLE_FIELDS = ("content", "step", "title", "subject", "task", "text", "name", "description")
_CHILD_FIELDS = ("steps", "subtasks", "substeps", "children")
_SPELLINGS: dict[StepStatus, str] = {
    "todo": "todo pending notstarted open new",
    "doing": "doing inprogress active running started",
    "done": "done completed complete finished success",
    "failed": "failed blocked error",
    "skipped": "skipped cancelled canceled deleted",
}
_STATUSES = {spelling: status for status, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_MAX_LEVELS = 100


@dataclass
class TodoCalls:
    """Holds what the to-do calls of one message say together."""

    steps: list[ListedStep] = field(default_factory=list)
    listing: Listing = "addition"
    marks: list[StepMark] = field(default_factory=list)


def is_todo_tool(name: str) -> bool:
    """Returns whether a tool is named like those with which an agent keeps its to-do list."""
    name = _tool_name(name)
    is_known = name in (_ADDS_A_STEP, _MARKS_A_STEP) or _ONLY_FOR_THE_LIST.fullmatch(name)
    return bool(is_known or _WRITES_THE_LIST.search(name))


def is_todo_call(name: str, arguments: str) -> bool:
    """Returns whether a call only keeps the agent's to-do list.

    A name alone may mislead: `update_plan` can also change a customer's subscription.
    """
    if not is_todo_tool(name):
        return False
    bare, call = _tool_name(name), {"name": name, "arguments": arguments}
    if bare in (_ADDS_A_STEP, _MARKS_A_STEP) or _ONLY_FOR_THE_LIST.fullmatch(bare):
        return True
    return [] in _arguments_of(call).values() or bool(read_todo_calls([call]).steps)


def read_todo_calls(calls: list[dict[str, Any]]) -> TodoCalls:
    """Returns the steps and the marks in a message's tool calls. Of several whole lists, the last counts."""
    result = TodoCalls()
    for call in calls:
        name = _tool_name(call["name"])
        if not (name in (_ADDS_A_STEP, _MARKS_A_STEP) or _WRITES_THE_LIST.search(name)):
            continue
        arguments = _arguments_of(call)
        if name == _MARKS_A_STEP:
            number, status = str(arguments.get("taskId")), _status_of(arguments)
            if status and re.fullmatch("[1-9][0-9]{0,3}", number):
                result.marks.append(StepMark(step=number, status=status))
        elif name == _ADDS_A_STEP:
            result.steps += _steps_in([arguments], level=0)
        elif steps := _whole_list(arguments):
            # With `merge`, a call lists only the steps that are new or have changed.
            result.steps, result.listing = steps, "addition" if arguments.get("merge") is True else "whole"
    return result


def _tool_name(name: str) -> str:
    return _bare(name.rpartition("__")[2])


def _bare(word: str) -> str:
    return re.sub("[^a-z]", "", word.lower())


def _arguments_of(call: dict[str, Any]) -> dict[str, Any]:
    arguments = _parsed(call.get("arguments"))
    return arguments if isinstance(arguments, dict) else {}


def _parsed(value: Any) -> Any:
    """Returns the value that a text spells in JSON, or else the value as it is."""
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        return value


def _whole_list(arguments: dict[str, Any]) -> list[ListedStep]:
    """Returns the steps of the longest list among a call's arguments. It may be JSON or Markdown."""
    candidates = []
    for value in map(_parsed, arguments.values()):
        if isinstance(value, list):
            candidates.append(list(_steps_in(value, level=0)))
        elif isinstance(value, str):
            candidates += [found.steps for found in lists_in(value.splitlines()) if len(found.steps) > 1]
    return max(candidates, key=lambda steps: (any(step.status for step in steps), len(steps)), default=[])


def _steps_in(items: list[Any], level: int) -> Iterator[ListedStep]:
    for item in items:
        fields = item if isinstance(item, dict) else {"title": item}
        titles = [clean_title(fields[name]) for name in _TITLE_FIELDS if isinstance(fields.get(name), str)]
        if title := next(filter(None, titles), None):
            yield ListedStep(level, title, _status_of(fields))
            children = [fields[name] for name in _CHILD_FIELDS if isinstance(fields.get(name), list)]
            if children and level < _MAX_LEVELS:
                yield from _steps_in(children[0], level + 1)


def _status_of(fields: dict[str, Any]) -> StepStatus | None:
    for name in ("done", "completed", "checked"):
        if isinstance(fields.get(name), bool):
            return "done" if fields[name] else None
    return _STATUSES.get(_bare(str(fields.get("status") or fields.get("state"))))
