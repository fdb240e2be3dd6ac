"""How an item of a LangGraph store is kept as a node."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any, Final

from langgraph.store.base import PutOp, get_text_at_path

from treemem import InvalidInput, Node
from treemem_schemas.fields import json_depth
from treemem_schemas.ids import escape_segment, unescape_segment
from treemem_schemas.limits import Limits

# Extraction never merges or supersedes a result, and its weight stays above every preset's threshold.
TYPE: Final = "result"
_ROOT, _HASHED = "store", "%#"
_PLAIN = re.compile(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}")
_SAY_NOTHING = ("text", "content")


def address(namespace: Sequence[str], key: str) -> dict[str, Any]:
    return {"path": path_of(namespace), "key": _name(key)}


def tag(prefix: Sequence[str]) -> str:
    """Marks the searchable items under a prefix. A hash, so that neither length nor masking matters."""
    return f"ns{_hash(path_of(prefix))[:24]}"


def arguments(op: PutOp, fields: Sequence[str] | None) -> dict[str, Any]:
    """Those of `remember`. The text is for search alone; the value is in the metadata."""
    if not isinstance(op.value, Mapping):
        raise InvalidInput(f"an item's value must be a dict, not {type(op.value).__name__}")
    value = dict(op.value)
    try:
        json_depth(value)
    except ValueError as error:
        raise InvalidInput(f"the value {error}") from None
    text = "" if op.index is False else _text(value, fields if op.index is None else op.index).strip()
    prefixes = [op.namespace[:depth] for depth in range(len(op.namespace) + 1)]
    return address(op.namespace, op.key) | {
        "text": clipped(text) or "(not indexed)",
        "type": TYPE,
        "tags": list(map(tag, prefixes)) if text else None,
        "metadata": {"namespace": op.namespace, "key": op.key, "value": value, "ttl_minutes": op.ttl},
        "ttl": None if op.ttl is None else timedelta(minutes=op.ttl),
    }


def clipped(text: str) -> str:
    limits = Limits.from_env()
    return text.encode(errors="replace")[: min(limits.memory_bytes, limits.query_bytes)].decode(
        errors="ignore"
    )


def is_live(node: Node) -> bool:
    is_item = node.path.partition("/")[0] == _ROOT and {"namespace", "key", "value"} <= node.metadata.keys()
    return (
        is_item and node.status == "active" and not (node.expires_at and node.expires_at <= datetime.now(UTC))
    )


def namespace_of(node: Node) -> tuple[str, ...]:
    return tuple(map(_original, node.path.split("/")[1:], node.metadata["namespace"]))


def fields_of(node: Node) -> dict[str, Any]:
    """Those of an `Item`. A refresh of the TTL moves the node's `updated_at`, and not its `at`."""
    return {
        "namespace": namespace_of(node),
        "key": _original(node.key or "", node.metadata["key"]),
        "value": node.metadata["value"],
        "created_at": node.created_at,
        "updated_at": node.at,
    }


def path_of(namespace: Sequence[str]) -> str:
    return "/".join([_ROOT, *map(_name, namespace)])


def _name(text: str) -> str:
    """LangGraph allows names that treemem does not: empty, long, or with line breaks."""
    return name if _PLAIN.fullmatch(name := escape_segment(text)) else _HASHED + _hash(text)


def _original(name: str, in_metadata: str) -> str:
    """The metadata's copy may have been masked, so it serves only where it must."""
    return in_metadata if name.startswith(_HASHED) else unescape_segment(name)


def _hash(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def _text(value: dict[str, Any], fields: Sequence[str] | None) -> str:
    if fields is None or "$" in fields:
        return "\n".join(_lines(value, ""))
    return "\n".join(text for field in fields for text in get_text_at_path(value, field))


def _lines(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _lines(inner, name if key in _SAY_NOTHING else key)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _lines(inner, name)
    elif value is not None:
        yield f"{name}: {value}" if name else str(value)
