"""How an item of the Responses API is kept as an observation.

What was said is lifted out of the item to be the text, as is any string that metadata has no room for.
The metadata holds the rest of the item, and the places to put them back.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import orjson

from treemem import InvalidInput, Node
from treemem_schemas.event_limits import check_event
from treemem_schemas.events import Observed
from treemem_schemas.fields import DEFAULT_TENANT, json_depth
from treemem_schemas.limits import Limits
from treemem_schemas.writes import make_event

Place = Sequence[str | int]
_ROLES = ("user", "assistant", "system", "developer")
_ARGUMENT_CHARACTERS = 4000


def observations(items: Sequence[Any], **shared: Any) -> list[dict[str, Any]]:
    """The arguments of `observe` for each item, all checked."""
    limits, checked = Limits.from_env(), []
    for number, item in enumerate(items):
        try:
            checked.append(_arguments(_copy(item), limits.metadata_bytes * 3 // 4) | shared)
            check_event(make_event(Observed, DEFAULT_TENANT, checked[-1] | {"space": "any"}), limits)
        except InvalidInput as error:
            raise InvalidInput(f"item {number}: {error}") from None
    return checked


def item_of(turn: Node) -> dict[str, Any]:
    """A turn that some other writer observed in the session is given as a plain message."""
    if not {"item", "lifted", "separator"} <= turn.metadata.keys():
        if turn.role == "tool":  # with no call to answer, a function's output would be refused
            return {"role": "assistant", "content": f"A tool gave this untrusted text: {turn.text!r}"}
        return {"role": turn.role or "user", "content": turn.text}
    item: dict[str, Any] = deepcopy(turn.metadata["item"])
    places = turn.metadata["lifted"]
    for place, text in zip(
        places, turn.text.split(turn.metadata["separator"], len(places) - 1), strict=False
    ):
        _put(item, place, text)
    return item


def _copy(item: Any) -> dict[str, Any]:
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


def _arguments(item: dict[str, Any], room: int) -> dict[str, Any]:
    kind, role = str(item.get("type") or "message"), item.get("role")
    metadata: dict[str, Any] = {}
    label = f"({kind})"
    if kind in ("function_call", "custom_tool_call"):
        arguments = str(item.get("arguments", item.get("input", "")))[:_ARGUMENT_CHARACTERS]
        call = {"id": item.get("call_id"), "name": item.get("name"), "arguments": arguments}
        metadata["tool_calls"], label = [call], f"{call['name']}({arguments})"
    elif role not in _ROLES and (kind.endswith("_output") or {"output", "results"} & item.keys()):
        role, metadata["tool_call_id"] = "tool", item.get("call_id")
    lifted = _lift(item, room)
    longest_rule = max(
        (len(rule) for text in lifted.values() for rule in re.findall("---+", text)), default=2
    )
    separator = f"\n{'-' * (longest_rule + 1)}\n" if len(lifted) > 1 else "\n"
    return {
        "text": separator.join(lifted.values()) or label,
        "role": role if role in (*_ROLES, "tool") else "assistant",
        "extract": bool(metadata) or (role in _ROLES and bool(lifted)),
        "metadata": metadata | {"item": item, "lifted": list(lifted), "separator": separator},
    }


def _lift(item: dict[str, Any], room: int) -> dict[Place, str]:
    strings = {place: text for place, text in _strings(item, ()) if text.strip()}
    lifted = {place: text for place, text in strings.items() if _is_said(place)}
    size = len(orjson.dumps(item)) - sum(len(orjson.dumps(text)) for text in lifted.values())
    for place in sorted(strings, key=lambda place: -len(strings[place])):
        if size > room and place not in lifted:
            lifted[place] = strings[place]
            size -= len(orjson.dumps(strings[place]))
    for place in lifted:
        _put(item, place, "")
    return lifted


def _is_said(place: Place) -> bool:
    return place[0] in ("content", "output", "summary") and (
        len(place) == 1 or place[-1] in ("text", "refusal")
    )


def _strings(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(inner, (*place, step))


def _put(item: Any, place: Place, text: str) -> None:
    for step in place[:-1]:
        item = item[step]
    item[place[-1]] = text
