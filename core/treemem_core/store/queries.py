"""Loads the SQL in `sql/`, where each query follows a line `-- name: its_name`."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any
from uuid import UUID


@cache
def _queries_by_name() -> dict[str, str]:
    queries: dict[str, str] = {}
    for file in (files(__package__) / "sql").iterdir():
        _, *parts = re.split(r"^-- name: (\w+)\n", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
        queries.update(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))
    return queries


@lru_cache(maxsize=1000)
def query(name: str, **identifiers: str) -> bytes:
    """Returns a named query, with `identifiers` filled into its braces.

    The identifiers are not escaped, so they must come from code or from checked settings, never from input.
    """
    return _queries_by_name()[name].format(**identifiers).encode()


def node_keys(keys: Sequence[tuple[UUID, str]]) -> dict[str, list[Any]]:
    """Splits pairs of a space and an id into the parameters `spaces` and `ids`, for `unnest`."""
    return {"spaces": [space for space, _ in keys], "ids": [record_id for _, record_id in keys]}
