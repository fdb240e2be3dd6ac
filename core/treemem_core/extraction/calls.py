"""Keeps a task's list of actions: pairs each tool call with its result, and merges retries into one."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import orjson

from treemem_core.extraction.reader import node_metadata, node_speaker
from treemem_core.extraction.tool_failures import failed
from treemem_core.extraction.values import json_values, parse_json
from treemem_core.languages.tokens import clip
from treemem_core.prompts.briefing import WITHHELD
from treemem_core.prompts.progress import Action, Progress
from treemem_core.tree.state import NodeState
from treemem_schemas import ids
from treemem_schemas.prompt_injection import looks_like_injection

_MAX_ACTIONS = 40
# The progress is stored again with every batch, so even its list of tool names needs a bound.
_MAX_EARLIER_TOOLS = 1000
# Each attachment costs one pass over the text.
_MAX_REMOVED_ATTACHMENTS = 100
_MAX_NAME_CHARS = 64
_MAX_CALL_ID_CHARS = 128
_KEY_CHARS = 12
_MAX_ARGUMENT_TOKENS = 50
_MAX_RESULT_TOKENS = 50
_RESULT_SAMPLE_CHARS = 1000
# A successful result in JSON is quoted only up to this size. A longer one is told by its values.
_MAX_QUOTED_JSON_CHARS = 200


class ToolCall(NamedTuple):
    """One call in an assistant's message. `arguments` is text, and usually JSON."""

    id: str | None
    name: str
    arguments: str


def tool_calls(turn: NodeState) -> Iterator[ToolCall]:
    """Yields the calls in a turn's metadata, skipping whatever there does not have the shape of one."""
    calls = node_metadata(turn).get("tool_calls")
    for call in calls if isinstance(calls, list) else []:
        if isinstance(call, dict) and isinstance(call.get("name"), str):
            call_id = call["id"] if isinstance(call.get("id"), str) else None
            arguments = call.get("arguments") or ""
            if not isinstance(arguments, str):
                arguments = orjson.dumps(arguments).decode()
            yield ToolCall(call_id, call["name"][:_MAX_NAME_CHARS], arguments)


def without_attachments(turn: NodeState, text: str) -> str:
    """Removes the references that stand for a turn's images and other attachments from its text."""
    attachments = node_metadata(turn).get("attachments")
    for reference in attachments[:_MAX_REMOVED_ATTACHMENTS] if isinstance(attachments, list) else []:
        text = text.replace(f"[{reference}]", "")
    return text


def tool_name(result: NodeState) -> str | None:
    """Returns the name that a tool's result gives for its tool, unless that reads as an order."""
    name = node_metadata(result).get("name") or node_speaker(result)
    return name[:_MAX_NAME_CHARS] if isinstance(name, str) and not looks_like_injection(name) else None


def is_marked_as_error(result: NodeState) -> bool:
    """Returns whether a tool's result says, in its metadata, that the call failed."""
    return node_metadata(result).get("is_error") is True


def reports_failure(result: NodeState, text: str, tool: str | None = None, arguments: str = "") -> bool:
    """Returns whether a tool's result is marked as an error, or reads as one for a call of that tool."""
    return is_marked_as_error(result) or failed(text, tool or tool_name(result), arguments)


def open_action(progress: Progress, turn: NodeState, call: ToolCall) -> Action:
    """Adds an action for a call that has no result yet, and returns it."""
    canonical = shown = call.arguments
    if (data := parse_json(call.arguments)) is not None:
        canonical = orjson.dumps(data, option=orjson.OPT_SORT_KEYS).decode()
        shown = " ".join(dict.fromkeys(value.text for value in json_values(data)))
    action = Action(
        name=call.name,
        arguments=clip(" ".join(shown.split()), _MAX_ARGUMENT_TOKENS),
        key=ids.derive(call.name, canonical)[:_KEY_CHARS],
        call_id=call.id and call.id[:_MAX_CALL_ID_CHARS],
        session=turn.session,
        turn=progress.turns,
        sources=[turn.id],
    )
    progress.steps.append(action)
    _drop_oldest_actions(progress)
    return action


def close_action(progress: Progress, turn: NodeState, text: str, quotable: bool) -> Literal["done", "failed"]:
    """Records a tool's result on the action of its call, and returns how the call ended.

    A result whose call is unknown gets an action of its own if it names its tool. Unless it is `quotable`,
    the action says that the result is withheld.
    """
    name = tool_name(turn)
    action = _waiting_action(progress, turn, name)
    is_failure = reports_failure(turn, text, *((action.name, action.arguments) if action else ()))
    outcome: Literal["done", "failed"] = "failed" if is_failure else "done"

    if action:
        action.sources.append(turn.id)
    elif name:
        action = open_action(progress, turn, ToolCall(None, name, ""))
        if not is_failure:  # with no arguments to go by, different results count as different calls
            action.key = ids.derive(action.key, text[:_RESULT_SAMPLE_CHARS])[:_KEY_CHARS]
    else:
        return outcome
    action.state, action.call_id = outcome, None
    action.result = _quote_result(turn, text, is_failure) if quotable else WITHHELD
    _merge_earlier_tries(progress, action)
    return outcome


def _waiting_action(progress: Progress, turn: NodeState, name: str | None) -> Action | None:
    """Returns the open action that a tool's result answers.

    Several calls may share an id. A call of the named tool comes first; then those of the latest message,
    since the agent has given the older ones up; and the calls of one message are answered in order.
    """
    call_id = node_metadata(turn).get("tool_call_id")
    wanted = ("open", turn.session, call_id and str(call_id)[:_MAX_CALL_ID_CHARS])
    waiting = [one for one in progress.steps if (one.state, one.session, one.call_id) == wanted]
    return min(waiting, key=lambda action: (bool(name) and action.name != name, -action.turn), default=None)


def _quote_result(turn: NodeState, text: str, is_failure: bool) -> str:
    """Returns the start of a result, or "" if it is a long success in JSON."""
    plain = without_attachments(turn, text)
    if not is_failure and len(plain) > _MAX_QUOTED_JSON_CHARS and parse_json(text) is not None:
        return ""
    return clip(" ".join(plain[:_RESULT_SAMPLE_CHARS].split()), _MAX_RESULT_TOKENS)


def _merge_earlier_tries(progress: Progress, action: Action) -> None:
    """Merges earlier runs of the same call into an action that has just ended.

    A failed or abandoned run counts as a try, and a run that also succeeded as a repetition. A failure
    leaves an earlier success standing as an action of its own.
    """
    for other in [other for other in progress.steps if other.key == action.key and other is not action]:
        abandoned = other.state == "open" and other.turn < action.turn
        if abandoned or other.state == "failed":
            action.tries += other.tries
            action.error = other.result or other.error
            action.sources = [*other.sources[-1:], *action.sources]
        elif other.state == action.state:
            action.times += other.times
            action.error = action.error or other.error
        else:
            continue
        progress.steps = [kept for kept in progress.steps if kept is not other]


def _drop_oldest_actions(progress: Progress) -> None:
    """Keeps the list within its bound. Successes go first, and are then only counted by their tool's name."""
    earlier = progress.earlier
    while len(progress.steps) > _MAX_ACTIONS:
        oldest = next((action for action in progress.steps if action.state == "done"), progress.steps[0])
        progress.steps = [action for action in progress.steps if action is not oldest]
        if oldest.state == "done" and (oldest.name in earlier or len(earlier) < _MAX_EARLIER_TOOLS):
            earlier[oldest.name] = earlier.get(oldest.name, 0) + oldest.times
