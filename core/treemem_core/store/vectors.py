"""Stores embeddings, and the queue of nodes that wait for theirs.

A vector belongs to a tenant, a model and the hash of a passage, so equal passages in a tenant share one. If
the model also reads the passage, the reading is stored with the vector, and is opaque here.
`store.projections` explains why a queue is searched with `prepare=False`.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

import numpy as np
import numpy.typing as npt
import orjson
from pgvector import Vector
from pgvector.psycopg import register_vector
from psycopg import ProgrammingError
from psycopg.errors import UndefinedFunction, UndefinedObject

from treemem_core.store.database import Connection, Database, scalar
from treemem_core.store.queries import node_keys, query
from treemem_schemas.errors import Halted

# Postgres skips a schema of the search path that the role may not use, and then finds none of its names.
_NO_PGVECTOR = (
    "this Postgres role cannot use pgvector; run `treemem migrate`, which grants that or says how to"
)

Floats = npt.NDArray[np.float32]


class EmbedJob(NamedTuple):
    """A queued node, with the hashes of its first passages that lack a vector."""

    serial: int
    space: UUID
    id: str
    tenant: str
    position: str
    missing: list[bytes]


class StoredEmbedding(NamedTuple):
    """What a model gave for a passage. With no vector, the model failed on the text or cannot read it."""

    vector: Floats | None = None
    reading: bytes | None = None


class NodeText(NamedTuple):
    """A node's readable text, its search document, and the hash of each of its passages."""

    text: str
    document: str
    hashes: list[bytes]


def enqueue(connection: Connection, nodes: Sequence[tuple[UUID, str]]) -> None:
    """Queues nodes for embedding."""
    if nodes:
        connection.execute(query("queue_embed_jobs"), node_keys(nodes))


