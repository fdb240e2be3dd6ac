"""What is derived from a node's content for search, on its way into the store and out."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import NamedTuple
from uuid import UUID

from treemem_core.languages.rules import assertion_in
from treemem_core.search.document import SearchDocument, build_document, text_hash
from treemem_core.search.index import Indexed
from treemem_core.search.readable import text_of
from treemem_core.store import arrays
from treemem_core.store.database import Connection, Unstorable
from treemem_core.store.queries import query
from treemem_core.store.tables import HISTORY
from treemem_core.tree.state import NodeState
from treemem_schemas.position import Position

INDEX_COLUMNS = {"gist": "text", "text_hashes": "bytea", "topic": "int8"}


class Version(NamedTuple):
    """Within one `generation`, a space's rows change only as its position moves on."""

    generation: str
    position: str
    embedders: list[str]


class Columns(NamedTuple):
    gist: str | None = None
    text_hashes: arrays.Packed | None = None
    topic: int | None = None


def index(node: NodeState) -> Columns:
    try:
        if not (text := text_of(node)):
            return Columns()
        gist, assertion = build_document(node, text), assertion_in(node)
    except Exception as error:  # which parks the node's space, where it would otherwise stop a partition
        raise Unstorable(f"indexing a text raised {type(error).__name__}") from None
    return Columns(gist.dumps(), arrays.blobs(_hashes(gist, text)), assertion.topic if assertion else None)


def version(connection: Connection, space: UUID) -> Version:
    return Version(*connection.execute(query("index_version"), {"space": space}).fetchall()[0])


def changed(connection: Connection, space: UUID, since: str, dated: bool) -> Iterator[Indexed]:
    """If `dated`, superseded and archived nodes have their gist too, and each node has its past."""
    given = {
        "space": space,
        "since": since,
        "statuses": ["active", "quarantined", *(["superseded", "archived"] if dated else [])],
    }
    past = HISTORY.select(connection, "changed_history", space=space, since=since) if dated else []
    versions = {id: list(group) for id, group in groupby(past, key=lambda node: node.id)}
    for id, number, created, *fields, gist, hashes in connection.execute(
        query("changed_nodes"), given, binary=True
    ):
        node = Indexed._make(
            [id, number, Position(created), *fields, gist and SearchDocument.loads(gist), hashes, ()]
        )
        yield node._replace(past=tuple(_past(versions[id], node.at))) if gist and id in versions else node


def _past(versions: list[NodeState], until: datetime) -> Iterator[Indexed]:
    """Each was true until the next one was."""
    for one in sorted(versions, key=lambda node: (node.at, node.version), reverse=True):
        if one.at < until and (text := text_of(one)):
            one, gist = (
                replace(one, valid_until=min(until, one.valid_until or until)),
                build_document(one, text),
            )
            fields = [getattr(one, name) for name in Indexed._fields[:-3]]
            yield Indexed._make([*fields, gist, _hashes(gist, text), ()])
            until = one.at


def _hashes(gist: SearchDocument, text: str) -> list[bytes]:
    return [text_hash(text[passage.start : passage.stop]) for passage in gist.passages]
