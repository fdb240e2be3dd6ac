"""Converts between an item of a LangGraph store and a node.

The namespace becomes a path under `store`, and the item's key becomes the node's key. The value is kept in
the metadata, and the node's text exists only to be searched.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any, Final

from langgraph.store.base import PutOp, get_text_at_path

from treemem import InvalidInput, Node
from treemem_schemas.fields import json_depth
from treemem_schemas.ids import escape_segment, unescape_segment

# Extraction never merges or supersedes a `result`, and its weight stays above every preset's threshold.
NODE_TYPE: Final = "result"
_ROOT_PATH = "store"
_HASHED_PREFIX = "%#"
_VALID_NAME = re.compile(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}")
# These names of fields say nothing about their values, so the text leaves them out.
_GENERIC_FIELDS = ("text", "content")
# A field's name is repeated before each member of its list, so a long one is cut short.
_MAX_LABEL_CHARS = 200


def node_address(namespace: Sequence[str], key: str) -> dict[str, Any]:
    """Returns the `path` and the `key` of an item's node."""
    return {"path": namespace_path(namespace), "key": _encode_name(key)}


def namespace_path(namespace: Sequence[str]) -> str:
    """Returns the path of the branch that holds a namespace's items."""
    return "/".join([_ROOT_PATH, *map(_encode_name, namespace)])


def prefix_tag(prefix: Sequence[str]) -> str:
    """Returns the tag of the searchable items under a prefix. As a hash, it is short and is never masked."""
    return f"ns{_hash(namespace_path(prefix))[:24]}"


def remember_arguments(op: PutOp, fields: Sequence[str] | None, max_text_bytes: int) -> dict[str, Any]:
    """Returns the arguments of `remember` for a put. `fields` are indexed unless the put names its own."""
    if not isinstance(op.value, Mapping):
        raise InvalidInput(f"an item's value must be a dict, not {type(op.value).__name__}")
    value = dict(op.value)
    try:
        json_depth(value)
    except ValueError as error:
        raise InvalidInput(f"the value {error}") from None
    text = "" if op.index is False else _search_text(value, fields if op.index is None else op.index).strip()
    prefixes = [op.namespace[:depth] for depth in range(len(op.namespace) + 1)]
    return node_address(op.namespace, op.key) | {
        "text": truncate(text, max_text_bytes) or "(not indexed)",
        "type": NODE_TYPE,
        "tags": list(map(prefix_tag, prefixes)) if text else None,
        "metadata": {"namespace": op.namespace, "key": op.key, "value": value, "ttl_minutes": op.ttl},
        "ttl": None if op.ttl is None else timedelta(minutes=op.ttl),
    }


def truncate(text: str, max_bytes: int) -> str:
    """Returns as much of the text as fits in `max_bytes` of UTF-8."""
    return text.encode(errors="replace")[:max_bytes].decode(errors="ignore")


def is_live_item(node: Node) -> bool:
    """Returns whether the node is an item of the store that has been neither deleted nor left to expire."""
    is_in_store = node.path.partition("/")[0] == _ROOT_PATH
    is_item = is_in_store and {"namespace", "key", "value"} <= node.metadata.keys()
    has_expired = node.expires_at and node.expires_at <= datetime.now(UTC)
    return is_item and node.status == "active" and not has_expired


def namespace_of(node: Node) -> tuple[str, ...]:
    """Returns the namespace of the item that a node stores."""
    return tuple(map(_decode_name, node.path.split("/")[1:], node.metadata["namespace"]))


def item_fields(node: Node) -> dict[str, Any]:
    """Returns the arguments of LangGraph's `Item` for a node."""
    return {
        "namespace": namespace_of(node),
        "key": _decode_name(node.key or "", node.metadata["key"]),
        "value": node.metadata["value"],
        "created_at": node.created_at,
        "updated_at": node.at,  # A refresh of the TTL moves the node's `updated_at`, but not its `at`.
    }


def _encode_name(text: str) -> str:
    """Escapes a label or a key. One that treemem does not allow (empty, long or of two lines) is hashed."""
    name = escape_segment(text)
    return name if _VALID_NAME.fullmatch(name) else _HASHED_PREFIX + _hash(text)


def _decode_name(name: str, metadata_copy: str) -> str:
    """Undoes `_encode_name`. The metadata's copy may have been masked, so it is used only for a hash."""
    return metadata_copy if name.startswith(_HASHED_PREFIX) else unescape_segment(name)


def _hash(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def _search_text(value: dict[str, Any], fields: Sequence[str] | None) -> str:
    """Returns the text of the given fields, or of the whole value for `None` or LangGraph's `$`."""
    if fields is None or "$" in fields:
        return "\n".join(_labelled_lines(value, ""))
    return "\n".join(text for field in fields for text in get_text_at_path(value, field))


def _labelled_lines(value: Any, label: str) -> Iterator[str]:
    """Yields a line such as "city: Oslo" for each plain value that a JSON value holds."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _labelled_lines(child, label if name in _GENERIC_FIELDS else name[:_MAX_LABEL_CHARS])
    elif isinstance(value, list | tuple):
        for child in value:
            yield from _labelled_lines(child, label)
    elif value is not None:
        yield f"{label}: {value}" if label else str(value)
