"""Formats and prints the command's output, for people and for scripts."""

import json
import re
import sys
from typing import Any

import orjson
from pydantic import BaseModel

# Every control character except tab and newline.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# JSON may hold these as they are, but a terminal obeys the controls, and `splitlines` splits at the others.
_UNSAFE_IN_LINE = re.compile(r"[\x7f-\x9f\u2028\u2029]+")
_NOT_ASCII = re.compile(r"[^\x00-\x7e]+")


def print_json(value: Any) -> None:
    """Prints a value, which may contain pydantic models and dataclasses, as one line of JSON."""
    text = orjson.dumps(value, default=BaseModel.model_dump).decode()
    is_utf8 = (sys.stdout.encoding or "utf-8").lower() in ("utf-8", "utf8")
    to_escape = _UNSAFE_IN_LINE if is_utf8 else _NOT_ASCII
    print(to_escape.sub(lambda match: json.dumps(match[0])[1:-1], text))


def print_progress(text: str, end: str = "\n") -> None:
    """Prints progress or a warning to standard error, so that standard output holds only the result."""
    print(text, end=end, file=sys.stderr, flush=True)


def escape_controls(text: str) -> str:
    """Replaces control characters with their escapes, so that a memory's text cannot control the terminal."""
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def one_line(text: str, width: int = 200) -> str:
    """Returns the start of a text as one line of at most `width` characters that is safe to print."""
    line = escape_controls(" ".join(text[: 4 * width].split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def pluralise(count: int, noun: str) -> str:
    """Returns a count with its noun, such as "1 node" or "1,200 nodes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
