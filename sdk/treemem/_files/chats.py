"""Turns chat logs into observations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, NamedTuple, get_args

from treemem._files.dates import Dates
from treemem._files.facts import time_in
from treemem._files.items import Item, Options, Record, fingerprint, names_in, on_line, tidy
from treemem_schemas import ids
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event, Observed
from treemem_schemas.fields import Role, validated
from treemem_schemas.messages import observations

ROLES = {
    "human": "user",
    "ai": "assistant",
    "用户": "user",
    "助手": "assistant",
    "系统": "system",
    "工具": "tool",
}
ROLES |= {role: role for role in (*get_args(Role), "function")}
_LONGEST_OPENING = 8


class _Turn(NamedTuple):
    line: int
    event: Event
    data: Observed


def chats(
    records: Iterable[Record], options: Options, dates: Dates, tenant: str, writer: Mapping[str, Any]
) -> Iterator[Item]:
    """A message's id rests on all before it, so a repeated "ok" is kept and a longer log adds its end."""
    last: dict[str, str] = {}
    openings = Counter[str]()
    for _, group in groupby(records, attrgetter("group")):
        turns = (_turn(record, dates, tenant, {**writer, "task": options.task}) for record in group)
        opening = _opening(turns)
        name = f"chat-{fingerprint([turn.data for turn in opening])[:12]}"
        openings[name] += 1
        name += f"-{openings[name]}" if openings[name] > 1 else ""
        for line, event, data in chain(opening, turns):
            own = data.session or name
            data = data.model_copy(update={"session": options.session or own})
            # A session that the owner names is not named after its opening, which may yet grow.
            start = options.session if options.session and not last else own
            last[own] = fingerprint(last.get(own) or (options.idempotency_key, start), data)
            yield Item(line, replace(event, id=ids.derive("message", last[own]), data=data))


def _opening(turns: Iterator[_Turn]) -> list[_Turn]:
    """Up to the first reply to a user, which is what names a conversation that has no id."""
    found: list[_Turn] = []
    for turn in turns:
        found.append(turn)
        replied = turn.data.role == "assistant" and any(one.data.role == "user" for one in found)
        if replied or len(found) == _LONGEST_OPENING:
            break
    return found


def _turn(record: Record, dates: Dates, tenant: str, shared: dict[str, Any]) -> _Turn:
    message, around = dict(record.value), record.around
    names, outer = names_in(message), names_in(around)
    with on_line(record.line):
        if not (role := message.get(names.get("role", ""))):
            raise InvalidInput("it has no role, as each chat message has")
        if "text" not in names and not message.keys() & {"tool_calls", "function_call", "refusal"}:
            raise InvalidInput("it has no content")
        time = time_in(message, names["at"]) if "at" in names else around.get(outer.get("at", ""))
        session = message.get(names.get("session", "")) or around.get(outer.get("session", "id"))
        shared |= {
            "at": dates.read(time, record.line) if time else None,
            "session": None if session in (None, "") else str(session),
        }
        message["role"] = ROLES.get(word := tidy(str(role)), word)
        message.setdefault("content", message.get(names.get("text", "")))
        try:
            (event,) = observations([message], tenant, shared)
        except InvalidInput as error:
            raise InvalidInput(str(error).removeprefix("message 0: ")) from None
    return _Turn(record.line, event, validated(Observed, event.data))
