"""What is derived from a node's content for search, on its way into the store and out."""

from collections.abc import Iterator
from typing import NamedTuple
from uuid import UUID

from treemem_core.search.index import Indexed
from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.text.gist import Gist, gist_of, text_hash
from treemem_core.tree.state import NodeState
from treemem_schemas.position import Position

INDEX_COLUMNS = {"gist": "text", "text_hashes": "bytea[]"}


class Version(NamedTuple):
    """Within one `generation`, a space's rows change only as its position moves on."""

    generation: str
    position: str
    embedders: list[str]


def index(node: NodeState) -> tuple[str | None, list[bytes] | None]:
    if not node.content or not (text := node.content.get("text")):
        return None, None
    gist = gist_of(node.content, node.at)
    return gist.dumps(), [text_hash(text[passage.start : passage.stop]) for passage in gist.passages]


def version(connection: Connection, space: UUID) -> Version:
    return Version(*connection.execute(query("index_version"), {"space": space}).fetchall()[0])


def changed(connection: Connection, space: UUID, since: str) -> Iterator[Indexed]:
    rows = connection.execute(query("changed_nodes"), {"space": space, "since": since}, binary=True)
    for id, position, created, *fields, gist, hashes in rows:
        yield Indexed._make(
            [id, Position(position), Position(created), *fields, gist and Gist.loads(gist), hashes]
        )
