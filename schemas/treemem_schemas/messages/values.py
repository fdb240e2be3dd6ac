"""Converts the objects of SDKs to mappings, and any value in a message to text."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from treemem_schemas.errors import InvalidInput
from treemem_schemas.messages.media import data_url, with_data_url

_MAX_DEPTH = 250
# These fields hold a provider's ciphertext, which nobody else can read.
_OPAQUE_FIELDS = {"encrypted_content", "encrypted_index", "encryptedContent", "thought_signature"}


def dumped(value: Any) -> Any:
    """Returns an SDK's object as a dict, and any other value as it is."""
    return value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else value


def as_mapping(value: Any) -> Mapping[str, Any]:
    """Returns a dict or an SDK's object as a mapping, or raises `InvalidInput`."""
    if not isinstance(mapping := dumped(value), Mapping):
        raise InvalidInput(f"expected an object, not {type(value).__name__}")
    return mapping


def list_in(fields: Mapping[str, Any], name: str) -> Sequence[Any]:
    """Returns the list in a field, which may be missing, or raises `InvalidInput`."""
    if not isinstance(items := fields.get(name) or [], list | tuple):
        raise InvalidInput(f"{name}: expected a list")
    return items


def compact_text(value: Any) -> str:
    """Returns a string as it is, None as the empty string, and any other value as JSON without spaces."""
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return orjson.dumps(_as_json_value(value, _MAX_DEPTH)).decode()
    except orjson.JSONEncodeError as error:
        raise InvalidInput(f"it holds what is not JSON: {error}") from None


def spaced_text(value: Any) -> str:
    """Returns what `compact_text` does, but with JSON spaced as `json.dumps` spaces it.

    Some formats hold arguments and results as objects, and others as text. This is the text that a Python
    program would have made of the object.
    """
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(orjson.loads(compact_text(value)), ensure_ascii=False)


def _as_json_value(value: Any, depth_left: int) -> Any:
    """Returns a value with its SDK objects as dicts, its inline data as data URLs, and no ciphertext."""
    if not depth_left:
        raise InvalidInput(f"it holds what is not JSON: a value that is nested more than {_MAX_DEPTH} deep")
    value = dumped(value)
    if isinstance(value, Mapping):
        fields = with_data_url(value).items()
        return {
            name: _as_json_value(item, depth_left - 1) for name, item in fields if name not in _OPAQUE_FIELDS
        }
    if isinstance(value, list | tuple):
        return [_as_json_value(item, depth_left - 1) for item in value]
    return data_url(value, None) if isinstance(value, bytes) else value
