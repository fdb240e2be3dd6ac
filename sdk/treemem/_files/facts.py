"""Turns records of facts, and mem0's memories, into the events that `remember` would write."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from treemem._files.dates import DateReader
from treemem._files.names import normalise_name, resolve_fields
from treemem._files.records import ImportOptions, Item, Record, errors_on_line, fingerprint
from treemem_schemas import ids
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Remembered
from treemem_schemas.unicode import normalize_unicode
from treemem_schemas.writes import make_event

_TYPES = {"事实": "fact", "偏好": "preference", "约束": "constraint", "目标": "goal", "结果": "result"}
_TYPES |= {"经验": "experience", "摘要": "summary", "状态": "task_state", "观察": "observation"}
_SOURCES = {"用户": "user", "系统": "system", "助手": "agent", "工具": "tool", "网页": "web"}
_SOURCES |= {"assistant": "agent"}
_BOOLEANS = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0", "x", "是", "真"], True)
_BOOLEANS |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0", "否", "假"], False)
_TIME_OF_DAY_COLUMNS = ("time", "时间", "時間")
# The fields of mem0's that are not copied to the metadata.
_MEM0_CORE_FIELDS = ("id", "memory", "metadata", "categories", "hash", "score", "structured_attributes")
# A memory that has expired already gets the shortest TTL, because a TTL must be positive.
MIN_TTL_SECONDS = 0.001
MAX_TTL_SECONDS = 99 * 365 * 86400


def read_facts(
    records: Iterable[Record], options: ImportOptions, dates: DateReader, tenant: str, params: dict[str, Any]
) -> Iterator[Item]:
    """Yields an event for each record. `params` are the arguments of `remember` that all share.

    An event's id is a hash of its values, so the same fact is written once, wherever it stands.
    """
    times_seen = Counter[str]()
    for record in records:
        with errors_on_line(record.line):
            arguments = _parse_fact(record, dates)
            event = make_event(Remembered, tenant, params | arguments)
        digest = fingerprint(options.idempotency_key, event.data)
        if "key" in arguments:  # A key that goes back to an earlier value must be written again.
            times_seen[digest] += 1
        yield Item(record.line, replace(event, id=ids.derive("fact", digest, str(times_seen[digest]))))


def read_mem0(
    records: Iterable[Record], options: ImportOptions, dates: DateReader, tenant: str, params: dict[str, Any]
) -> Iterator[Item]:
    """Yields an event for each of mem0's memories. `params` are the arguments of `remember` that all share.

    mem0's id becomes the key, so importing a later export makes a new version of a memory that has changed.
    """
    for line, fields, *_ in records:
        with errors_on_line(line):
            if not isinstance(fields.get("memory"), str):
                raise InvalidInput("it has no `memory`, as each of mem0's has")
            time = fields.get("updated_at") or fields.get("created_at")
            extra = {name: fields[name] for name in fields if name not in _MEM0_CORE_FIELDS}
            extra = {name: value for name, value in extra.items() if not _is_blank(value)}
            for name in extra.keys() & {"created_at", "updated_at"}:
                extra[name] = dates.read(extra[name], line).isoformat()
            is_assistants = "assistant" in (fields.get("attributed_to"), fields.get("role"))
            arguments = params | {
                "text": fields["memory"],
                "key": None if _is_blank(fields.get("id")) else f"mem0:{fields['id']}",
                "tags": _parse_list(fields.get("categories") or []) or None,
                "metadata": extra | _parse_object(fields.get("metadata") or {}) or None,
                "source": "agent" if is_assistants else None,
                "at": dates.read_as_written(time, line) if time else None,
            }
            event = make_event(Remembered, tenant, arguments)
            digest = fingerprint(options.idempotency_key, event.data)  # The TTL changes, so it is left out.
            if last_day := fields.get("expiration_date"):  # mem0 still shows the memory on that day.
                remaining = dates.read(last_day, line) - datetime.now(UTC) + timedelta(days=1)
                ttl = min(max(remaining.total_seconds(), MIN_TTL_SECONDS), MAX_TTL_SECONDS)
                event = make_event(Remembered, tenant, arguments | {"ttl": ttl})
        yield Item(line, replace(event, id=ids.derive("mem0", digest)))


def pop_time(fields: dict[str, Any], name: str) -> Any:
    """Removes a record's time and returns it, joined with the time of day if that has a column of its own."""
    time = fields.pop(name)
    column = next((other for other in fields if normalise_name(other) in _TIME_OF_DAY_COLUMNS), None)
    has_time_of_day = column and re.match(r"\D{0,3}[0-9]{1,2}:[0-9]{2}", str(fields[column]))
    if time and column and has_time_of_day and ":" not in str(time):
        return f"{time} {fields.pop(column)}"
    return time


