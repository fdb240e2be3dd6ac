"""Consolidates a space in passes, each of which reads the next nodes that have changed.

A pass first quarantines and merges, and waits for the fold. It then notes contradictions and writes
overviews, which rest on what is left. Each event stands alone: if the fold rejects one, a node that it
names has changed, and a later pass reads that node again.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from treemem_core.consolidation import overviews, review, sessions
from treemem_core.consolidation.llm_verdicts import AskLlm, ask_for_verdicts
from treemem_core.consolidation.merging import find_merges
from treemem_core.consolidation.neighbours import Neighbours
from treemem_core.consolidation.remarks import load_remarks, may_be_a_remark
from treemem_core.consolidation.store import Store
from treemem_core.consolidation.subjects import SubjectFinder
from treemem_core.extraction.failures import skip_on_failure
from treemem_core.extraction.result import worker_event
from treemem_core.store.consolidation import Cursor
from treemem_core.tree.state import NodeState
from treemem_schemas.data import ExtractedContent, Origin
from treemem_schemas.events import Consolidated, Contradiction, Event, Repeat, Tended

VERSION = 2
"""Raise this when the rules, the synonyms or the detector of orders change, and every space is read again."""
_NODES_PER_PASS = 500
_MAX_PASSES = 100
_SESSION_IDLE_TIME = timedelta(hours=1)

Apply = Callable[[list[Event]], object]
"""Appends events to the log, and returns once they are folded."""


def consolidate(store: Store, apply: Apply, now: datetime, ask: AskLlm | None = None) -> None:
    """Consolidates what has changed in a space since the last call, and the sessions that have ended.

    A node that still waits for extraction or for its vector is read again by the next call, and so is
    whatever lies beyond `_MAX_PASSES`.
    """
    through, open_sessions, overviews_from = store.cursor(VERSION)
    first_unready, read_through = store.first_unready(), through
    run = _Run(store, apply, ask)
    for _ in range(_MAX_PASSES):
        run.note_position()
        if not (changed := store.changed(read_through, _NODES_PER_PASS)):
            break
        recent = [node for node in changed if not overviews_from or node.updated_at >= overviews_from]
        run.read(changed, recent, first_unready)
        read_through = changed[-1].position
        ready = [node.position for node in changed if first_unready is None or node.position < first_unready]
        through = max([through, *ready])
        open_sessions |= sessions.touched_sessions(store, recent)
        store.save_cursor(VERSION, Cursor(through, open_sessions))
    ended = {session for session in open_sessions if store.has_ended(session, now - _SESSION_IDLE_TIME)}
    if ended:
        run.note_position()
        run.summarise_sessions(sorted(ended))
        store.save_cursor(VERSION, Cursor(through, open_sessions - ended))


class _Run:
    """Turns what the other modules find in one space into events, and applies them."""

    def __init__(self, store: Store, apply: Apply, ask: AskLlm | None) -> None:
        self._store, self._apply, self._ask = store, apply, ask
        self._seen: str | None = None

    def note_position(self) -> None:
        """Notes how far the fold has got. Whatever is read after this is at least that recent."""
        self._seen = self._store.position()

    def read(self, changed: list[NodeState], recent: list[NodeState], first_unready: str | None) -> None:
        """Makes one pass over nodes that have changed. Only the `recent` ones may start an overview."""
        store = self._store
        remarks = load_remarks(store, (node.id for node in changed if may_be_a_remark(node)))
        store.replace_keys(changed, {node_id: remark.keys for node_id, remark in remarks.items()})
        neighbours = Neighbours(store, list(remarks.values()))
        suspect_ids = review.find_suspects(store, changed)
        verdicts = ask_for_verdicts(neighbours, self._ask)
        merges = list(find_merges(neighbours, verdicts.same, suspect_ids))
        if suspect_ids or merges:
            quarantines = [self._event(suspects=[node_id]) for node_id in suspect_ids]
            self._apply([*quarantines, *(self._merge(*merge) for merge in merges)])
            self.note_position()
            neighbours.reload()

        pairs = review.find_contradictions(store, neighbours, verdicts.contradictory)
        findings = [self._event(contradictions=[Contradiction(old=old.id, new=new.id)]) for old, new in pairs]
        subjects = SubjectFinder(store, neighbours, first_unready).overviews(recent)
        if events := [*findings, *self._written(subjects)]:
            self._apply(events)

    def summarise_sessions(self, names: list[str]) -> None:
        """Writes the overviews of these sessions, where they are missing or outdated."""
        for start in range(0, len(names), _NODES_PER_PASS):
            wanted = (
                sessions.session_overview(self._store, name) for name in names[start:][:_NODES_PER_PASS]
            )
            if events := list(self._written(filter(None, wanted))):
                self._apply(events)

    def _merge(self, survivor: NodeState, duplicates: list[NodeState]) -> Event:
        """Returns a merge. The older event can say it if there is no evidence to move, and no protection."""
        repeats = [Repeat(of=survivor.id, by=node.id, at=node.at) for node in duplicates]
        if survivor.task or survivor.type == "constraint" or any(node.sources for node in duplicates):
            return self._event(repeats=repeats)
        origin = Origin(id=survivor.id, version=survivor.version, position=survivor.position)
        return self._event(Tended, repeats=repeats, origins=[origin])

    def _written(self, wanted: Iterable[overviews.Overview]) -> Iterator[Event]:
        for overview in wanted:
            with skip_on_failure(self._store, overview.quoted[0].id):
                node, content = overviews.write(overview, self._ask)
                yield self._event(drawn=[node], content=ExtractedContent(nodes={node.id: content}))

    def _event(self, kind: type[Consolidated | Tended] = Consolidated, **fields: Any) -> Event:
        data = kind.model_validate({"seen": self._seen, "content": None} | fields)
        return worker_event(data, self._store.tenant, self._store.space)
