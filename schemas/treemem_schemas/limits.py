"""What input is held to. Writers enforce it before the log; the fold never does, since it is settings."""

import os
import re
from dataclasses import dataclass, fields
from typing import Any, Self

from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import MAX_DEPTH, MAX_NAME

KIB = 1024
MIB = 1024 * KIB
MASKS = ("credentials", "cards", "national_ids", "phones", "emails")
_BEFORE_A_VALUE, _STRING = (b",", b":", b"["), re.compile(rb'"[^"]*"')
_CEILINGS = {"name_chars": MAX_NAME, "metadata_depth": MAX_DEPTH, "path_depth": MAX_DEPTH}


def whole_number(variable: str, default: int, most: int = 2**31 - 1, least: int = 1) -> int:
    text = os.environ.get(variable, "").strip()
    if not text:
        return default
    if not (text.isdecimal() and least <= int(text) <= most):
        raise InvalidInput(f"{variable} must be a whole number from {least} to {most}, not {text!r}")
    return int(text)


def _masks(text: str) -> tuple[str, ...]:
    """Naming a kind adds it to the usual ones, so that asking for one more never unmasks another."""
    chosen = set(Limits.masks)
    for word in text.lower().replace(",", " ").split():
        if word in ("none", "all"):
            chosen = set(MASKS if word == "all" else ())
        elif word.removeprefix("-") in MASKS:
            chosen = chosen - {word[1:]} if word.startswith("-") else chosen | {word}
        else:
            raise InvalidInput(f"TREEMEM_MASK takes all, none or any of {', '.join(MASKS)}; not {word!r}")
    return tuple(kind for kind in MASKS if kind in chosen)


@dataclass(frozen=True)
class Limits:
    event_bytes: int = 4 * MIB
    request_bytes: int = 16 * MIB
    request_values: int = 500_000
    request_events: int = 10_000
    observation_bytes: int = 2 * MIB
    memory_bytes: int = 16 * KIB
    query_bytes: int = 16 * KIB
    metadata_bytes: int = 256 * KIB
    metadata_depth: int = 32
    name_chars: int = 256
    path_depth: int = 32
    tags: int = 64
    requests_per_second: int = 2000
    tenant_requests_per_second: int = 10_000
    masks: tuple[str, ...] = MASKS[:3]

    @staticmethod
    def variable(limit: str) -> str:
        return f"TREEMEM_MAX_{limit.upper()}"

    @classmethod
    def from_env(cls) -> Self:
        given: dict[str, Any] = {
            name: whole_number(cls.variable(name), getattr(cls, name), _CEILINGS.get(name, 2**30))
            for name in (field.name for field in fields(cls) if field.type is int)
        }
        return cls(**given, masks=_masks(os.environ.get("TREEMEM_MASK", "")))

    def check(self, limit: str, what: str, size: int) -> None:
        if size > (most := getattr(self, limit)):
            raise InvalidInput(f"{what} is {size}, over the limit of {most} ({self.variable(limit)})")

    def check_values(self, body: bytes) -> None:
        """Parsed, a value takes up to a hundred times its bytes, so they are counted first."""
        if len(body) > self.request_values and sum(map(body.count, _BEFORE_A_VALUE)) > self.request_values:
            bare = _STRING.sub(b"", body.replace(b"\\\\", b"").replace(b'\\"', b""), self.request_values)
            self.check(
                "request_values", "the number of values in the request", sum(map(bare.count, _BEFORE_A_VALUE))
            )

    def check_name(self, what: str, name: str | None) -> None:
        if name:
            self.check("name_chars", f"the length of {what}", len(name))

    def check_query(self, query: str) -> None:
        self.check_text("query_bytes", "the query", query)

    def check_text(self, limit: str, what: str, text: str) -> None:
        if not text or text.isspace():
            raise InvalidInput(f"{what} is empty")
        if 4 * len(text) > getattr(self, limit):
            self.check(limit, f"the size of {what} in bytes", len(text.encode()))
