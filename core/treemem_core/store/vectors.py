"""Vectors, kept for each model and shared by equal texts within a tenant, and the queue that fills them."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

import orjson
from pgvector import Vector

from treemem_core.store.database import Connection, Database, scalar
from treemem_core.store.queries import query
from treemem_core.store.search import searched_text

TextKey = tuple[str, bytes]


def literal(vector: Any) -> str:
    """Vectors travel as text: the binary form needs the type's id, which a reinstall changes."""
    return Vector(vector).to_text()


def take_jobs(connection: Connection, model: str, most: int) -> tuple[int, dict[TextKey, str]]:
    """Takes the oldest jobs, for good on commit: how many, and the texts that lack a vector."""
    rows = connection.execute(query("take_embed_jobs"), {"model": model, "rows": most}).fetchall()
    return len(rows), {
        (tenant, text_hash): searched_text(orjson.loads(content))
        for tenant, text_hash, content in rows
        if content
    }


def save(connection: Connection, model: str, vectors: Mapping[TextKey, Any]) -> None:
    """A vector of None records that the model failed on that text."""
    parameters = {
        "model": model,
        "tenants": [tenant for tenant, _ in vectors],
        "hashes": [text_hash for _, text_hash in vectors],
        "vectors": [None if vector is None else literal(vector) for vector in vectors.values()],
    }
    connection.execute(query("save_vectors"), parameters)


def queue_missing(connection: Connection, model: str) -> int:
    return connection.execute(query("queue_missing_vectors"), {"model": model}).rowcount


def reuse(connection: Connection, old: Database, model: str | None) -> None:
    """Copies another schema's vectors for the texts that are here, and drops the jobs which that does."""
    if scalar(connection, "has_embeddings", schema=old.schema):
        connection.execute(query("copy_vectors", other=old.quoted))
        connection.execute(query("drop_embedded_jobs"), {"model": model})


def any_job(connection: Connection) -> bool:
    return bool(scalar(connection, "any_embed_job"))


def last_job(connection: Connection, space: UUID) -> int:
    return int(scalar(connection, "last_embed_job", space=space) or 0)


def jobs_left(connection: Connection, space: UUID, up_to: int) -> int:
    return int(scalar(connection, "embed_jobs_left", space=space, serial=up_to))
