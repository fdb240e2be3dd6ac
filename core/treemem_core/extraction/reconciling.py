"""Compares each new statement with the space's memories: it repeats one, supersedes some, or joins them.

Two times matter throughout. A memory's `at` is since when it has been true, and its `last_said` is when
someone last stated it. Of two statements that conflict, the one that was said last is current, in whatever
order the log has them.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from treemem_core.extraction.extractor import Fact
from treemem_core.extraction.reader import node_speaker
from treemem_core.extraction.result import ExtractionResult
from treemem_core.extraction.topic_index import KnownMemory, TopicIndex
from treemem_core.languages.assertions import Assertion, Trait, relation
from treemem_core.tree.links import TRUST, may_supersede
from treemem_core.tree.state import NodeState, layer_of
from treemem_schemas import ids
from treemem_schemas.events.worker_events import ExtractedNodeV2, Repeat, Replacement
from treemem_schemas.triples import as_metadata

# A statement supersedes nothing that was said this long after the time it tells of. "I moved to Lima in
# 2010" is a life story, and says nothing against a home that was named last month.
_MAX_BACKDATING = timedelta(days=730)


Plausible = Callable[[NodeState], bool]
"""Says whether the new statement and a memory could really be versions of one fact."""


class Reconciler:
    """Takes new statements in the order of the log, and writes what follows from them into a result."""

    def __init__(
        self, result: ExtractionResult, stored: Iterable[tuple[NodeState, Assertion | None]]
    ) -> None:
        """Starts from `stored`: the older memories of the new statements' topics, and what each asserts."""
        self._result = result
        self._memories: dict[str, KnownMemory] = {}
        self._index = TopicIndex()
        for node, assertion in stored:
            self._track(node, assertion)

    def current(self, node: NodeState) -> NodeState:
        """Returns a node as the result so far would leave it."""
        known = self._memories.get(node.id)
        return known.node if known else node

    def add_memory(self, node: NodeState, assertion: Assertion, plausible: Plausible | None = None) -> None:
        """Reconciles a memory that a writer stored, which is already a node. A duplicate is merged away."""
        self._memories.pop(node.id, None)
        new = KnownMemory(replace(node), assertion)
        rivals = [
            rival
            for rival in self._rivals(node, assertion)
            if rival.node.is_extracted or _same_tags_and_metadata(node, rival.node)
        ]
        repeated = _find_repeated(new, rivals)
        if repeated and _can_merge(node, into=repeated.node):
            self._record_repeat(repeated, node, node.at)
            self._track(node).node.status = "superseded"
        else:
            rivals = [rival for rival in rivals if not (rival.node.key and node.key)]  # keys never compete
            self._resolve_conflicts(self._track(node, assertion), rivals, [], plausible)

    def add_fact(self, fact: Fact, plausible: Plausible | None = None) -> NodeState | None:
        """Reconciles an extracted fact, which becomes a node unless a memory already says the same.

        Returns the node that is the fact, or None if the fact only repeats a memory.
        """
        if fact.stored_as:
            if fact.category and fact.stored_as.is_extracted:
                self._result.categories[fact.stored_as.id] = fact.category
            return self.current(fact.stored_as)
        new = KnownMemory(self._node_for(fact), fact.assertion)
        turn = fact.turns[-1]
        rivals = self._rivals(new.node, fact.assertion)
        for known in self._index.candidates(fact.assertion):
            if turn.id in known.node.sources and _relation(new, known) == "repeats":
                # This turn gave the same fact before. Unless that was withdrawn because the turn's text was
                # replaced, it stays as it is: its user may have forgotten it on purpose.
                withdrawn = known.node.status == "superseded" and not known.node.superseded_by
                if not (withdrawn and known.node.is_extracted and known.node.type == new.node.type):
                    return known.node
                # The new text still bears the fact out, so it comes back as a new version of the old node.
                self._result.depend_on(known.node)
                new.node = replace(new.node, id=known.node.id, path=known.node.path)
                rivals = [rival for rival in rivals if rival is not known]

        named = self._track(fact.repeats) if fact.repeats and not fact.pending else None
        repeated = named if named and named.node.status == "active" else _find_repeated(new, rivals)
        if repeated:
            if TRUST[turn.source] >= TRUST[repeated.node.source] and not fact.pending:
                self._record_repeat(repeated, turn, new.node.at)
            return None
        self._record_node(fact, new.node)
        self._memories.pop(new.node.id, None)
        new = self._track(new.node, fact.assertion)
        self._resolve_conflicts(new, rivals, [self._track(node) for node in fact.replaces], plausible)
        return new.node

    def _track(self, node: NodeState, assertion: Assertion | None = None) -> KnownMemory:
        """Returns the working copy of a memory, making one if there is none yet."""
        if node.id not in self._memories:
            self._memories[node.id] = KnownMemory(replace(node), assertion)
            if assertion:
                self._index.add(self._memories[node.id], assertion)
        return self._memories[node.id]

    def _rivals(self, node: NodeState, assertion: Assertion) -> list[KnownMemory]:
        """Returns the candidates in the same task or path that still held when the statement was made."""
        scope, said_at = node.task or node.path, node.last_said
        return [
            known
            for known in self._index.candidates(assertion)
            if not _had_ended(known.node, said_at)
            and (known.node.task or known.node.path) == scope
            and known.node.status in ("active", "superseded", "pending")
            and self._memories.get(known.node.id) is known  # and not a copy that has been replaced
        ]

    def _node_for(self, fact: Fact) -> NodeState:
        """Returns the node that the fold would make of a fact, so that later facts can be compared to it."""
        assertion, turn = fact.assertion, fact.turns[-1]
        task = turn.task if Trait.TASK_SCOPED in assertion.traits else None
        expiries = [expiry for expiry in (assertion.expires_at, turn.expires_at) if expiry]
        return replace(
            turn,
            id=self._result.new_id("drawn", turn.id, turn.stated or ""),  # stored ids rest on this word
            path=turn.path if task else ids.PROFILE,
            layer=layer_of(assertion.type),
            type=assertion.type,
            key=None,
            task=task,
            source=min((source.source for source in fact.turns), key=TRUST.__getitem__),
            pinned=False,
            stated=None,
            sources=[source.id for source in fact.turns],
            superseded_by=None,
            at=assertion.at,
            said_at=turn.at,
            valid_until=None,
            expires_at=min(expiries, default=None),
            status="pending" if fact.pending else "active",
            changers=[],
            changed_by=None,
            content={"text": assertion.text, "speaker": node_speaker(turn)},
        )

    def _record_node(self, fact: Fact, node: NodeState) -> None:
        self._result.depend_on(*fact.turns)
        names = ("id", "type", "path", "source", "sources", "at", "said_at", "expires_at")
        fields = {name: getattr(node, name) for name in names}
        fields |= {"confidence": fact.confidence, "pending": fact.pending, "importance": fact.importance}
        self._result.depend_on(*fact.quoted)
        extracted = ExtractedNodeV2(**fields, quoted=[turn.id for turn in fact.quoted])
        if fact.category:
            self._result.categories[node.id] = fact.category
        speaker = node_speaker(fact.turns[-1])
        labels = {"entities": fact.entities, "tags": fact.tags, "metadata": as_metadata(fact.relations)}
        self._result.add_node(extracted, text=fact.assertion.text, speaker=speaker, **labels)

    def _record_repeat(self, known: KnownMemory, by: NodeState, since: datetime) -> None:
        """Records that the node `by` confirms a memory, and says that it has been true `since` then."""
        node = known.node
        if by.id in node.sources:
            return
        self._result.depend_on(node, by)
        self._result.repeats.append(Repeat(of=node.id, by=by.id, at=since if since < node.at else None))
        node.said_at = max(node.last_said, by.last_said)  # before `at` moves, which `last_said` falls back on
        node.at = min(node.at, since)
        node.sources = [*node.sources, by.id]
        node.source = max(node.source, by.source, key=TRUST.__getitem__)

    def _resolve_conflicts(
        self,
        new: KnownMemory,
        rivals: list[KnownMemory],
        named: list[KnownMemory],
        plausible: Plausible | None,
    ) -> None:
        """Supersedes what a new memory contradicts, or the new memory itself if a rival was said later.

        `named` are the memories that the extractor itself says are contradicted.
        """
        said_at = new.node.last_said
        rivals = [rival for rival in rivals if rival.node.status != "pending" and rival not in named]
        named = [
            known
            for known in named
            if known is not new and known.node.task == new.node.task and not _had_ended(known.node, said_at)
        ]
        earlier = [rival for rival in rivals if rival.node.last_said <= said_at and _replaces(new, rival)]
        earlier = [rival for rival in earlier if not plausible or plausible(rival.node)]
        earlier = _correction_targets(new.assertion, earlier) if new.assertion else []
        earlier += [known for known in named if known.node.last_said <= said_at]
        for known in earlier:
            self._supersede(known, new)

        later = [rival for rival in rivals if rival.node.last_said > said_at and _replaces(rival, new)]
        later = [rival for rival in later if not plausible or plausible(rival.node)]
        later += [known for known in named if known.node.last_said > said_at]
        if later and new.node.status == "active":
            self._supersede(new, min(later, key=lambda known: known.node.at))

    def _supersede(self, old: KnownMemory, new: KnownMemory) -> None:
        """Records that `new` takes the place of `old`, unless `may_supersede` forbids it."""
        # A memory that expires must not supersede a lasting one, or neither would be left in the end.
        is_temporary = new.node.expires_at and not old.node.expires_at
        if is_temporary or not may_supersede(new.node.source, old.node):
            return
        at = new.node.at if new.node.at > old.node.at else new.node.last_said
        self._result.depend_on(old.node, new.node)
        self._result.replacements.append(Replacement(old=old.node.id, new=new.node.id, at=at))
        if new.node.status != "pending":
            old.node.status, old.node.valid_until, old.node.superseded_by = "superseded", at, new.node.id


