"""Turns the records of a chat log into observations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, NamedTuple, get_args

from treemem._files.dates import DateReader
from treemem._files.facts import pop_time
from treemem._files.names import normalise_name, resolve_fields
from treemem._files.records import ImportOptions, Item, Record, errors_on_line, fingerprint
from treemem_schemas import ids
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event, Observed
from treemem_schemas.fields import Role, validated
from treemem_schemas.messages import langchain
from treemem_schemas.messages.stored import make_observation
from treemem_schemas.messages.turns import Turn, link_turns, read_turns

# The role that each word in a file stands for.
ROLES = {role: role for role in (*get_args(Role), "function")} | {"human": "user", "ai": "assistant"}
ROLES |= {"用户": "user", "助手": "assistant", "系统": "system", "工具": "tool"}
_OTHER_CONTENT_FIELDS = ("tool_calls", "function_call", "refusal", "parts")
_MAX_OPENING_TURNS = 8


class _Place(NamedTuple):
    """Where a message is in the file, and when and in which session it was said."""

    line: int
    at: Any
    session: str | None
    extract: bool


class _Turn(NamedTuple):
    """A message as an event, before it has its final session and id."""

    line: int
    event: Event
    data: Observed


def read_chats(
    records: Iterable[Record], options: ImportOptions, dates: DateReader, tenant: str, params: dict[str, Any]
) -> Iterator[Item]:
    """Yields an observation for each turn. `params` are the arguments of `observe` that all share.

    An event's id is a hash of its message and of all that came before it in its conversation. So a repeated
    "ok" is kept, and importing a log that has grown adds only its new messages.
    """
    last_hashes: dict[str, str] = {}
    times_named = Counter[str]()
    for _, group in groupby(records, attrgetter("group")):
        turns = _read_turns(group, dates, tenant, params)
        opening = _take_opening(turns)
        default_session = f"chat-{fingerprint([turn.data for turn in opening])[:12]}"
        times_named[default_session] += 1
        if times_named[default_session] > 1:
            default_session += f"-{times_named[default_session]}"
        for line, event, data in chain(opening, turns):
            session = data.session or default_session
            data = data.model_copy(update={"session": options.session or session})
            # The caller's name for the session is the better seed, because the opening may yet grow.
            seed = options.session if options.session and not last_hashes else session
            previous = last_hashes.get(session) or (options.idempotency_key, seed)
            last_hashes[session] = fingerprint(previous, data)
            yield Item(line, replace(event, id=ids.derive("message", last_hashes[session]), data=data))


def _take_opening(turns: Iterator[_Turn]) -> list[_Turn]:
    """Takes the turns up to the first reply to a user. A conversation without an id is named after them."""
    opening: list[_Turn] = []
    for turn in turns:
        opening.append(turn)
        is_reply = turn.data.role == "assistant" and any(earlier.data.role == "user" for earlier in opening)
        if is_reply or len(opening) == _MAX_OPENING_TURNS:
            break
    return opening


def _read_turns(
    records: Iterable[Record], dates: DateReader, tenant: str, params: dict[str, Any]
) -> Iterator[_Turn]:
    """Yields the turns of one list, as events."""
    for session, messages in groupby(_read_messages(records, dates), lambda labelled: labelled[0].session):
        for place, turn in link_turns(messages):
            with errors_on_line(place.line):
                turn.extract &= place.extract
                event = make_observation(turn, tenant, params | {"at": place.at, "session": session})
            yield _Turn(place.line, event, validated(Observed, event.data))


def _read_messages(records: Iterable[Record], dates: DateReader) -> Iterator[tuple[_Place, Turn]]:
    """Yields the turns in each message. A message without a time or a session takes its conversation's."""
    conversation: Mapping[str, Any] | None = None
    for record in records:
        if record.conversation is not conversation:  # It may have many fields, so it is searched only once.
            conversation, names = record.conversation, resolve_fields(record.conversation)
            default_time = conversation.get(names.get("at", ""))
            default_session = conversation.get(names.get("session", "id"))
        message, names = dict(record.fields), resolve_fields(record.fields)
        with errors_on_line(record.line):
            if "role" in names or not _may_lack_role(message):
                _use_standard_names(message, names)
            time = pop_time(message, names["at"]) if "at" in names else default_time
            session = message.get(names.get("session", "")) or default_session
            at = dates.read_as_written(time, record.line) if time else None
            place = _Place(record.line, at, None if session in (None, "") else str(session), record.extract)
            turns = read_turns(message)
        for turn in turns:
            yield place, turn


def _use_standard_names(message: dict[str, Any], names: Mapping[str, str]) -> None:
    """Gives a message the fields `role` and `content`, which a table may call by other names."""
    if not (role := message.get(names.get("role", ""))):
        raise InvalidInput("it has no role, as each chat message has")
    if "text" not in names and message.keys().isdisjoint(_OTHER_CONTENT_FIELDS):
        raise InvalidInput("it has no content")
    role = normalise_name(str(role))
    message["role"] = ROLES.get(role, role)
    message.setdefault("content", message.get(names.get("text", "")))


def _may_lack_role(fields: Mapping[str, Any]) -> bool:
    """Returns whether a record is shaped as the messages of LangChain, Gemini or OpenAI's Responses are."""
    return "parts" in fields or "type" in fields


def starts_sdk_chat(fields: Mapping[str, Any]) -> bool:
    """Returns whether a file's first record is a message that no role shows to be one.

    A fact may have a `type` and a `content` too, so a field that only the SDK writes must be there.
    """
    match fields:
        case (
            {"lc": _, "kwargs": _} | {"type": _, "additional_kwargs": _} | {"type": _, "data": {"content": _}}
        ):
            return langchain.read_message(fields) is not None
        case {"type": "human" | "ai", "content": _} | {"type": "reasoning", "summary": list()}:
            return True
        case {"type": str(), "call_id": _} | {"role": "model", "parts": list()}:
            return True
    return False
