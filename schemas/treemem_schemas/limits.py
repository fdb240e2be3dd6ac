"""Defines the limits on input, and which kinds of sensitive text are masked.

Writers enforce the limits before an event reaches the log; `event_limits` has the checks of an event.
The fold never enforces them, because they are settings and the fold must not depend on any.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from treemem_schemas.environment import read_variables, whole_number
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import MAX_DEPTH, MAX_NAME

KIB = 1024
MIB = 1024 * KIB
MASKS = ("credentials", "cards", "national_ids", "phones", "emails")
_DEFAULT_MASKS = ("credentials", "cards", "national_ids")
_MAX_BYTES_PER_CHAR = 4  # in UTF-8
# Every JSON value but the outermost follows one of these bytes.
_VALUE_SEPARATORS = (b",", b":", b"[")
_JSON_STRING = re.compile(rb'"[^"]*"')

_Limit = Annotated[int, whole_number(maximum=2**30)]


def _parse_masks(text: str) -> tuple[str, ...]:
    """Parses `TREEMEM_MASK`, such as `emails,-cards`, into the kinds of text to mask.

    Naming a kind adds it to the defaults, so that asking for one more never unmasks another.
    """
    kinds = set(_DEFAULT_MASKS)
    for word in text.lower().replace(",", " ").split():
        if word in ("none", "all"):
            kinds = set(MASKS if word == "all" else ())
        elif word.removeprefix("-") in MASKS:
            kinds = kinds - {word[1:]} if word.startswith("-") else kinds | {word}
        else:
            raise ValueError(f"takes all, none or any of {', '.join(MASKS)}; not {word!r}")
    return tuple(kind for kind in MASKS if kind in kinds)


_Masks = Annotated[tuple[str, ...], Field(alias="TREEMEM_MASK"), BeforeValidator(_parse_masks)]


@dataclass(frozen=True)
class Limits:
    """Holds the limits on input. Each one is set by the variable `TREEMEM_MAX_<FIELD>`.

    Every `check` method raises `InvalidInput`, with the name of the variable that would raise the limit.
    """

    event_bytes: _Limit = 4 * MIB
    request_bytes: _Limit = 16 * MIB
    request_values: _Limit = 500_000
    request_events: _Limit = 10_000
    observation_bytes: _Limit = 2 * MIB
    document_bytes: _Limit = 32 * MIB
    attachment_bytes: _Limit = 32 * MIB
    unpacked_bytes: Annotated[int, whole_number(maximum=2**40)] = 1024 * MIB
    memory_bytes: _Limit = 16 * KIB
    query_bytes: _Limit = 16 * KIB
    metadata_bytes: _Limit = 256 * KIB
    metadata_depth: Annotated[int, whole_number(maximum=MAX_DEPTH)] = 32
    name_chars: Annotated[int, whole_number(maximum=MAX_NAME)] = 256
    path_depth: Annotated[int, whole_number(maximum=MAX_DEPTH)] = 32
    tags: _Limit = 64
    hops: _Limit = 4
    plan_steps: _Limit = 1000
    plan_levels: Annotated[int, whole_number(maximum=MAX_DEPTH)] = 8
    requests_per_second: _Limit = 2000
    tenant_requests_per_second: _Limit = 10_000
    watchers: _Limit = 5000
    masks: _Masks = _DEFAULT_MASKS

    @staticmethod
    def variable(limit: str) -> str:
        """Returns the name of the environment variable that sets a limit."""
        return f"TREEMEM_MAX_{limit.upper()}"

    @classmethod
    def from_env(cls) -> Self:
        """Reads the limits from the environment."""
        return cls(**read_variables(cls, "TREEMEM_MAX_"))

    def check(self, limit: str, description: str, size: int) -> None:
        """Checks a size against the field named `limit`. `description` tells the caller what was measured."""
        if size > (bound := getattr(self, limit)):
            raise InvalidInput(f"{description} is {size}, over the limit of {bound} ({self.variable(limit)})")

    def check_values(self, body: bytes) -> None:
        """Checks the number of values in a JSON request, without parsing it.

        A parsed value can take a hundred times its size in memory, so parsing first would be too late.
        """
        if len(body) > self.request_values and _count_separators(body) > self.request_values:
            # Separators inside strings are only text, so count again without the strings.
            unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
            structure = _JSON_STRING.sub(b"", unescaped, self.request_values)
            self.check("request_values", "the number of values in the request", _count_separators(structure))

    def check_name(self, description: str, name: str | None) -> None:
        """Checks the length of a name, if there is one."""
        if name:
            self.check("name_chars", f"the length of {description}", len(name))

    def check_query(self, query: str) -> None:
        """Checks that a search query is neither blank nor too large."""
        self.check_text("query_bytes", "the query", query)

    def check_text(self, limit: str, description: str, text: str) -> None:
        """Checks that a text is not blank, and that its size in UTF-8 is within the field named `limit`."""
        if not text or text.isspace():
            raise InvalidInput(f"{description} is empty")
        if _MAX_BYTES_PER_CHAR * len(text) > getattr(self, limit):
            self.check(limit, f"the size of {description} in bytes", len(text.encode()))


def _count_separators(json: bytes) -> int:
    return sum(map(json.count, _VALUE_SEPARATORS))