def _find_repeated(new: KnownMemory, rivals: list[KnownMemory]) -> KnownMemory | None:
    """Returns the oldest rival that says the same as `new`, unless something else was true between them."""
    changes = [
        rival.node.at
        for rival in rivals
        if rival.node.at > new.node.last_said and _relation(rival, new) == "replaces"
    ]
    next_change = min(changes, default=None)
    repeated = [
        rival
        for rival in rivals
        if (rival.node.status != "pending" or new.node.status == "pending")
        and rival.node.expires_at in (None, new.node.expires_at)
        and (next_change is None or rival.node.at < next_change)
        and _relation(new, rival) == "repeats"
    ]
    return min(repeated, key=lambda rival: rival.node.at, default=None)


def _relation(later: KnownMemory, earlier: KnownMemory) -> str | None:
    if not (later.assertion and earlier.assertion):
        return None
    # One speaker's "my mother" is not another's.
    is_relative = later.assertion.subject.startswith(("my ", "我"))
    if is_relative and node_speaker(later.node) != node_speaker(earlier.node):
        return None
    return relation(later.assertion, earlier.assertion)


def _replaces(later: KnownMemory, earlier: KnownMemory) -> bool:
    """Returns whether `later` contradicts `earlier` and is news, given where and when both were said."""
    if not later.assertion or _relation(later, earlier) != "replaces":
        return False
    in_the_same_turn = not set(later.node.sources).isdisjoint(earlier.node.sources)
    # Two agents that each store a value disagree, and the later one need not know better.
    authors = {known.node.agent if known.node.stated else None for known in (later, earlier)}
    by_two_agents = len(authors - {None}) == 2
    if (in_the_same_turn or by_two_agents) and Trait.CHANGE not in later.assertion.traits:
        return False
    return earlier.node.last_said - later.node.at < _MAX_BACKDATING


