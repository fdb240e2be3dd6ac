"""Shortens ids to citations, and finds the node that a citation means.

A citation means the oldest node whose id begins with it. No later write can therefore change its meaning.
"""

from collections.abc import Collection
from uuid import UUID

from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_schemas.citations import CITATION_CHARS, cited_prefix


def full_ids(connection: Connection, space: UUID, ids_or_citations: list[str]) -> list[str]:
    """Returns the id of the node that each citation means. Anything else is returned as it is."""
    prefixes = {given: prefix for given in ids_or_citations if (prefix := cited_prefix(given))}
    oldest = _oldest_ids(connection, space, prefixes.values()) if prefixes else {}
    return [oldest.get(prefixes.get(given, ""), given) for given in ids_or_citations]


def shorten(connection: Connection, space: UUID, node_ids: Collection[str]) -> dict[str, str]:
    """Returns each node's citation. It is the whole id if an older node's id begins in the same way."""
    oldest = _oldest_ids(connection, space, {id[:CITATION_CHARS] for id in node_ids})
    return {id: id[:CITATION_CHARS] if oldest.get(id[:CITATION_CHARS]) == id else id for id in node_ids}


def _oldest_ids(connection: Connection, space: UUID, prefixes: Collection[str]) -> dict[str, str]:
    return dict(
        connection.execute(query("oldest_ids"), {"space": space, "prefixes": list(prefixes)}).fetchall()
    )
