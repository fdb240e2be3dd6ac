"""The route that tells a client which turns of a conversation's whole history its session lacks."""

from treemem_core.runtime import Runtime
from treemem_core.store import conversations
from treemem_core.store.reads import SpaceReader
from treemem_schemas import ids
from treemem_schemas.access import Access
from treemem_schemas.api import FindMissingTurns, MissingTurn, Page
from treemem_schemas.messages import history
from treemem_schemas.messages.history import StoredTurn
from treemem_services.api.context import Ctx, v1_router
from treemem_services.freshness import read_space

router = v1_router()
# Of the turns that were not written as part of a history, the latest are compared by their text: as many as
# the history has, and this many more.
_EXTRA_COMPARED_TURNS = 200
_NODES_PER_READ = 50


@router.post("/missing_turns")
async def missing_turns(request: FindMissingTurns, ctx: Ctx) -> Page[MissingTurn]:
    """Returns the turns of a history that a session lacks. The client calls it for `whole_history`."""
    return Page(items=await find_missing_turns(ctx.runtime, ctx.access, request))


async def find_missing_turns(
    runtime: Runtime, access: Access, request: FindMissingTurns
) -> list[MissingTurn]:
    """Waits for the writes of every client, and compares a history with its session.

    Stored text is compared only for a token that may read, since the answer would confirm a guess at it.
    """
    access.require(request.space, "read", "append")
    compared = len(request.turns) + _EXTRA_COMPARED_TURNS if access.allows(request.space, "read") else 0

    def answer(space: SpaceReader) -> list[MissingTurn]:
        stored = [*_turns_before_erase_all(space, request), *_stored_turns(space, request, compared)]
        return history.missing_turns(request.turns, stored)

    return await read_space(runtime, access.tenant, request, answer, to_the_end=True)


def _stored_turns(space: SpaceReader, request: FindMissingTurns, compared: int) -> list[StoredTurn]:
    """Returns the session's turns. Of those that their ids do not identify, it reads `compared`.

    An id does not identify a fork's copy, since its fingerprint is that of the original's conversation.
    """
    rows = conversations.turns(space.connection, space.id, request.session, request.task)
    turns = {
        row.node_id: None if row.is_copy else history.turn_from_event_id(row.role, row.event_id)
        for row in rows
    }
    unknown = [row.node_id for row in reversed(rows) if row.has_content and not turns[row.node_id]][:compared]
    for start in range(0, len(unknown), _NODES_PER_READ):
        for node in space.nodes(unknown[start : start + _NODES_PER_READ]):
            role = str(node.role)
            fingerprint = history.fingerprint(request.session, request.task, role, node.content or {})
            turns[node.id] = StoredTurn(role, fingerprint)
    return [
        turns[row.node_id] or StoredTurn(row.role, None)
        for row in rows
        if turns[row.node_id] or not row.has_content
    ]


def _turns_before_erase_all(space: SpaceReader, request: FindMissingTurns) -> list[StoredTurn]:
    """Returns the history's turns that `erase_all` took. The journal keeps only hashes of their ids."""
    if not space.tree.space.reset:
        return []
    possible = history.possible_event_ids(request.turns)
    by_hash = {ids.derive("erased", event_id): turn for event_id, turn in possible}
    known = conversations.known_event_ids(space.connection, space.id, by_hash)
    return sorted({by_hash[event_id] for event_id in known})
