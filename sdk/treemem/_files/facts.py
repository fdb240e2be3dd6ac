"""Turns rows of facts, and mem0's memories, into events."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from treemem._files.dates import Dates
from treemem._files.items import Item, Options, Record, fingerprint, names_in, on_line, tidy
from treemem_schemas import ids
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event

Make = Callable[[dict[str, Any]], Event]

_TYPES = {"事实": "fact", "偏好": "preference", "约束": "constraint", "目标": "goal", "结果": "result"}
_TYPES |= {"经验": "experience", "摘要": "summary", "状态": "task_state", "观察": "observation"}
_SOURCES = {
    "用户": "user",
    "系统": "system",
    "助手": "agent",
    "工具": "tool",
    "网页": "web",
    "assistant": "agent",
}
_TRUTH = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0", "x", "是", "真"], True)
_TRUTH |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0", "否", "假"], False)
_TIME_OF_DAY = ("time", "时间", "時間")
_MEM0_OWN = ("id", "memory", "metadata", "categories", "hash", "score", "structured_attributes")
_MOMENT = 0.001


def facts(records: Iterable[Record], options: Options, dates: Dates, make: Make) -> Iterator[Item]:
    seen = Counter[str]()
    for line, value, *_ in records:
        with on_line(line):
            arguments = _fact(value, dates, line)
            event = make({"task": options.task} | arguments)
        key = fingerprint(options.idempotency_key, event.data)
        if "key" in arguments:  # a slot that goes back to an earlier value is written again
            seen[key] += 1
        yield Item(line, replace(event, id=ids.derive("fact", key, str(seen[key]))))


def memories(
    records: Iterable[Record], options: Options, dates: Dates, make: Make, users: set[str]
) -> Iterator[Item]:
    """mem0's id is the key, so a later export makes a new version of a memory that has changed."""
    for line, value, *_ in records:
        with on_line(line):
            if not isinstance(value.get("memory"), str):
                raise InvalidInput("it has no `memory`, as each of mem0's has")
            time = value.get("updated_at") or value.get("created_at")
            others = {name: v for name, v in value.items() if name not in _MEM0_OWN and not _blank(v)}
            for name in others.keys() & {"created_at", "updated_at"}:
                others[name] = dates.read(others[name], line).isoformat()
            arguments = {
                "text": value["memory"],
                "key": None if _blank(value.get("id")) else f"mem0:{value['id']}",
                "task": options.task,
                "tags": _list(value.get("categories") or []) or None,
                "metadata": others | _object(value.get("metadata") or {}) or None,
                "source": "agent" if "assistant" in (value.get("attributed_to"), value.get("role")) else None,
                "at": dates.read(time, line) if time else None,
            }
            event = make(arguments)
            key = fingerprint(options.idempotency_key, event.data)
            if last_day := value.get("expiration_date"):  # on which mem0 still shows it
                left = dates.read(last_day, line) - datetime.now(UTC) + timedelta(days=1)
                event = make(arguments | {"ttl": min(max(left.total_seconds(), _MOMENT), 99 * 365 * 86400)})
        users.update([str(value["user_id"])] if value.get("user_id") else [])
        yield Item(line, replace(event, id=ids.derive("mem0", key)))


def time_in(value: dict[str, Any], name: str) -> Any:
    """Takes a record's time out of it. A sheet may have the day in one column and the hour in another."""
    time = value.pop(name)
    hour = next((other for other in value if tidy(other) in _TIME_OF_DAY), None)
    if time and hour and ":" not in str(time) and re.match(r"\D{0,3}[0-9]{1,2}:[0-9]{2}", str(value[hour])):
        return f"{time} {value.pop(hour)}"
    return time


def _fact(record: dict[str, Any], dates: Dates, line: int) -> dict[str, Any]:
    names, rest = names_in(record), dict(record)
    if "text" not in names:
        raise InvalidInput("it has no field named text, memory, fact, content or 内容")
    arguments = {"text": rest.pop(names["text"])}
    if _blank(arguments["text"]):
        raise InvalidInput("the text is empty")
    if "at" in names and not _blank(time := time_in(rest, names["at"])):
        arguments["at"] = dates.read(time, line)
    for field, read in _READERS.items():
        if field in names and not _blank(given := rest.pop(names[field])):
            try:
                arguments[field] = read(given)
            except (ValueError, KeyError, OverflowError, RecursionError):
                raise InvalidInput(f"{field}: {str(given)[:40]!r} is not {_EXPECTED[read]}") from None
    others = {name: value for name, value in rest.items() if not _blank(value)}
    return arguments | {"metadata": others | arguments.get("metadata", {}) or None}


def _blank(value: Any) -> bool:
    return value is None or value in ("", [], {})


def _name(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _number(value: Any) -> float:
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text):  # a thousand, or one
        raise ValueError
    text = text.replace(",", ".")
    return round(float(text[:-1]) / 100, 12) if text.endswith("%") else float(text)


def _truth(value: Any) -> bool:
    return _TRUTH[tidy(str(value))]


def _list(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.startswith("[") and value.endswith("]"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):  # as Python prints one
            return [tag.strip("'") for tag in _list(value[1:-1])]
    return [tag.strip() for tag in re.split(r"[,;|，；、\n]", value) if tag.strip()]


def _object(value: Any) -> dict[str, Any]:
    try:
        found = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise InvalidInput("metadata: expected a JSON object")
    return found


def _word(known: dict[str, str]) -> Callable[[Any], str]:
    return lambda value: known.get(word := tidy(str(value)), word)


_READERS: dict[str, Callable[[Any], Any]] = {
    "type": _word(_TYPES),
    "source": _word(_SOURCES),
    "pinned": _truth,
    "metadata": _object,
    **dict.fromkeys(["key", "task", "path"], _name),
    **dict.fromkeys(["tags", "entities"], _list),
    **dict.fromkeys(["importance", "confidence", "ttl"], _number),
}
_EXPECTED: dict[object, str] = {_number: "a plain number, such as 0.8 or 3600", _truth: "true or false"}
