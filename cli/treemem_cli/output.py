"""Prints results, for people and for scripts."""

import re
import sys
from typing import Any

import orjson
from pydantic import BaseModel

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_json(value: Any) -> None:
    print(orjson.dumps(value, default=BaseModel.model_dump).decode())


def print_progress(text: str, end: str = "\n") -> None:
    """News of a command's progress, which is not its result."""
    print(text, end=end, file=sys.stderr, flush=True)


def escape_controls(text: str) -> str:
    """A memory's text must not be able to steer the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def one_line(text: str, width: int = 200) -> str:
    line = escape_controls(" ".join(text[: 4 * width].split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def pluralise(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
