"""Decides which entity each reference in the evidence points at."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from treemem_core.graph.evidence import Evidence
from treemem_core.graph.guesses import without_wrong_guesses
from treemem_core.graph.holders import Holders
from treemem_core.graph.identities import Identity, Names
from treemem_core.graph.names import name_key, without_legal_form
from treemem_core.graph.relation_types import (
    ONE_VALUED,
    ROLES,
    SYMMETRIC,
    holder_is_object,
    is_role,
    variants_of,
)
from treemem_core.graph.statements import ALIAS, DESCRIPTION, USER, Reference, Statement

# People have many of these, so "my friend" need not be the one friend whose name is known.
_MOSTLY_UNNAMED = ("friend_of", "colleague_of", "classmate_of", "client_of", "student_of")
# Among more bearers of one name than this, the context is not searched for the one that is meant.
_MAX_BEARERS = 16


class Resolved(NamedTuple):
    """A statement with the entities at its ends."""

    subject: Identity
    object: Identity
    statement: Statement
    evidence: Evidence

    @property
    def since(self) -> datetime:
        """Returns the time from which it holds."""
        return self.statement.since or self.evidence.node.at


class Resolver:
    """Resolves all the evidence at once, so that the order in which it was written does not matter."""

    def __init__(self, evidence: Sequence[Evidence]) -> None:
        self._evidence = without_wrong_guesses(sorted(evidence, key=lambda one: one.order))
        self._names = Names(self._evidence)
        self.minor_keys = self._names.minor_keys
        self._chosen: dict[tuple[str, str], Identity] = {}  # by node and name, for a name that several have
        self._unsure: dict[str, Identity] = {}
        self._unnamed: dict[tuple[Identity, str, str], Identity] = {}
        self._holders: dict[tuple[Identity, str, str], Holders] = defaultdict(Holders)
        self._described: dict[str, Holders] = defaultdict(Holders)

        self._choose_by_context()
        self._join_aliases(of_roles=False)
        self._find_holders()
        if self._join_aliases(of_roles=True):
            self._find_holders()
        self.statements = self._resolve_statements()
        """Every statement that has an entity at both ends, from the earliest to the latest."""
        self.identities = self._count_names()
        """Every entity."""

    def candidates(self, reference: Reference, moment: datetime) -> list[Identity]:
        """Returns every entity that a caller's reference may mean at a moment."""
        if not reference.name and reference.owner:
            owners = self.candidates(reference.owner, moment)
            found = [one for owner in owners for one in self._holders_of(reference, owner, moment)]
            role = ROLES[reference.role]
            found += filter(None, (self._unnamed.get((one, role.relation, role.variant)) for one in owners))
            return [one.root for one in found]
        key = name_key(reference.name)
        if described := self._described_at(key.removeprefix("my ").removeprefix("our "), moment):
            return [described]
        unsure = [self._unsure[key]] if key in self._unsure and not reference.role else []
        return [*self._names.options(reference), *unsure]

    def _statements(self) -> Iterator[tuple[Statement, Evidence]]:
        return ((statement, one) for one in self._evidence for statement in one.graph.statements)

    def _choose_by_context(self) -> None:
        """Takes a shared name for the one bearer that its node, its turn or its session has singled out."""
        in_session: dict[str | None, set[Identity]] = defaultdict(set)
        in_node: dict[str, set[Identity]] = {}
        for node, graph in self._evidence:
            options = {one: self._names.options(one) for one in graph.references() if one.name}
            in_node[node.id] = {some[0] for some in options.values() if len(some) == 1}
            contexts = [in_node[node.id], *(in_node.get(source, set()) for source in node.sources)]
            if node.layer == "observation":
                contexts.append(in_session[node.session])
            for reference, some in options.items():
                fits = (context.intersection(some) for context in contexts if 1 < len(some) <= _MAX_BEARERS)
                if len(fit := next(filter(None, fits), set())) == 1:
                    self._chosen[node.id, name_key(reference.name)] = next(iter(fit))
                    in_node[node.id] |= fit
            if node.layer == "observation":
                in_session[node.session] |= in_node[node.id]

    def _join_aliases(self, of_roles: bool) -> bool:
        """Applies the aliases of names, or else those of roles. Returns whether there were any."""
        aliases = [
            (statement, evidence)
            for statement, evidence in self._statements()
            if statement.relation == ALIAS and not statement.ends and bool(statement.subject.name) != of_roles
        ]
        for statement, evidence in aliases:
            subject, other = (
                self._resolve(statement.subject, evidence),
                self._resolve(statement.object, evidence),
            )
            if subject.is_unsure or not statement.object.name or statement.subject.is_common:
                continue
            name, alias = statement.subject.name, statement.object.name
            if statement.subject != USER and name:
                is_fuller = name.isascii() and alias.count(" ") > name.count(" ")
                self.minor_keys.add(name_key(name if is_fuller else alias))
            if subject.could_be(other) and not other.is_unsure:
                self._names.join(subject, other)
            else:  # someone else has that name too
                self._names.add_option(statement.object.name, subject)
                self._chosen[evidence.node.id, name_key(statement.object.name)] = subject
        return bool(aliases)

    def _find_holders(self) -> None:
        """Notes who has each role and each description. An owner may be a role itself, so those come last."""
        self._holders.clear()
        self._described.clear()
        pairs = [
            pair
            for pair in self._statements()
            if (is_role(pair[0].relation) or pair[0].relation == DESCRIPTION) and not pair[0].is_no_change
        ]
        for statement, evidence in sorted(pairs, key=lambda pair: _unnamed_owners(pair[0])):
            since = statement.since or evidence.node.at
            if statement.relation == DESCRIPTION:
                holders = self._described[without_legal_form(name_key(statement.object.name))]
                holders.add(self._resolve(statement.subject, evidence), since)
                continue
            ends = [(statement.subject, statement.object), (statement.object, statement.subject)]
            if statement.relation not in SYMMETRIC:
                ends = [ends[holder_is_object(statement.relation)]]
            for one, owner in ends:
                for variant in variants_of(statement.relation, one.role) if one.name else ():
                    holders = self._holders[self._resolve(owner, evidence), statement.relation, variant]
                    note = holders.end if statement.ends else holders.add
                    note(self._resolve(one, evidence), since)

    def _holders_of(self, reference: Reference, owner: Identity, moment: datetime) -> Collection[Identity]:
        role = ROLES[reference.role]
        holders = self._holders.get((owner.root, role.relation, role.variant), Holders())
        return list(filter(None, [holders.at(moment)])) if role.relation in ONE_VALUED else holders.ever

    def _described_at(self, key: str, moment: datetime) -> Identity | None:
        holders = self._described.get(without_legal_form(key))
        return holders.at(moment) if holders else None

    def _resolve(self, reference: Reference, evidence: Evidence) -> Identity:
        if not reference.name and reference.owner:
            owner, role = self._resolve(reference.owner, evidence), ROLES[reference.role]
            holders = self._holders_of(reference, owner, evidence.node.at)
            if len(holders) == 1 and role.relation not in _MOSTLY_UNNAMED:
                return next(iter(holders)).root
            return self._unnamed.setdefault((owner, role.relation, role.variant), Identity()).root
        key = name_key(reference.name)
        if described := self._described_at(key, evidence.node.at):
            return described
        options = self._names.options(reference)
        if len(options) == 1:
            return options[0]
        chosen = self._chosen.get((evidence.node.id, key))
        return chosen.root if chosen else self._unsure.setdefault(key, Identity(is_unsure=True))

    def _resolve_statements(self) -> list[Resolved]:
        """Resolves each statement. A common noun is a subject only if another makes an entity of it."""
        resolved = [
            Resolved(
                self._resolve(statement.subject, one), self._resolve(statement.object, one), statement, one
            )
            for statement, one in self._statements()
        ]
        known = {one.subject for one in resolved if not one.statement.subject.is_common}
        known |= {one.object for one in resolved if not one.statement.subject.is_common}
        return [one for one in resolved if one.subject in known]

    def _count_names(self) -> list[Identity]:
        """Gives each entity the names under which it occurs, and returns the entities."""
        found: dict[Identity, None] = {}

        def count(reference: Reference, evidence: Evidence) -> None:
            identity = self._resolve(reference, evidence)
            is_description = reference.name and self._described_at(name_key(reference.name), evidence.node.at)
            if reference.name and not is_description:
                identity.names[reference.name] += 1
            found[identity] = None

        for _, _, statement, evidence in self.statements:
            for reference in (*statement.subject.with_owners(), *statement.object.with_owners()):
                count(reference, evidence)
        for evidence in self._evidence:
            for reference in evidence.graph.mentions:
                count(reference, evidence)
        return list(found)

    def phrases(self) -> Iterator[tuple[Identity, Reference, Identity | None]]:
        """Yields each entity with a role or a description that was used for it, and the role's owner."""
        for subject, _, statement, evidence in self.statements:
            if statement.relation == DESCRIPTION:
                yield subject, statement.object, None
            for reference in (*statement.subject.with_owners(), *statement.object.with_owners()):
                if reference.owner:
                    yield (
                        self._resolve(reference, evidence),
                        reference,
                        self._resolve(reference.owner, evidence),
                    )


def _unnamed_owners(statement: Statement) -> int:
    return sum(not one.name for end in (statement.subject, statement.object) for one in end.with_owners())
