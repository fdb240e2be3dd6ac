"""Declares the events that are about the log itself, and change no node."""

from typing import Literal

from treemem_schemas.data import Data
from treemem_schemas.fields import Name
from treemem_schemas.position import Position
from treemem_schemas.registry import event_type


@event_type("treemem.exported.v1", scope="internal", importable=False)
class Exported(Data):
    """Records, for the audit trail, that the space's `history` or `tree` was exported."""

    what: Literal["history", "tree"]


@event_type("treemem.imported.v1", scope="internal", importable=False)
class Imported(Data):
    """Records that the import of a history has begun or, with `ended`, that it is complete."""

    history: Name
    ended: bool = False


@event_type("treemem.skipped.v1", scope="internal", importable=False)
class Skipped(Data):
    """Rejects the earlier event at a position, on an operator's order, and so frees the space it parked."""

    position: Position
