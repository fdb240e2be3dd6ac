"""Reads a Codex rollout. Its messages are items of OpenAI's Responses API, which its events only repeat."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from treemem._files.readers.source import Shape, Source, message
from treemem._files.records import Item, Record, errors_on_line
from treemem_schemas.messages.turns import read_turns

_BOOKKEEPING = ("ghost_snapshot", "compaction", "compaction_summary")


class _Line(Shape):
    type: str | None = None
    timestamp: Any = None
    payload: Any = None


class _Rollback(Shape):
    num_turns: int


class _Header(NamedTuple):
    """What a rollout's first line says about its session."""

    session: str | None = None
    at: Any = None
    is_subagent: bool = False


class _Place(NamedTuple):
    """A line, with its rollout's header. `is_undone` says that a rollback took it back."""

    header: _Header
    number: int
    line: _Line
    is_undone: bool


def recognises(record: Record) -> bool:
    """Returns whether a record is a line of a rollout."""
    fields = record.fields
    if fields.get("type") in ("session_meta", "response_item"):
        return isinstance(fields.get("payload"), dict)
    return _is_early_header(record)


def read(source: Source) -> Iterator[Item]:
    """Yields the turns of a rollout, without those that were rolled back."""
    undone = _rolled_back(source)
    source.left_out.clear()  # The first pass has counted too.
    for header, places in groupby(_places(source, undone), attrgetter("header")):
        rollback_times: list[Any] = []
        messages = _messages(places, rollback_times, source)
        yield from source.conversation(f"codex:{header.session}", header.session, messages, rollback_times)


def _is_early_header(record: Record) -> bool:
    return record.fields.keys() - {"git"} == {"id", "timestamp", "instructions"}


def _lines(source: Source) -> Iterator[tuple[int, _Line]]:
    """Yields each line with its number. Early releases wrote a header and then bare items."""
    for record in source.objects():
        if "payload" not in record.fields and "type" in record.fields:
            record = record._replace(fields={"type": "response_item", "payload": record.fields})
        elif _is_early_header(record):
            record = record._replace(fields={"type": "session_meta", "payload": record.fields})
        yield record.line, source.parse(_Line, record)


def _places(source: Source, undone: set[int]) -> Iterator[_Place]:
    """Yields the lines below each header. A fork repeats its parent's header, which begins no new session."""
    header, parent = _Header(), None
    for index, (number, line) in enumerate(_lines(source)):
        match line.type, line.payload:
            case "session_meta", dict(meta):
                if not parent or meta.get("id") != parent:
                    is_subagent = isinstance(meta.get("source"), dict) and "subagent" in meta["source"]
                    session = str(meta["id"]) if meta.get("id") else None
                    header = _Header(session, meta.get("timestamp"), is_subagent)
                parent = meta.get("forked_from_id")
            case _:
                yield _Place(header, number, line, index in undone)


def _messages(places: Iterable[_Place], rollback_times: list[Any], source: Source) -> Iterator[Record]:
    """Yields the messages to import, and adds the time of each rollback to `rollback_times`."""
    for header, number, line, is_undone in places:
        match line.type, line.payload:
            case "event_msg", {"type": "thread_rolled_back"}:
                rollback_times.append(line.timestamp)
            case "response_item", _ if header.is_subagent:
                source.left_out["messages of subagents"] += 1
            case "response_item", _ if is_undone:
                source.left_out["messages that were rolled back"] += 1
            case "response_item", {"role": "developer" | "system"}:
                source.left_out["Codex's own instructions"] += 1
            case "response_item", dict(item) if item.get("type") not in _BOOKKEEPING:
                yield message(number, item, line.timestamp, {"session": header.session, "at": header.at})
            case _:
                source.left_out["lines that are no messages, such as events and settings,"] += 1


def _rolled_back(source: Source) -> set[int]:
    """Returns the indexes of the lines that a rollback undid. It counts the user's turns that it undoes."""
    undone: set[int] = set()
    turns: list[list[int]] = []
    for index, (number, line) in enumerate(_lines(source)):
        match line.type, line.payload:
            case "event_msg", {"type": "thread_rolled_back"}:
                count = source.parse(_Rollback, Record(number, line.payload)).num_turns
                for _ in range(min(count, len(turns))):
                    undone.update(turns.pop())
            case "response_item", {"role": "user"} as item if _has_users_words(item, number):
                turns.append([index])
            case "response_item", _ if turns:
                turns[-1].append(index)
    return undone


def _has_users_words(item: dict[str, Any], line: int) -> bool:
    with errors_on_line(line):
        return any(turn.role == "user" for turn in read_turns(item))
