"""Converts between an item of OpenAI's Responses API and an observation.

The item's spoken strings become the observation's text, so that they can be searched. So does any string
that would make the metadata too large. The stored metadata has three fields from which the item is rebuilt:

- `item` is the item, with those strings emptied.
- `lifted` lists the path of each of those strings within the item.
- `separator` is what stands between the strings in the text.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import count
from typing import Any

import orjson

from treemem import InvalidInput, Node
from treemem_schemas.event_limits import check_event
from treemem_schemas.events import Observed
from treemem_schemas.fields import DEFAULT_TENANT, UNTRUSTED_SOURCES, Source, json_depth
from treemem_schemas.limits import Limits
from treemem_schemas.messages.turns import Turn, read_turns
from treemem_schemas.writes import make_event

JsonPath = Sequence[str | int]
_MESSAGE_ROLES = ("user", "assistant", "system", "developer")
_MAX_ARGUMENT_CHARS = 4000


def to_observations(items: Sequence[Any], **shared: Any) -> list[dict[str, Any]]:
    """Returns the arguments of `observe` for each item, or raises `InvalidInput` if any would be refused."""
    limits, observations = Limits.from_env(), []
    for number, item in enumerate(items):
        try:
            arguments = _to_observation(_copy_as_json(item), limits.metadata_bytes * 3 // 4) | shared
            check_event(make_event(Observed, DEFAULT_TENANT, arguments | {"space": "any"}), limits)
        except InvalidInput as error:
            raise InvalidInput(f"item {number}: {error}") from None
        observations.append(arguments)
    return observations


def to_item(turn: Node) -> dict[str, Any]:
    """Rebuilds the item that a turn stores. A turn from some other writer becomes a plain message."""
    if not {"item", "lifted", "separator"} <= turn.metadata.keys():
        # OpenAI refuses a function's output that answers no call, and a page must not pass for the user.
        if turn.role == "tool" or turn.source in UNTRUSTED_SOURCES:
            return {"role": "assistant", "content": f"A tool gave this untrusted text: {turn.text!r}"}
        return {"role": turn.role or "user", "content": turn.text}
    item: dict[str, Any] = deepcopy(turn.metadata["item"])
    paths = turn.metadata["lifted"]
    texts = turn.text.split(turn.metadata["separator"], len(paths) - 1)
    for path, text in zip(paths, texts, strict=False):
        _set_at(item, path, text)
    return item


def _copy_as_json(item: Any) -> dict[str, Any]:
    """Returns a deep copy of a dict or a pydantic model, made of plain JSON values."""
    if hasattr(item, "model_dump"):
        item = item.model_dump(mode="json", exclude_unset=True)
    if not isinstance(item, Mapping):
        raise InvalidInput(f"expected a dict, not {type(item).__name__}")
    try:
        json_depth(dict(item))
    except ValueError as error:
        raise InvalidInput(f"it {error}") from None
    copied: dict[str, Any] = orjson.loads(orjson.dumps(dict(item)))
    return copied


def _to_observation(item: dict[str, Any], max_item_bytes: int) -> dict[str, Any]:
    """Returns the arguments of `observe` for one item, which it changes in place."""
    kind, role = str(item.get("type") or "message"), item.get("role")
    metadata: dict[str, Any] = {}
    placeholder = f"({kind})"
    turns = _turns_in(item)
    if role is None and len(turns) == 1 and turns[0].calls:
        call = turns[0].calls[0]
        arguments = call.arguments[:_MAX_ARGUMENT_CHARS]
        metadata["tool_calls"] = [{"id": call.id, "name": call.name, "arguments": arguments}]
        placeholder = f"{call.name}({arguments})"
    elif role not in _MESSAGE_ROLES and (kind.endswith("_output") or {"output", "results"} & item.keys()):
        role, metadata["tool_call_id"] = "tool", item.get("call_id")
    texts = _take_texts(item, max_item_bytes)
    separator = _choose_separator(list(texts.values()))
    return {
        "text": separator.join(texts.values()) or placeholder,
        "role": role if role in (*_MESSAGE_ROLES, "tool") else "assistant",
        "source": _untrusted_source(turns),
        "extract": bool(metadata) or (role in _MESSAGE_ROLES and bool(texts)),
        "metadata": metadata | {"item": item, "lifted": list(texts), "separator": separator},
    }


def _turns_in(item: dict[str, Any]) -> list[Turn]:
    """Returns the turns that `observe_messages` would find. A session also keeps what that would refuse."""
    try:
        return read_turns(item)
    except InvalidInput:
        return []


def _untrusted_source(turns: list[Turn]) -> Source | None:
    """Returns the source of an item that is untrusted in any part, since an item is stored whole."""
    if any(turn.is_from_web for turn in turns):
        return "web"
    return "tool" if any(turn.role == "tool" for turn in turns) else None


def _choose_separator(texts: list[str]) -> str:
    """Returns the shortest line of dashes that no text has, or a line feed if nothing needs separating."""
    taken = {len(dashes) for text in texts for dashes in re.findall("---+", text)}
    length = next(length for length in count(3) if length not in taken)
    return f"\n{'-' * length}\n" if len(texts) > 1 else "\n"


def _take_texts(item: dict[str, Any], max_item_bytes: int) -> dict[JsonPath, str]:
    """Empties the item's spoken strings, then its longest ones until it fits, and returns them by path."""
    strings = {path: text for path, text in _walk_strings(item, ()) if text.strip()}
    taken = {path: text for path, text in strings.items() if _is_spoken(path)}
    size = len(orjson.dumps(item)) - sum(len(orjson.dumps(text)) for text in taken.values())
    for path in sorted(strings, key=lambda path: -len(strings[path])):
        if size > max_item_bytes and path not in taken:
            taken[path] = strings[path]
            size -= len(orjson.dumps(strings[path]))
    for path in taken:
        _set_at(item, path, "")
    return taken


def _is_spoken(path: JsonPath) -> bool:
    """Returns whether the string at this path is what a user, the model or a tool said."""
    is_text = len(path) == 1 or path[-1] in ("text", "refusal")
    return is_text and path[0] in ("content", "output", "summary")


def _walk_strings(value: Any, path: JsonPath) -> Iterator[tuple[JsonPath, str]]:
    """Yields every string in a JSON value, with its path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk_strings(child, (*path, step))


def _set_at(item: Any, path: JsonPath, text: str) -> None:
    for step in path[:-1]:
        item = item[step]
    item[path[-1]] = text
