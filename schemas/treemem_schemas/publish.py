"""Writes the JSON Schema of each event type that has not been released yet. `make schemas` runs it.

Usage: `python -m treemem_schemas.publish FOLDER [RELEASED.json ...]`. The keys of each RELEASED.json are
the names of files that a release has shipped. Those files are frozen, and are left as they are.
"""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

import orjson
from pydantic import create_model

from treemem_schemas.events import Data, Envelope
from treemem_schemas.registry import EVENT_TYPES

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_LAYOUT = orjson.OPT_INDENT_2 | orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE


def json_schema(kind: type[Data]) -> dict[str, Any]:
    """Returns the JSON Schema of a whole event of one type, with its envelope."""
    fields: dict[str, Any] = {"type": (Literal[kind.TYPE], ...), "data": (kind, ...)}
    model = create_model(f"{kind.__name__}Event", __base__=Envelope, __doc__=kind.__doc__, **fields)
    return _DIALECT | model.model_json_schema()


def publish(folder: Path, released_files: Collection[str]) -> None:
    """Writes `<type>.json` into the folder for each event type, except for the released files."""
    for name, kind in EVENT_TYPES.items():
        if f"{name}.json" not in released_files:
            (folder / f"{name}.json").write_bytes(orjson.dumps(json_schema(kind), option=_LAYOUT))


if __name__ == "__main__":
    publish(
        Path(sys.argv[1]), {name for path in sys.argv[2:] for name in orjson.loads(Path(path).read_bytes())}
    )
