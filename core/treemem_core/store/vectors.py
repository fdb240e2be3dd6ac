"""Vectors, kept for each model and shared by equal texts within a tenant, and the queue that fills them."""

from collections.abc import Iterator, Mapping
from typing import Any
from uuid import UUID

import numpy as np
import orjson
from pgvector import Vector

from treemem_core.search.document import SearchDocument
from treemem_core.search.layout import Array
from treemem_core.search.readable import readable
from treemem_core.store import arrays
from treemem_core.store.database import Connection, Database, scalar
from treemem_core.store.queries import query

TextKey = tuple[str, bytes]


def _literal(vector: Array | None) -> str:
    """Vectors travel as text: the binary form needs the type's id, which a reinstall changes."""
    return (
        ""
        if vector is None
        else orjson.dumps(np.ascontiguousarray(vector), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    )


def take_jobs(
    connection: Connection, model: str, most: int
) -> tuple[bool, dict[TextKey, str], dict[TextKey, tuple[UUID, str]]]:
    """Takes the oldest jobs, for good on commit: whether more may wait, texts to embed, and their nodes.

    Those are at most `most`, so a long document takes several turns and no transaction lasts long.
    """
    rows = connection.execute(query("take_embed_jobs"), {"model": model, "rows": most}).fetchall()
    texts: dict[TextKey, str] = {}
    nodes: dict[TextKey, tuple[UUID, str]] = {}
    unfinished = []
    for *job, tenant, layer, content, gist, hashes, missing in rows:
        if missing and len(texts) < most:
            text, spans = (
                readable(orjson.loads(content)["text"], layer),
                dict(zip(hashes, SearchDocument.loads(gist).passages, strict=True)),
            )
            for hash in missing[: most - len(texts)]:
                texts[tenant, hash] = text[spans[hash].start : spans[hash].stop]
                nodes[tenant, hash] = job[1], job[2]
        if any((tenant, hash) not in texts for hash in missing or ()):
            unfinished.append(job)
    if unfinished:
        columns = map(list, zip(*unfinished, strict=True))
        connection.execute(
            query("return_embed_jobs"), dict(zip(("serials", "spaces", "ids"), columns, strict=True))
        )
    return len(rows) == most or bool(unfinished), texts, nodes


def load(
    connection: Connection, tenant: str, model: str, hashes: list[bytes]
) -> Iterator[tuple[int, Array | None]]:
    """The index of each hash that the model has dealt with, and its vector if it got one."""
    given = {"tenant": tenant, "model": model, "hashes": arrays.blobs(hashes)}
    for number, sent in connection.execute(query("load_vectors"), given, binary=True):
        yield number, None if sent is None else np.frombuffer(sent, ">f4", offset=4)


def count(connection: Connection, tenant: str, model: str, hashes: list[bytes]) -> int:
    return int(scalar(connection, "count_vectors", tenant=tenant, model=model, hashes=arrays.blobs(hashes)))


def cosines(connection: Connection, tenant: str, model: str, hashes: list[bytes], vector: Array) -> Array:
    """NaN where there is no vector."""
    given = {
        "tenant": tenant,
        "model": model,
        "hashes": arrays.blobs(hashes),
        "vector": Vector(vector).to_text(),
        "size": len(vector),
    }
    return np.array(
        connection.execute(query("cosines"), given, binary=True).fetchall()[0][0] or [], np.float32
    )


def save(connection: Connection, model: str, vectors: Mapping[TextKey, Any]) -> None:
    """A vector of None records that the model failed on that text, or cannot read it."""
    parameters = {
        "model": model,
        "tenants": [tenant for tenant, _ in vectors],
        "hashes": arrays.blobs([text_hash for _, text_hash in vectors]),
        "vectors": arrays.texts([*map(_literal, vectors.values())]),
    }
    connection.execute(query("save_vectors"), parameters)


def drop_unwanted(connection: Connection, model: str, made: Mapping[TextKey, tuple[UUID, str]]) -> None:
    """Takes back the vectors, not yet committed, of nodes that lost their text while the model read it."""
    names = ("tenants", "hashes", "spaces", "ids")
    columns = zip(*((*key, *node) for key, node in made.items()), strict=True)
    connection.execute(
        query("drop_unwanted_vectors"), dict(zip(names, map(list, columns), strict=True), model=model)
    )


def queue_missing(connection: Connection, model: str) -> int:
    return connection.execute(query("queue_missing_vectors"), {"model": model}).rowcount


def choose(connection: Connection, model: str) -> None:
    connection.execute(query("choose_embedder"), {"model": model})


def is_the_only(connection: Connection, model: str) -> bool:
    """Whether it is the chosen one, and no worker has spent a job on another."""
    return embedders(connection) == [model] and not scalar(connection, "any_other_vector", model=model)


def embedders(connection: Connection) -> list[str]:
    """The one that was chosen last comes first."""
    return list(scalar(connection, "embedders"))


def retire_others(connection: Connection, model: str) -> None:
    connection.execute(query("retire_embedders"), {"model": model})


def reuse(connection: Connection, old: Database, model: str | None) -> None:
    """Copies another schema's vectors for the texts that are here, and leaves jobs only for the others."""
    if scalar(connection, "has_embeddings", schema=old.schema):
        connection.execute(query("copy_vectors", other=old.quoted), prepare=False)
    # The workers' model counts, which need not be the one in this shell's settings.
    if model := next(iter(embedders(connection)), model):
        queue_missing(connection, model)


def any_job(connection: Connection) -> bool:
    return bool(scalar(connection, "any_embed_job"))


def last_job(connection: Connection, space: UUID) -> int:
    return int(scalar(connection, "last_embed_job", space=space) or 0)


def jobs_left(connection: Connection, space: UUID, up_to: int) -> int:
    return int(scalar(connection, "embed_jobs_left", space=space, serial=up_to))
