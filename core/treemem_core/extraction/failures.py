"""Passes over a node on which extraction raises, so that one odd turn never blocks the rest of its space."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from treemem_core import metrics
from treemem_core.extraction.reader import Reader
from treemem_core.tree.state import NodeState
from treemem_schemas.errors import Unavailable

T = TypeVar("T")
log = logging.getLogger(__name__)


@contextmanager
def skip_on_failure(reader: Reader, node_id: str) -> Iterator[None]:
    """Logs, counts and swallows an exception from the work on one node.

    A server's outage is not the node's fault, so `Unavailable` is raised on and the batch is retried. The
    log's formatter writes the exception's type and stack but not its message, which could quote the text.
    """
    try:
        yield
    except Unavailable:
        raise
    except Exception:
        metrics.EXTRACT_FAILURES.inc()
        fields = {"tenant": reader.tenant, "space": reader.space, "node": node_id}
        log.exception("extraction failed on a node, and passed over it", extra=fields)


def map_nodes(
    reader: Reader, nodes: Iterable[NodeState], function: Callable[[NodeState], T]
) -> list[tuple[NodeState, T]]:
    """Returns each node with the result of `function`, leaving out the nodes on which it raises."""
    results = []
    for node in nodes:
        with skip_on_failure(reader, node.id):
            results.append((node, function(node)))
    return results
