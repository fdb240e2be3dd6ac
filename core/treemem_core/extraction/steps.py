"""Pairs tool calls with their results, and tells a failure from a success."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from treemem_core.text.values import leaves, parsed
from treemem_core.tree.progress import Progress, Step
from treemem_core.tree.sheet import clip
from treemem_core.tree.state import NodeState
from treemem_schemas import ids

_MOST_STEPS, _ARGUMENT_TOKENS, _RESULT_TOKENS, _SHORT = 40, 50, 50, 200
_OPENS_A_FAILURE = re.compile(
    r"\W{0,3}(?:(?:\w+[ .]){0,2}\w*(?:error|exception)\b(?=\W*$|\s*[:(\[-]| (?:\d|code|executing|calling"
    r"|while|occurred))"
    r"|error\b(?! (?:rate|count|log|handling)s?\b)|traceback \(|fail(?:ed|ure)\b|fatal\b|an error\b|invalid\b"
    r"|(?:http(?:/[\d.]+)?|status(?: code)?:?) [45]\d\d\b|[45]\d\d (?:bad|unauth|forbid|not|too|internal"
    r"|service|gate|conf)"
    r"|错误|失败|异常[:：]|出错)",
    re.IGNORECASE,
)
_FAILS = re.compile(
    r"\b(?:failed|timed out|time-?out\b(?! ?(?:[=:]|is|set|of))|denied|declined|refused|rejected|not found"
    r"|unavailable"
    r"|unable to|could not|couldn't|cannot|unauthori[sz]ed|forbidden|rate.?limit(?:ed| exceeded)|no such file"
    r"|exit (?:code|status):? [1-9]\d*)\b|失败|超时|错误|出错|无法|拒绝|未找到|不存在|不可用|不足",
    re.IGNORECASE,
)
_NO_FAILURE = re.compile(
    r"\b(?:0|no|zero|without) (?:\w+ )?(?:fail\w*|errors?)|(?:失败|错误)[:： ]*0\b|[无没]有?(?:错误|失败)",
    re.IGNORECASE,
)
_BAD_STATUS = {"error", "failed", "failure", "fail", "timeout", "declined", "denied", "失败", "错误"}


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


def close_step(progress: Progress, turn: NodeState, text: str) -> bool:
    """Gives a result to its call, and says whether that failed."""
    metadata = metadata_of(turn)
    given = metadata.get("name") or (turn.content or {}).get("speaker")
    name, call_id = given if isinstance(given, str) else None, metadata.get("tool_call_id")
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
    _absorb(progress, step)
    return failure


def failed(text: str) -> bool:
    data = parsed(text)
    if isinstance(data, dict):
        fields = {key.lower().replace("_", ""): value for key, value in data.items()}
        codes = [fields.get(name) for name in ("status", "statuscode", "code", "httpstatus")]
        # A record that was fetched may itself have a `status` of "failed".
        statuses = [fields.get(name) for name in ("status", "result")] if len(fields) <= 4 else []
        return (
            any(
                fields.get(name)
                for name in ("error", "errors", "iserror", "errorcode", "errcode", "exception")
            )
            or any(fields.get(name) is False for name in ("success", "ok", "succeeded"))
            or any(fields.get(name) for name in ("exitcode", "returncode"))
            or any(type(code) is int and 400 <= code < 600 for code in codes)
            or any(isinstance(status, str) and status.lower() in _BAD_STATUS for status in statuses)
        )
    start = _NO_FAILURE.sub("", text[: 2 * _SHORT])
    return data is None and bool(
        _OPENS_A_FAILURE.match(start) or (len(text) <= _SHORT and _FAILS.search(start))
    )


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
