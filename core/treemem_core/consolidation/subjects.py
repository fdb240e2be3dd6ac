"""Gathers the remarks on a subject that keeps coming up, so that one overview can cite them all."""

from collections.abc import Iterator

from treemem_core.consolidation.comparing import share_a_subject
from treemem_core.consolidation.neighbours import Neighbours
from treemem_core.consolidation.overviews import (
    SUBJECTS_PATH,
    Overview,
    find_overview,
    is_taken_over,
    needs_writing,
)
from treemem_core.consolidation.remarks import Remark
from treemem_core.consolidation.store import Store
from treemem_core.tree.overviews import may_be_quoted
from treemem_core.tree.state import NodeState
from treemem_schemas import ids

_MIN_CONVERSATIONS = 3
_MAX_MEMBERS = 50
_MAX_TURNS_PER_MEMORY = 10
# A remark joins a subject if it is related to half of this many of its first members.
_SAMPLED_MEMBERS = 4


class SubjectFinder:
    """Puts each changed remark of one pass in at most one subject, whose remarks are its *members*."""

    def __init__(self, store: Store, neighbours: Neighbours, first_unready: str | None) -> None:
        """A remark from `first_unready` on is left for a later pass, since it may yet give a fact."""
        self._store, self._neighbours, self._first_unready = store, neighbours, first_unready
        # By the id of the subject's overview: its members, and its node if it has been written before.
        self._members: dict[str, list[Remark]] = {}
        self._stored: dict[str, NodeState | None] = {}
        self._touched: set[str] = set()
        # By a remark's id: the subject that it is in, and whether it may be in one.
        self._subject_ids: dict[str, str] = {}
        self._is_eligible: dict[str, bool] = {}

    def overviews(self, changed: list[NodeState]) -> Iterator[Overview]:
        """Yields the overviews that are to be written, now that these nodes have changed."""
        changed_ids = {node.id for node in changed}
        for node in changed:
            is_gone = node.overview == "withdrawn" or node.status == "erased"
            if node.overview and node.path == SUBJECTS_PATH and is_gone:
                self._revive(node)
        self._eligible([*self._neighbours.changed, *self._neighbours.all_closest()])  # looks them up at once
        for remark in self._eligible(self._neighbours.changed):
            if subject_id := self._subject_ids.get(remark.node.id):
                self._touched.add(subject_id)
            elif remark.node.id in changed_ids:
                self._place(remark)
        for subject_id in sorted(self._touched):
            quoted = sorted((member.node for member in self._members[subject_id]), key=_in_order)
            quoted = quoted[-_MAX_MEMBERS:]
            turns = {turn.id: turn for node in quoted for turn in self._turns_of(node)}
            sources = sorted((turns | {node.id: node for node in quoted}).values(), key=_in_order)
            if needs_writing(self._stored.get(subject_id), sources):
                yield Overview(subject_id, SUBJECTS_PATH, quoted, sources)

    def _place(self, remark: Remark) -> None:
        """Adds a remark to a neighbour's subject, or starts a subject with the neighbours that have none."""
        closest = self._eligible(self._neighbours.closest(remark))
        related = [other for other in closest if self._are_related(remark, other)]
        for subject_id in dict.fromkeys(
            filter(None, (self._subject_ids.get(one.node.id) for one in related))
        ):
            sample = self._members[subject_id][:_SAMPLED_MEMBERS]
            if 2 * sum(self._are_related(remark, member) for member in sample) >= len(sample):
                self._assign(subject_id, [remark])
                return
        free = [other for other in closest if other.node.id not in self._subject_ids]
        near = [other for other in free if other in related]
        members = [remark, *(one for one in free if any(self._are_related(one, other) for other in near))]
        members = list(dict.fromkeys([*members, *near]))
        if self._is_recurring(members):
            names = sorted(f"{member.node.id}{member.node.version}" for member in members)
            subject_id, self._stored[subject_id] = find_overview(self._store, ids.derive("overview", *names))
            self._assign(subject_id, members)

    def _revive(self, old: NodeState) -> None:
        """Gathers what is left of a subject whose overview has been withdrawn, or erased with a source."""
        subject_id, stored = find_overview(self._store, old.id)
        if stored and (stored.overview == "current" or is_taken_over(stored)):
            return
        former = (node.superseded_by if node.merged else node.id for node in self._store.nodes(old.sources))
        left = self._eligible(self._neighbours.load(filter(None, former)))
        left = [member for member in left if member.node.id not in self._subject_ids]
        members = [one for one in left if any(self._are_related(one, other) for other in left)]
        if self._is_recurring(members):
            self._stored[subject_id] = stored
            self._assign(subject_id, members)

    def _assign(self, subject_id: str, members: list[Remark]) -> None:
        self._members.setdefault(subject_id, []).extend(members)
        self._subject_ids |= {member.node.id: subject_id for member in members}
        self._touched.add(subject_id)

    def _eligible(self, remarks: list[Remark]) -> list[Remark]:
        """Returns the remarks that may be in a subject, and looks up the subjects that they are in."""
        for overview in self._check(remarks):
            self._stored[overview.id] = overview
            members = self._neighbours.load(overview.sources)
            self._check(members, with_overviews=False)
            self._members[overview.id] = [one for one in members if self._is_eligible[one.node.id]]
            for member in self._members[overview.id]:
                self._subject_ids.setdefault(member.node.id, overview.id)
        return [remark for remark in remarks if self._is_eligible[remark.node.id]]

    def _check(self, remarks: list[Remark], with_overviews: bool = True) -> list[NodeState]:
        """Notes which remarks may be in a subject. Returns the overviews, not yet seen, that hold them."""
        unchecked = [remark for remark in remarks if remark.node.id not in self._is_eligible]
        if not unchecked:
            return []
        turn_ids = [remark.node.id for remark in unchecked if not remark.is_memory]
        # A turn that gave a fact is represented by that fact, unless it also asks something.
        told = {
            turn for fact in self._store.facts_from(turn_ids) if fact.is_extracted for turn in fact.sources
        }
        for remark in unchecked:
            is_ready = self._first_unready is None or remark.node.created_position < self._first_unready
            is_told = remark.node.id in told and not remark.wording.is_question
            self._is_eligible[remark.node.id] = bool(remark.word_keys) and is_ready and not is_told
        usage = self._store.usage([remark.node.id for remark in unchecked]) if with_overviews else {}
        overview_ids = {overview_id for one in usage.values() for overview_id in one.overviews}
        return [
            node
            for node in self._store.nodes(sorted(overview_ids - self._members.keys()))
            if node.path == SUBJECTS_PATH and self._holds_its_members(node)
        ]

    def _holds_its_members(self, overview: NodeState) -> bool:
        """Returns whether an overview is current, or was taken over by someone who wants no other."""
        if overview.status == "erased":
            return find_overview(self._store, overview.id)[0] == overview.id
        return overview.overview == "current" or is_taken_over(overview)

    def _are_related(self, first: Remark, second: Remark) -> bool:
        own, other = first.wording, second.wording
        # "Room 12 is booked" and "Room 21 is booked" are entries of a list, which no summary would shorten.
        are_entries = own.template == other.template and own.words != other.words
        if first is second or are_entries:
            return False
        return share_a_subject(own, other, self._neighbours.cosine(first, second))

    def _is_recurring(self, members: list[Remark]) -> bool:
        """Returns whether several remarks come from enough conversations. A stored memory counts as one."""
        if len(members) < 2:
            return False
        conversations: set[object] = set()
        for node in (member.node for member in members):
            turns = [node] if node.layer == "observation" else self._turns_of(node)
            conversations.update([turn.session or turn.at.date() for turn in turns] or [node.id])
        return len(conversations) >= _MIN_CONVERSATIONS

    def _turns_of(self, memory: NodeState) -> list[NodeState]:
        """Returns the user's latest turns that a memory cites, which its overview cites as well."""
        cited = self._store.nodes(memory.sources[-_MAX_TURNS_PER_MEMORY:])
        return [turn for turn in cited if turn.role == turn.source == "user" and may_be_quoted(turn)]


def _in_order(node: NodeState) -> tuple[str, str]:
    return node.created_position, node.id
