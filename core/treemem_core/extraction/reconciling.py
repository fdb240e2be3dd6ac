"""Sets each new fact against what is known: it repeats a memory, supersedes one, or stands beside them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from treemem_core.extraction.result import ExtractionResult
from treemem_core.languages.rules import Assertion, Trait, assertion_in, relation
from treemem_core.tree.links import TRUST, may_supersede
from treemem_core.tree.state import NodeState, layer_of
from treemem_schemas import ids
from treemem_schemas.events.worker_events import ExtractedNode, Repeat, Replacement

# "I moved to Lima in 2010" is a life story, and says nothing against a home that was named last month.
_OLD_NEWS = timedelta(days=730)


@dataclass(frozen=True)
class Fact:
    """Something that the `turns` say. An LLM may name the memories that it `repeats` or `replaces`."""

    assertion: Assertion
    turns: list[NodeState]
    confidence: float
    entities: list[str]
    pending: bool = False
    tags: list[str] = field(default_factory=list)
    repeats: NodeState | None = None
    replaces: list[NodeState] = field(default_factory=list)


@dataclass
class _Known:
    """`node` is as the result so far would leave it."""

    node: NodeState
    assertion: Assertion | None


class Reconciler:
    """`stored` holds the memories of the new facts' topics. Take the facts in the order of the log."""

    def __init__(self, result: ExtractionResult, stored: Iterable[NodeState]) -> None:
        self._result = result
        self._known: dict[str, _Known] = {}
        self._topics: dict[int, list[_Known]] = defaultdict(list)
        for node in stored:
            if (node.stated or "") <= (result.after or ""):  # the others have their turn yet to come
                self._know(node, assertion_in(node))

    def add_memory(self, node: NodeState, assertion: Assertion) -> None:
        """A memory that a writer stored."""
        self._known.pop(node.id, None)
        new = _Known(replace(node), assertion)
        rivals = [k for k in self._rivals(new) if k.node.is_extracted or _filed_alike(node, k.node)]
        same = self._repeated(new, rivals)
        if same and not (node.key or node.pinned or node.expires_at) and _holds_all_of(same.node, node):
            self._repeat(same, node, node.at)
        else:
            self._order(self._know(node, assertion), [k for k in rivals if not (k.node.key and node.key)], [])

    def add_fact(self, fact: Fact) -> None:
        new = _Known(self._node_for(fact), fact.assertion)
        turn, rivals = fact.turns[-1], self._rivals(new)
        for known in self._topics[fact.assertion.topic]:
            if turn.id in known.node.sources and _bearing(new, known) == "repeats":
                withdrawn = known.node.status == "superseded" and not known.node.superseded_by
                if not (withdrawn and known.node.is_extracted and known.node.type == new.node.type):
                    return  # it was drawn from this turn before, and may since have been forgotten
                self._result.read(known.node)  # a document's new text bears out what its old one said
                new.node = replace(new.node, id=known.node.id, path=known.node.path)
                rivals = [rival for rival in rivals if rival is not known]
        named = self._know(fact.repeats) if fact.repeats and not fact.pending else None
        if same := (named if named and named.node.status == "active" else self._repeated(new, rivals)):
            if TRUST[turn.source] >= TRUST[same.node.source] and not fact.pending:
                self._repeat(same, turn, new.node.at)
            return
        self._draw(fact, new.node)
        self._known.pop(new.node.id, None)
        self._order(self._know(new.node, fact.assertion), rivals, list(map(self._know, fact.replaces)))

    def _know(self, node: NodeState, assertion: Assertion | None = None) -> _Known:
        if node.id not in self._known:
            self._known[node.id] = known = _Known(replace(node), assertion)
            if assertion:
                self._topics[assertion.topic].append(known)
        return self._known[node.id]

    def _node_for(self, fact: Fact) -> NodeState:
        assertion, turn = fact.assertion, fact.turns[-1]
        task = turn.task if Trait.TASK_SCOPED in assertion.traits else None
        ends = [end for end in (assertion.expires_at, turn.expires_at) if end]
        return replace(
            turn,
            id=self._result.new_id("drawn", turn.id, turn.stated or ""),
            path=turn.path if task else ids.PROFILE,
            layer=layer_of(assertion.type),
            type=assertion.type,
            key=None,
            task=task,
            source=min((one.source for one in fact.turns), key=TRUST.__getitem__),
            pinned=False,
            stated=None,
            sources=[one.id for one in fact.turns],
            superseded_by=None,
            at=assertion.at,
            said_at=turn.at,
            valid_until=None,
            expires_at=min(ends, default=None),
            status="pending" if fact.pending else "active",
            content={"text": assertion.text},
        )

    def _draw(self, fact: Fact, node: NodeState) -> None:
        self._result.read(*fact.turns)
        names = ("id", "type", "path", "source", "sources", "at", "said_at", "expires_at")
        drawn = ExtractedNode(
            **{n: getattr(node, n) for n in names}, confidence=fact.confidence, pending=fact.pending
        )
        speaker = (fact.turns[-1].content or {}).get("speaker")
        self._result.draw(
            drawn, text=fact.assertion.text, speaker=speaker, entities=fact.entities, tags=fact.tags
        )

    def _rivals(self, new: _Known) -> list[_Known]:
        """The memories of its topic and its branch that were not over before it was said."""
        said = new.node.last_said
        return [
            known
            for known in (self._topics[new.assertion.topic] if new.assertion else [])
            if self._known.get(known.node.id) is known
            and (known.node.task or known.node.path) == (new.node.task or new.node.path)
            and known.node.status in ("active", "superseded", "pending")
            and not _over(known.node, said)
        ]

    def _repeated(self, new: _Known, rivals: list[_Known]) -> _Known | None:
        """A memory that says the same, unless something else was true between the two."""
        changes = [
            k.node.at for k in rivals if k.node.at > new.node.last_said and _bearing(k, new) == "replaces"
        ]
        for known in sorted(rivals, key=lambda known: known.node.at):
            fit = known.node.status != "pending" or new.node.status == "pending"
            outlasts = known.node.expires_at in (None, new.node.expires_at)
            if (
                fit
                and outlasts
                and _bearing(new, known) == "repeats"
                and all(known.node.at < at for at in changes)
            ):
                return known
        return None

    def _repeat(self, known: _Known, by: NodeState, since: datetime) -> None:
        if by.id in known.node.sources:
            return
        self._result.read(known.node, by)
        self._result.repeats.append(
            Repeat(of=known.node.id, by=by.id, at=since if since < known.node.at else None)
        )
        node = known.node
        node.at, node.said_at = min(node.at, since), max(node.last_said, by.last_said)
        node.sources, node.source = [*node.sources, by.id], max(node.source, by.source, key=TRUST.__getitem__)

    def _order(self, new: _Known, rivals: list[_Known], named: list[_Known]) -> None:
        """What was said last is current, in whatever order the log has it."""
        said = new.node.last_said
        rivals = [k for k in rivals if k.node.status != "pending" and k not in named]
        earlier = [k for k in rivals if k.node.last_said <= said and _replaces(new, k)]
        earlier = _meant(new.assertion, earlier) if new.assertion else []
        named = [
            k for k in named if k is not new and k.node.task == new.node.task and not _over(k.node, said)
        ]
        for known in earlier + [k for k in named if k.node.last_said <= said]:
            self._supersede(known, new)
        later = [k for k in rivals if k.node.last_said > said and _replaces(k, new)]
        later += [k for k in named if k.node.last_said > said]
        if later and new.node.status == "active":
            self._supersede(new, min(later, key=lambda known: known.node.at))

    def _supersede(self, old: _Known, new: _Known) -> None:
        passing = new.node.expires_at and not old.node.expires_at  # it would leave nothing when it ends
        if may_supersede(new.node.source, old.node) and not passing:
            at = new.node.at if new.node.at > old.node.at else new.node.last_said
            self._result.read(old.node, new.node)
            self._result.replacements.append(Replacement(old=old.node.id, new=new.node.id, at=at))
            if new.node.status != "pending":
                old.node.status, old.node.valid_until, old.node.superseded_by = "superseded", at, new.node.id


