"""Loads the named queries of `sql/`."""

import re
from functools import cache
from importlib.resources import files


@cache
def _all() -> dict[str, str]:
    named: dict[str, str] = {}
    for file in (files(__package__) / "sql").iterdir():
        _, *parts = re.split(r"^-- name: (\w+)\n", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
        named.update(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))
    return named


@cache
def query(name: str, **identifiers: str) -> bytes:
    """`identifiers` fill the query's braces. They come from code and checked settings, never from input."""
    return _all()[name].format(**identifiers).encode()