def _parse_fact(record: Record, dates: DateReader) -> dict[str, Any]:
    """Returns the arguments of `remember` for a record. Its unknown fields go in the metadata."""
    names, unread = resolve_fields(record.fields), dict(record.fields)
    if "text" not in names:
        raise InvalidInput("it has no field named text, memory, fact, content or 内容")
    arguments = {"text": unread.pop(names["text"])}
    if _is_blank(arguments["text"]):
        raise InvalidInput("the text is empty")
    if "at" in names and not _is_blank(time := pop_time(unread, names["at"])):
        arguments["at"] = dates.read_as_written(time, record.line)
    for field, parse in _PARSERS.items():
        if field in names and not _is_blank(value := unread.pop(names[field])):
            try:
                arguments[field] = parse(value)
            except ValueError as expected:
                raise InvalidInput(f"{field}: {str(value)[:40]!r} is not {expected}") from None
    extra = {name: value for name, value in unread.items() if not _is_blank(value)}
    return arguments | {"metadata": extra | arguments.get("metadata", {}) or None}


def _is_blank(value: Any) -> bool:
    return value is None or value in ("", [], {})


def _parse_name(value: Any) -> Any:
    """Turns a key, a task or a path that JSON gives as a whole number into text."""
    return str(value) if type(value) is int else value


def _parse_number(value: Any) -> float:
    """Reads 0.8, 0,8 or 80%. It refuses 3,600, in which the comma could mean thousands or decimals."""
    text = normalize_unicode("NFKC", str(value)).strip()
    if not re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text):
        text = text.replace(",", ".")
        with suppress(ValueError):
            return round(float(text[:-1]) / 100, 12) if text.endswith("%") else float(text)
    raise ValueError("a plain number, such as 0.8 or 3600")


def _parse_boolean(value: Any) -> bool:
    if (word := normalise_name(str(value))) not in _BOOLEANS:
        raise ValueError("true or false")
    return _BOOLEANS[word]


def _parse_list(value: Any) -> Any:
    """Reads a cell that holds a JSON list, a list as Python prints it, or names with separators."""
    if not isinstance(value, str):
        return value
    if is_bracketed := value.startswith("[") and value.endswith("]"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        value = value[1:-1]
    names = [name.strip() for name in re.split(r"[,;|，；、\n]", value) if name.strip()]
    return [name.strip("'") for name in names] if is_bracketed else names


def _parse_object(value: Any) -> dict[str, Any]:
    """Reads an object, or a cell that holds one as JSON."""
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) else value
    if not isinstance(value, dict):
        raise InvalidInput("metadata: expected a JSON object")
    return value


def _translate(translations: dict[str, str], value: Any) -> str:
    """Returns treemem's word for a type or a source. An unknown word is left for validation to refuse."""
    word = normalise_name(str(value))
    return translations.get(word, word)


# A parser that raises `ValueError` says in it what it expected.
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "type": partial(_translate, _TYPES),
    "source": partial(_translate, _SOURCES),
    "pinned": _parse_boolean,
    "metadata": _parse_object,
    **dict.fromkeys(["key", "task", "path"], _parse_name),
    **dict.fromkeys(["tags", "entities"], _parse_list),
    **dict.fromkeys(["importance", "confidence", "ttl"], _parse_number),
}
