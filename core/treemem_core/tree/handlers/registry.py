"""Keeps the handler of each event type."""

from collections.abc import Callable
from typing import Any, TypeVar

from treemem_core.tree.state import Change, Tree
from treemem_schemas.events import Data, Entry

Handler = Callable[[Tree, Entry, Any], list[Change]]
H = TypeVar("H", bound=Handler)

HANDLERS: dict[type[Data], Handler] = {}


def handles(*kinds: type[Data]) -> Callable[[H], H]:
    """Registers a function as the handler of some event types.

    A handler takes the tree, the entry and the event's data. It returns its changes without making them, so
    an event that raises leaves the tree as it was. `Conflict`, `InvalidInput` and `NotFound` reject the
    event, with the error's message as the stored reason. Any other error parks the space.
    """

    def register(handler: H) -> H:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register
