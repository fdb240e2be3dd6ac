"""Generates each event type's JSON Schema: `python -m treemem_schemas.publish FOLDER`."""

import sys
from pathlib import Path
from typing import Any, Literal

import orjson
from pydantic import create_model

from treemem_schemas.events import KINDS, Data, Envelope


def wire_model(kind: type[Data]) -> type[Envelope]:
    fields: dict[str, Any] = {"type": (Literal[kind.TYPE], ...), "data": (kind, ...)}
    return create_model(f"{kind.__name__}Event", __base__=Envelope, __doc__=kind.__doc__, **fields)


def schema_files() -> dict[str, bytes]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    layout = orjson.OPT_INDENT_2 | orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE
    return {
        f"{name}.json": orjson.dumps(dialect | wire_model(kind).model_json_schema(), option=layout)
        for name, kind in KINDS.items()
    }


if __name__ == "__main__":
    for file, schema in schema_files().items():
        Path(sys.argv[1], file).write_bytes(schema)