def _correction_targets(new: Assertion, contradicted: list[KnownMemory]) -> list[KnownMemory]:
    """Narrows the contradicted memories to those that the speaker meant.

    "The meeting is now in room 3" corrects the meeting that it names, or the one whose old value it names,
    or else the latest.
    """
    same_thing = [known for known in contradicted if known.assertion and known.assertion.about == new.about]
    if same_thing and (Trait.SINGLE in new.traits or not new.shape):
        return same_thing
    with_old_value = [
        known for known in contradicted if known.assertion and new.old and new.old <= known.assertion.value
    ]
    by_time = sorted(
        same_thing or contradicted, key=lambda known: (known.node.last_said, known.node.position)
    )
    return with_old_value or by_time[-1:]


def _had_ended(node: NodeState, moment: datetime) -> bool:
    """Returns whether a memory was superseded or had expired by a moment, or was merged or withdrawn."""
    if (node.valid_until and node.valid_until <= moment) or (node.expires_at and node.expires_at <= moment):
        return True
    return node.status == "superseded" and (node.merged or not node.superseded_by)


def _same_tags_and_metadata(first: NodeState, second: NodeState) -> bool:
    """Compares how two memories are labelled. A writer who labels them differently wants both kept."""
    return _labels(first) == _labels(second)


def _labels(node: NodeState) -> tuple[object, object]:
    """Returns a memory's tags and metadata. That of an extracted fact holds only its relations."""
    content = node.content or {}
    return content.get("tags"), None if node.is_extracted else content.get("metadata")


def _can_merge(node: NodeState, into: NodeState) -> bool:
    """Returns whether a memory can be merged into another without losing anything that its writer gave it."""
    return (
        not (node.key or node.pinned or node.expires_at or node.sources)
        and node.type in (into.type, "fact")
        and into.importance >= node.importance
        and _same_tags_and_metadata(into, node)
    )