def take_jobs(connection: Connection, model: str, limit: int) -> list[EmbedJob]:
    """Removes jobs that no other worker holds. They come back unless the transaction commits.

    A quarter are each tenant's newest, so that no backlog delays a fresh write. The rest are the oldest.
    Each job lists at most one passage more than `limit`, which shows that it has more.
    """
    ((fresh,),) = connection.execute(query("fresh_embed_jobs"), {"rows": limit // 4}, prepare=False)
    params = {"model": model, "rows": limit, "fresh": fresh}
    rows = connection.execute(query("take_embed_jobs"), params, prepare=False)
    return [EmbedJob(*row) for row in rows]


def return_jobs(connection: Connection, jobs: Sequence[EmbedJob]) -> None:
    """Puts unfinished jobs back in the queue, in their old places."""
    if jobs:
        params = node_keys([(job.space, job.id) for job in jobs]) | {"serials": [job.serial for job in jobs]}
        connection.execute(query("return_embed_jobs"), params)


def texts_of(connection: Connection, jobs: Sequence[EmbedJob]) -> dict[tuple[UUID, str], NodeText]:
    """Returns the texts of these jobs' nodes, leaving out any node that has changed since it was taken."""
    if not jobs:
        return {}
    rows = connection.execute(query("texts_to_embed"), node_keys([(job.space, job.id) for job in jobs]))
    return {
        (space, node_id): NodeText(orjson.loads(text) if text else orjson.loads(content)["text"], *document)
        for space, node_id, text, content, *document in rows
        if (text or content) and all(document)
    }


def save(connection: Connection, model: str, made: Mapping[tuple[str, bytes], StoredEmbedding]) -> None:
    """Stores what a model made, by tenant and hash."""
    _register_type(connection)
    rows = [(tenant, model, text_hash, *made[tenant, text_hash]) for tenant, text_hash in sorted(made)]
    connection.cursor().executemany(query("save_vector"), rows)


def drop_unwanted(connection: Connection, model: str, made: Mapping[tuple[str, bytes], EmbedJob]) -> None:
    """Deletes the vectors, not yet committed, of nodes that lost their text while the model read it."""
    params = node_keys([(job.space, job.id) for job in made.values()])
    params |= {"tenants": [tenant for tenant, _ in made], "hashes": [text_hash for _, text_hash in made]}
    connection.execute(query("drop_unwanted_vectors"), params | {"model": model})


def load(
    connection: Connection, tenant: str, model: str, hashes: list[bytes]
) -> Iterator[tuple[int, Floats | None]]:
    """Yields the index of each hash that the model has dealt with, and its vector if it got one."""
    params = {"tenant": tenant, "model": model, "hashes": hashes}
    try:
        rows = connection.execute(query("load_vectors"), params, binary=True)
    except UndefinedFunction:
        raise Halted(_NO_PGVECTOR) from None
    for index, binary in rows:
        yield index, None if binary is None else Vector.from_binary(binary).to_numpy()


def readings(connection: Connection, tenant: str, model: str, hashes: list[bytes]) -> dict[bytes, bytes]:
    """Returns the stored readings of these passages, by hash."""
    params = {"tenant": tenant, "model": model, "hashes": hashes}
    return dict(connection.execute(query("load_readings"), params, binary=True).fetchall())


def count(connection: Connection, tenant: str, model: str, hashes: list[bytes]) -> int:
    """Returns how many of these passages a model has dealt with."""
    return int(scalar(connection, "count_vectors", tenant=tenant, model=model, hashes=hashes))


def cosines(connection: Connection, tenant: str, model: str, hashes: list[bytes], vector: Floats) -> Floats:
    """Returns a vector's cosine with each passage, computed by pgvector, or NaN where there is none."""
    params = {"tenant": tenant, "model": model, "hashes": hashes, "size": len(vector)}
    params["vector"] = orjson.dumps(vector.tolist()).decode()  # as text, which needs no look-up of the type
    try:
        ((values,),) = connection.execute(query("cosines"), params, binary=True)
    except (UndefinedFunction, UndefinedObject):
        raise Halted(_NO_PGVECTOR) from None
    return np.array(values or [], np.float32)


def queue_missing(connection: Connection, model: str) -> int:
    """Queues every node that lacks a vector of this model, and returns how many that was."""
    return connection.execute(query("queue_missing_vectors"), {"model": model}).rowcount


def choose(connection: Connection, model: str) -> None:
    """Makes a model the current one."""
    connection.execute(query("choose_embedder"), {"model": model})


def is_only_model(connection: Connection, model: str) -> bool:
    """Returns whether a model is the current one, and no worker has stored a vector of another."""
    return embedders(connection) == [model] and not scalar(connection, "any_other_vector", model=model)


def embedders(connection: Connection) -> list[str]:
    """Returns the models that have vectors, the current one first."""
    return list(scalar(connection, "embedders"))


def retire_others(connection: Connection, model: str) -> None:
    """Deletes the vectors of every other model."""
    connection.execute(query("retire_embedders"), {"model": model})


def copy_from(connection: Connection, old: Database, model: str | None) -> None:
    """Copies another schema's vectors for the passages that are here, and queues jobs only for the rest."""
    if scalar(connection, "has_embeddings", schema=old.schema):
        connection.execute(query("copy_vectors", other=old.quoted), prepare=False)
    # The workers' model counts, which need not be the one in this shell's settings.
    if model := next(iter(embedders(connection)), model):
        queue_missing(connection, model)


def any_job(connection: Connection) -> bool:
    """Returns whether any node waits to be embedded."""
    return bool(scalar(connection, "any_embed_job"))


def any_embedded_soon(connection: Connection, space: UUID, ids: list[str], within_jobs: int) -> bool:
    """Returns whether one of these nodes is among the next jobs of the queue."""
    params = {"space": space, "ids": ids, "rows": within_jobs}
    return bool(connection.execute(query("any_embedded_soon"), params, prepare=False).fetchall()[0][0])


def last_job(connection: Connection, space: UUID) -> int:
    """Returns the serial number of a space's newest job, or 0 if it has none."""
    return int(scalar(connection, "last_embed_job", space=space) or 0)


def jobs_left(connection: Connection, space: UUID, up_to: int) -> int:
    """Returns how many of a space's jobs, up to a serial number, are still queued."""
    return int(scalar(connection, "embed_jobs_left", space=space, serial=up_to))


def _register_type(connection: Connection) -> None:
    """Looks up pgvector's type for each use, because its oid changes if pgvector is installed again."""
    try:
        register_vector(connection)
    except ProgrammingError:
        raise Halted(_NO_PGVECTOR) from None
