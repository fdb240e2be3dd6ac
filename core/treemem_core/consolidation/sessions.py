"""Chooses what the overview of an ended session is made from."""

from treemem_core.consolidation.overviews import SESSIONS_PATH, Overview, find_overview, needs_writing
from treemem_core.consolidation.remarks import is_summarisable, with_text
from treemem_core.consolidation.store import Store
from treemem_core.extraction.reader import node_text
from treemem_core.tree.state import NodeState
from treemem_schemas import ids

_MAX_TURNS = 500
_MAX_TURN_CHARS = 2000


def touched_sessions(store: Store, changed: list[NodeState]) -> set[str]:
    """Returns the sessions whose overviews these changes may affect. Archiving a turn affects none."""
    # An overview that is restored after it was withdrawn changes without any of its turns.
    withdrawn = [node for node in changed if node.path == SESSIONS_PATH and node.overview == "withdrawn"]
    turns = [node for node in changed if node.role in ("user", "assistant") and node.status != "archived"]
    return {turn.session or "" for turn in (*turns, *store.nodes([node.sources[0] for node in withdrawn]))}


def session_overview(store: Store, session: str) -> Overview | None:
    """Returns the overview to write of a session, or None if it has too few turns or is up to date."""
    turns = (
        with_text(turn, node_text(turn)[:_MAX_TURN_CHARS])
        for turn in store.nodes(store.session_turn_ids(session, _MAX_TURNS))
    )
    quoted = list(filter(is_summarisable, turns))
    overview_id, old = find_overview(store, ids.derive("overview", "session", session))
    if len(quoted) < 2 or not needs_writing(old, quoted):
        return None
    return Overview(overview_id, SESSIONS_PATH, quoted, quoted, {"session": session} if session else None)
