"""Defines what the readers of all formats share: options, records, items and their ids."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from treemem_schemas.api import DateOrder, ImportFormat, ToolFormat
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event
from treemem_schemas.fields import Model, Name
from treemem_schemas.unicode import normalize_unicode

# A record with `memory`, `id` and one of these fields is one of mem0's.
MEM0_MARKERS = ("hash", "user_id", "agent_id", "run_id", "updated_at", "categories")
KNOWN_SHAPES = (
    "An import reads treemem's history; chat messages of OpenAI, Anthropic, Gemini, Vercel or LangChain; "
    "ChatGPT's and Claude's exports; Claude Code and Codex transcripts; ShareGPT; mem0's memories; the MCP "
    "memory server's file; Letta's agent files; OpenMemory's backup; Graphiti's edges; Markdown notes; and "
    "facts in JSON or CSV"
)


class ImportOptions(Model):
    """The arguments of `import_file` that decide how a file is read."""

    format: ImportFormat | ToolFormat | None = None
    session: Name | None = None
    task: Name | None = None
    encoding: Name | None = None
    date_order: DateOrder | None = None
    idempotency_key: Name | None = None


class Record(NamedTuple):
    """A JSON object or a table's row.

    Attributes:
        line: The line on which it begins.
        fields: Its values, under the names that the file uses.
        group: A number that the records of one JSON list share.
        conversation: For a record in a list of `messages`, the other fields of the object that has the list.
        extract: For a message, whether memories may be drawn from it.
    """

    line: int
    fields: dict[str, Any]
    group: int = 0
    conversation: Mapping[str, Any] = {}
    extract: bool = True


class Item(NamedTuple):
    """An event to append, and its line in the file. For a history, `history_line` is the whole line."""

    line: int
    event: Event
    history_line: dict[str, Any] | None = None


def fingerprint(*parts: Any) -> str:
    """Returns a hash of JSON values and models, from which an imported event gets its id.

    The hash is the same whether accents are composed or, as macOS may save them, decomposed.
    """
    text = orjson.dumps(parts, option=orjson.OPT_SORT_KEYS, default=Model.model_dump).decode()
    return sha256(normalize_unicode("NFC", text).encode()).hexdigest()


@contextmanager
def errors_on_line(line: int) -> Iterator[None]:
    """Puts the line's number before the message of any `InvalidInput` that the block raises."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"line {line}: {error}") from None
