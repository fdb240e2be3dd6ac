"""Declares the events that erase content for good."""

from treemem_schemas.data import AboutNode, Data
from treemem_schemas.registry import event_type


@event_type("treemem.erased.v1", scope="erase", route="erase")
class Erased(AboutNode):
    """Erases a node for good, with its versions, its copies, its source turns and summaries that use it."""


@event_type("treemem.erased_all.v1", scope="erase", route="erase_all", importable=False)
class ErasedAll(Data):
    """Erases for good everything that was written to the space before this event."""


@event_type("treemem.blanked.v1", scope="internal", importable=False, background=True)
class Blanked(Data):
    """Replaces, in the archive, an event of a space that was erased. Its id is a hash of that event's id."""
