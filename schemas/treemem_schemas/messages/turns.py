"""Groups the parts of a message into turns, by who said them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, get_args

from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import Role
from treemem_schemas.messages.formats import read_message, read_parts, read_result_content
from treemem_schemas.messages.harness import split_harness_text
from treemem_schemas.messages.parts import Call, Link, Message, Omitted, Part, Result, Untrusted
from treemem_schemas.messages.values import as_mapping

T = TypeVar("T")
_ROLES = {role: role for role in get_args(Role)} | {"model": "assistant", "function": "tool"}
# Among the tools that a provider runs, these read the web.
_WEB_TOOL = re.compile("web|google|url|brows", re.IGNORECASE)


@dataclass
class Turn:
    """What one speaker said or one tool returned. It becomes one observation.

    Attributes:
        result: For a tool's result, the call that it answers and how that ended.
        extract: False if no memory or progress is to be drawn from it.
        continues: Whether it belongs to the assistant's turn before it.
        is_chat_result: Whether it is a tool's message in OpenAI's chat format, to which no name is added.
    """

    role: str
    content: list[str | Link] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    speaker: Any = None
    result: Result | None = None
    extract: bool = True
    continues: bool = False
    is_chat_result: bool = False

    @property
    def is_from_web(self) -> bool:
        """Whether it is the result of a search or a fetch that the model's provider ran."""
        return bool(self.result and self.result.from_provider and _WEB_TOOL.search(str(self.result.name)))


def read_turns(value: Any) -> list[Turn]:
    """Returns the turns in one message, or raises `InvalidInput`. A message of reasoning alone has none."""
    fields = as_mapping(value)
    message = read_message(fields)
    if not isinstance(message.role, str) or message.role not in _ROLES:
        raise InvalidInput(f"role: expected one of {', '.join(get_args(Role))}")
    turns = _group(replace(message, role=_ROLES[message.role]))
    if turns:
        turns[0].continues = message.continues and turns[0].role == "assistant"
        turns[0].is_chat_result = fields.get("role") == "tool" and "tool_call_id" in fields
    return turns


def link_turns(turns: Iterable[tuple[T, Turn]]) -> Iterator[tuple[T, Turn]]:
    """Joins each call to the assistant's turn that it continues, and gives each result its tool's name.

    A turn comes with a label, such as its line in a file. A joined turn keeps its first label.
    """
    held: tuple[T, Turn] | None = None
    open_calls: dict[str, Call] = {}
    for label, turn in turns:
        open_calls |= {call.id: call for call in turn.calls if isinstance(call.id, str)}
        result = turn.result
        call = open_calls.pop(result.call_id, None) if result and isinstance(result.call_id, str) else None
        if result and call and not turn.is_chat_result:
            from_provider = result.from_provider or call.to_provider
            turn.result = replace(result, name=result.name or call.name, from_provider=from_provider)
        if held and turn.continues and held[1].role == "assistant":
            held[1].calls += turn.calls
            continue
        if held:
            yield held
        held = label, turn
    if held:
        yield held


def _group(message: Message) -> list[Turn]:
    """Returns a turn for each result and untrusted text, and one for all that is said between two results."""
    parts = read_parts(message.parts)
    turns: list[Turn] = []
    open_turns: dict[str, Turn] = {}

    def turn_of(role: str) -> Turn:
        if role not in open_turns:
            open_turns[role] = Turn(role, speaker=message.speaker if role == message.role else None)
            turns.append(open_turns[role])
        return open_turns[role]

    for part in _split_user_text(parts) if message.role == "user" else parts:
        match part:
            case Result():
                turns.append(Turn("tool", read_result_content(part.content), result=part))
                open_turns.clear()
            case Untrusted():
                turns.append(Turn("tool", [part.text], extract=part.is_output))
            case Call():
                turn_of("assistant").calls.append(part)
            case Link() | str() if part:
                turn_of(message.role).content.append(part)
    if not turns and Omitted() not in parts:
        turn_of(message.role)
    return turns


def _split_user_text(parts: list[Part]) -> Iterator[Part]:
    for part in parts:
        yield from split_harness_text(part) if isinstance(part, str) else [part]