def _bearing(later: _Known, earlier: _Known) -> str | None:
    return relation(later.assertion, earlier.assertion) if later.assertion and earlier.assertion else None


def _replaces(later: _Known, earlier: _Known) -> bool:
    if not later.assertion or _bearing(later, earlier) != "replaces":
        return False
    in_one_breath = set(later.node.sources) & set(earlier.node.sources)
    if in_one_breath and Trait.CHANGE not in later.assertion.traits:
        return False
    return earlier.node.last_said - later.node.at < _OLD_NEWS


def _meant(new: Assertion, rivals: list[_Known]) -> list[_Known]:
    """A statement such as "the meeting is now in room 3" corrects the one that it names, or the latest."""
    named = [k for k in rivals if k.assertion and k.assertion.about == new.about]
    if named and (Trait.SINGLE in new.traits or not new.shape):
        return named
    by_value = [k for k in rivals if k.assertion and new.old and new.old <= k.assertion.value]
    return by_value or sorted(named or rivals, key=lambda k: (k.node.last_said, k.node.position))[-1:]


def _over(node: NodeState, moment: datetime) -> bool:
    withdrawn = node.status == "superseded" and (node.merged or not node.superseded_by)
    return withdrawn or any(end and end <= moment for end in (node.valid_until, node.expires_at))


def _filed_alike(one: NodeState, other: NodeState) -> bool:
    """A writer that tags two memories differently means them to be told apart."""
    return all(
        (one.content or {}).get(name) == (other.content or {}).get(name) for name in ("tags", "metadata")
    )


def _holds_all_of(kept: NodeState, merged: NodeState) -> bool:
    """Whether nothing that its writer gave a memory is lost if it is merged into another."""
    standing = kept.type == merged.type or merged.type == "fact"
    return (
        standing
        and kept.importance >= merged.importance
        and _filed_alike(kept, merged)
        and not merged.sources
    )
