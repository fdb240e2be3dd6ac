"""The history file, and the requests and results of export and import."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field

from treemem_schemas import events
from treemem_schemas.api.common import MAX_WAIT_SECONDS, Result
from treemem_schemas.fields import Model, Name, Outcome, Time
from treemem_schemas.position import Position

HISTORY_FORMAT, TREE_FORMAT, FORMAT_VERSION = "treemem.history", "treemem.tree", 1
ExportFormat = Literal["history", "json", "markdown"]
ImportFormat = Literal["history", "chat", "mem0", "facts"]
DateOrder = Literal["dmy", "mdy", "ymd"]

# These are about the log that they stand in, and what they did is already done to its history.
_OF_THEIR_LOG = (events.Exported, events.Imported, events.Skipped, events.ErasedAll, events.Blanked)


def is_importable(event: events.Event, outcome: str) -> bool:
    """Whether an import appends it. One that was not applied changed nothing, and might if it came again."""
    return outcome == "applied" and not isinstance(event.data, _OF_THEIR_LOG)


class HistoryHeader(Result):
    """A history file's first line."""

    format: str
    version: int
    id: Name = Field(description="The same for exports that would import the same events.")
    tenant: str
    space: str
    exported_at: datetime
    events: int = Field(description="How many lines follow.")


class HistoryLine(Model):
    """An event, where and when its log took it, and how it ended."""

    model_config = ConfigDict(extra="ignore")

    position: Position
    time: Time
    outcome: Outcome
    refers: dict[Position, Name | None] = Field(
        default_factory=dict,
        description="For each position in the event, the id of the last imported event up to there.",
    )
    event: dict[str, Any]


class Request(Model):
    space: Name
    agent: Name | None = None
    release: Name | None = None
    timeout: float = Field(
        default=MAX_WAIT_SECONDS, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait."
    )


class Export(Request):
    format: ExportFormat = "history"


class ImportPage(Request):
    history: Name = Field(description="The `id` in the file's first line.")
    erases: bool = Field(default=False, description="Whether any page holds an erasure.")
    lines: list[HistoryLine] = Field(default_factory=list)
    last: bool = Field(default=False, description="Ends the import, and lets extraction go on.")


class ImportedPage(Result):
    """`rejected` gives the reason for each such event, by its position in the file."""

    written: int
    duplicates: int
    rejected: dict[Position, str]


class ImportReport(Result):
    """Of the `items` in a file, `duplicates` were in the space already. A dry run writes none."""

    format: ImportFormat
    encoding: str
    items: int
    written: int
    duplicates: int
    notices: list[str]
