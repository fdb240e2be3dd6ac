"""Expands the citations among a request's arguments to whole ids."""

from typing import Any

from treemem_core.runtime import Runtime
from treemem_core.store import citations
from treemem_core.store.reads import SpaceReader
from treemem_schemas.api import Read
from treemem_schemas.citations import citations_in, with_full_ids
from treemem_services.freshness import read_space


def full_ids(space: SpaceReader, ids_or_citations: list[str]) -> list[str]:
    """Returns the id that each citation means. Anything else is returned as it is."""
    return citations.full_ids(space.connection, space.id, ids_or_citations)


async def expand_citations(runtime: Runtime, tenant: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Returns a write's arguments with ids for their citations. Without a citation it needs no database."""
    if not (cited := citations_in(arguments)):
        return arguments
    request = Read(space=arguments["space"], stale_ok=True)
    ids = await read_space(runtime, tenant, request, lambda space: full_ids(space, cited))
    return with_full_ids(arguments, dict(zip(cited, ids, strict=True)))
