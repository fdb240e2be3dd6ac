"""Defines the history file, and the requests and replies of export and import."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field

from treemem_schemas.api.common import MAX_WAIT_SECONDS, Result
from treemem_schemas.events import Event
from treemem_schemas.fields import Model, Name, Outcome, Time
from treemem_schemas.position import Position

HISTORY_FORMAT = "treemem.history"
TREE_FORMAT = "treemem.tree"
FORMAT_VERSION = 1
ExportFormat = Literal["history", "json", "markdown"]
ImportFormat = Literal["history", "chat", "mem0", "facts"]
ToolFormat = Literal[
    "chatgpt",
    "claude",
    "claude_code",
    "codex",
    "sharegpt",
    "letta",
    "mcp_memory",
    "openmemory",
    "graphiti",
    "notes",
]
DateOrder = Literal["dmy", "mdy", "ymd"]


def is_importable(event: Event, outcome: str) -> bool:
    """Returns whether an import appends an event.

    An event that was not applied is left out: it changed nothing then, but might if it came again.
    """
    return outcome == "applied" and (event.data is None or event.data.SPEC.importable)


class HistoryHeader(Result):
    """Describes the first line of a history file."""

    format: str
    version: int
    id: Name = Field(description="Equal for two exports that would import the same events.")
    tenant: str
    space: str
    exported_at: datetime
    events: int = Field(description="How many lines follow.")


class HistoryLine(Model):
    """Describes one event in a history file: where and when its log took it, and how it ended."""

    model_config = ConfigDict(extra="ignore")

    position: Position
    time: Time
    outcome: Outcome
    refers: dict[Position, Name | None] = Field(
        default_factory=dict,
        description="For each position in the event, the id of the last imported event up to there.",
    )
    event: dict[str, Any]


class TransferRequest(Model):
    """Holds the arguments that export and import share."""

    space: Name
    agent: Name | None = None
    release: Name | None = None
    timeout: float = Field(
        default=MAX_WAIT_SECONDS, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait."
    )


class Export(TransferRequest):
    """Asks for a space's history, or for its tree as JSON or Markdown."""

    format: ExportFormat = "history"


class ImportPage(TransferRequest):
    """Sends the next lines of a history file."""

    history: Name = Field(description="The `id` in the file's first line.")
    erases: bool = Field(default=False, description="Whether any page holds an erasure.")
    lines: list[HistoryLine] = Field(default_factory=list)
    last: bool = Field(default=False, description="Ends the import, and lets extraction go on.")


class ImportedPage(Result):
    """Counts what one page wrote. `rejected` gives each rejection's reason, by its position in the file."""

    written: int
    duplicates: int
    rejected: dict[Position, str]


class ImportReport(Result):
    """Reports on a file's import. `duplicates` of its `items` were there already. A dry run writes none."""

    format: ImportFormat
    encoding: str
    items: int
    written: int
    duplicates: int
    notices: list[str]
    reader: str | None = Field(
        default=None, description="For another tool's file, its format, such as chatgpt."
    )
