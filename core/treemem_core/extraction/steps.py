"""Pairs tool calls with their results, and tells a failure from a success."""

from collections.abc import Iterator
from typing import Any

import orjson

from treemem_core.extraction.tool_failures import failed
from treemem_core.extraction.values import leaves, parsed
from treemem_core.languages.tokens import clip
from treemem_core.prompts.briefing import WITHHELD
from treemem_core.prompts.progress import Progress, Step
from treemem_core.tree.state import NodeState
from treemem_schemas import ids
from treemem_schemas.prompt_injection import looks_like_injection

_MOST_STEPS, _ARGUMENT_TOKENS, _RESULT_TOKENS, _SHORT = 40, 50, 50, 200


def metadata_of(turn: NodeState) -> dict[str, Any]:
    metadata: dict[str, Any] = (turn.content or {}).get("metadata") or {}
    return metadata


def without_attachments(turn: NodeState, text: str) -> str:
    attachments = metadata_of(turn).get("attachments")
    for reference in attachments if isinstance(attachments, list) else []:
        text = text.replace(f"[{reference}]", "")
    return text


def calls_of(turn: NodeState) -> Iterator[tuple[str | None, str, str]]:
    """Each call's id, name and arguments. Metadata is a writer's to fill, so nothing about it is assumed."""
    calls = metadata_of(turn).get("tool_calls")
    for call in calls if isinstance(calls, list) else []:
        if isinstance(call, dict) and isinstance(name := call.get("name"), str):
            given = call.get("arguments") or ""
            arguments = given if isinstance(given, str) else orjson.dumps(given).decode()
            yield call["id"] if isinstance(call.get("id"), str) else None, name[:64], arguments


def open_step(progress: Progress, turn: NodeState, call_id: str | None, name: str, arguments: str) -> Step:
    data = parsed(arguments)
    plain = arguments if data is None else orjson.dumps(data, option=orjson.OPT_SORT_KEYS).decode()
    shown = arguments if data is None else " ".join(dict.fromkeys(leaf.text for leaf in leaves(data)))
    step = Step(
        name=name,
        arguments=clip(" ".join(shown.split()), _ARGUMENT_TOKENS),
        key=ids.derive(name, plain)[:12],
        call_id=call_id and call_id[:128],
        session=turn.session,
        turn=progress.turns,
        sources=[turn.id],
    )
    progress.steps.append(step)
    _trim(progress)
    return step


def close_step(progress: Progress, turn: NodeState, text: str, quotable: bool) -> bool:
    """Gives a result to its call, and says whether that failed."""
    metadata = metadata_of(turn)
    given = metadata.get("name") or (turn.content or {}).get("speaker")
    name = given if isinstance(given, str) and not looks_like_injection(given) else None
    call_id = metadata.get("tool_call_id")
    failure = metadata.get("is_error") is True or failed(text)
    waiting = [
        step
        for step in progress.steps
        if (step.state, step.session) == ("open", turn.session)
        and step.call_id == (call_id and str(call_id)[:128])
    ]
    # Calls that share an id are answered in order. The latest message's come first: older ones were given up.
    if step := min(waiting, key=lambda s: (bool(name) and s.name != name, -s.turn), default=None):
        step.sources.append(turn.id)
    elif name:
        step = open_step(progress, turn, None, name[:64], "")
        step.key = step.key if failure else ids.derive(step.key, text[:1000])[:12]
    else:
        return failure
    data = parsed(text)
    text = without_attachments(turn, text)
    worth_quoting = failure or data is None or len(text) <= _SHORT
    step.state, step.call_id = "failed" if failure else "done", None
    step.result = clip(" ".join(text[:1000].split()), _RESULT_TOKENS) if worth_quoting else ""
    step.result = step.result if quotable else WITHHELD
    _absorb(progress, step)
    return failure


def _absorb(progress: Progress, step: Step) -> None:
    """A retry takes the place of the tries before it. A failure leaves an earlier success standing."""
    for other in [s for s in progress.steps if s.key == step.key and s is not step]:
        gave_up = other.state == "open" and other.turn < step.turn
        if gave_up or other.state == "failed":
            step.tries += other.tries
            step.error, step.sources = other.result or other.error, [*other.sources[-1:], *step.sources]
        elif other.state == step.state:
            step.times += other.times
            step.error = step.error or other.error
        else:
            continue
        progress.steps = [s for s in progress.steps if s is not other]


def _trim(progress: Progress) -> None:
    while len(progress.steps) > _MOST_STEPS:
        oldest = min(progress.steps, key=lambda step: step.state != "done")
        progress.steps = [step for step in progress.steps if step is not oldest]
        if oldest.state == "done":
            progress.earlier[oldest.name] = progress.earlier.get(oldest.name, 0) + oldest.times
