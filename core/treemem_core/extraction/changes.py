"""Finds what each new statement of a batch probably changes, among a bounded number of earlier ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np

from treemem_core.extraction import link_model
from treemem_core.extraction.reader import Reader, node_speaker
from treemem_core.extraction.readings import Readings, Statement
from treemem_core.languages import rules
from treemem_core.languages.assertions import Trait
from treemem_core.languages.entities import identifiers
from treemem_core.models.reading import LINK_WIDTH, LINKS
from treemem_core.tree.state import NodeState
from treemem_schemas.categories import CATEGORIES

# The probabilities of a change at which two statements are linked, and at which the earlier is superseded.
_LINK_FROM = 0.3
_LINK_FROM_FOR_STORED = 0.6
_SUPERSEDE_FROM = 0.75
_SUPERSEDE_FROM_FOR_PROTECTED = 0.95
_REPEAT_FROM = 0.5
_WORDED_FROM = 0.5
_MIN_SHARED_TERMS_OF_A_REPEAT = 0.8
# A statement is compared with the latest memories of each category that it has this probability of being in,
# and with fewer of each other category, since the model may have filed either of the two wrongly.
_MIN_CATEGORY_PROBABILITY = 0.05
_CANDIDATES_PER_CATEGORY = 200
_CANDIDATES_PER_OTHER_CATEGORY = 20
# How many candidates the model reads for one batch, where the embed job has stored no reading.
_MAX_NEW_READINGS = 100
# What it takes for the model to agree with the rules that one statement replaces another.
_MIN_CATEGORY_AGREEMENT = 0.15
_MAX_FEIGNED = 0.5
_MAX_FEIGNED_FOR_PROTECTED = 0.15
_FEIGNING_KINDS = ("sarcasm", "other_sense", "hypothetical", "fiction")
_HEALTH = CATEGORIES.index("health")


@dataclass
class Verdict:
    """What a new statement does to earlier ones."""

    changes: list[NodeState] = field(default_factory=list)
    """The nodes that it probably changes."""
    replaces: list[NodeState] = field(default_factory=list)
    """Those of them that it almost surely changes."""
    repeats: NodeState | None = None


class _Candidate(NamedTuple):
    node: NodeState
    statement: Statement


class ChangeFinder:
    """Takes a batch's statements in the order of the log, and judges each against those before it."""

    def __init__(self, readings: Readings, current: Callable[[NodeState], NodeState]) -> None:
        """`current` returns a node as the batch's result so far would leave it."""
        self._readings, self._current = readings, current
        self._candidates: dict[str, _Candidate] = {}
        self._linked: set[str] = set()

    def load(self, reader: Reader, new: Iterable[Statement], after: str) -> None:
        """Loads the stored candidates for some new statements. `after` is the job's cursor."""
        categories = {
            CATEGORIES[number]
            for statement in new
            for number in np.flatnonzero(statement.record["categories"] >= _MIN_CATEGORY_PROBABILITY)
        }
        if not categories:
            return
        stored = [
            *reader.statements_of_categories(categories, _CANDIDATES_PER_CATEGORY),
            *reader.statements_of_categories(set(CATEGORIES) - categories, _CANDIDATES_PER_OTHER_CATEGORY),
        ]
        # A node that was written after the cursor is added when the job reaches it.
        stored = [node for node in stored if (node.stated or "") <= after]
        stored.sort(key=lambda node: (node.last_said, node.created_position, node.id))
        self._readings.load(reversed(stored), _MAX_NEW_READINGS)
        for node in stored:
            if self._readings.has(node) and (statement := self._readings.whole_statement(node)):
                self.add(node, statement)

    def add(self, node: NodeState, statement: Statement) -> None:
        """Makes a node a candidate for the statements that follow."""
        self._candidates.setdefault(node.id, _Candidate(node, statement))

    def judge(self, said: NodeState, statement: Statement) -> Verdict:
        """Returns what a statement does. `said` is the turn that makes it, or the memory that it is."""
        candidates = [one for one in self._candidates.values() if self._may_bear_on(said, one.node)]
        keys = np.array([one.record["key"] for _, one in candidates], np.float32).reshape(-1, LINK_WIDTH)
        earlier = [
            link_model.Earlier(one, bool(node.changed_by) or node.id in self._linked)
            for node, one in candidates
        ]
        verdict, is_stored = Verdict(), said.layer != "observation"
        for guess in link_model.guesses(statement, earlier, keys):
            node, old = candidates[guess.number]
            if _concerns_health(old) and self._feigned(said) > _MAX_FEIGNED:
                continue
            # Records such as "order A-17 has shipped" and "order A-18 has shipped" are alike, and both true.
            is_of_another_thing = _have_other_identifiers(statement, old) or (
                guess.changes >= _LINK_FROM and _name_other_things(statement, old, said.at)
            )
            if is_of_another_thing and _worded_as(statement, "replaces", "corrects") < _WORDED_FROM:
                continue
            if is_stored and _worded_as(statement, "replaces", "corrects", "ends") < _WORDED_FROM:
                continue
            if guess.changes >= (_LINK_FROM_FOR_STORED if is_stored else _LINK_FROM):
                verdict.changes.append(node)
                self._linked.add(node.id)
            if node.layer == "observation" or is_of_another_thing:
                continue
            is_protected = not node.is_extracted or _concerns_health(old)
            if guess.changes >= (_SUPERSEDE_FROM_FOR_PROTECTED if is_protected else _SUPERSEDE_FROM):
                verdict.replaces.append(node)
            if guess.repeats >= _REPEAT_FROM and _adds_no_word(statement, old):
                verdict.repeats = node
        return verdict

    def agrees(self, said: NodeState, statement: Statement, old: NodeState) -> bool:
        """Returns whether a replacement that the rules found by its form is plausible by its meaning.

        "We moved to Postgres" has the form of a change of home, and a sarcastic denial that of a recovery.
        """
        if not (earlier := self._readings.whole_statement(old)):
            return True
        if self._feigned(said) > (_MAX_FEIGNED_FOR_PROTECTED if _concerns_health(earlier) else _MAX_FEIGNED):
            return False
        categories = [one.record["categories"].astype(np.float32) for one in (statement, earlier)]
        return bool(np.minimum(*categories).sum() >= _MIN_CATEGORY_AGREEMENT)

    def _feigned(self, said: NodeState) -> float:
        """Returns the probability that a node does not mean what its words say."""
        return max(passage.reading.probability(*_FEIGNING_KINDS) for passage in self._readings.of(said))

    def _may_bear_on(self, said: NodeState, candidate: NodeState) -> bool:
        """Returns whether a candidate still holds, was said before, and is of the same speaker and task."""
        speakers = node_speaker(said), node_speaker(candidate)
        return (
            candidate.last_said <= said.last_said
            and said.id not in (candidate.id, *candidate.sources)
            and (speakers[0] == speakers[1] or not all(speakers))
            and candidate.task in (None, said.task)
            and not (candidate.expires_at and candidate.expires_at <= said.last_said)
            and self._current(candidate).status == "active"
        )


def _concerns_health(statement: Statement) -> bool:
    return bool(statement.record["categories"][_HEALTH] >= 0.4)


def _worded_as(statement: Statement, *links: str) -> float:
    """Returns the probability, from a statement's own words, that it has one of these links to another."""
    return sum(float(statement.record["links"][LINKS.index(link)]) for link in links)


def _have_other_identifiers(new: Statement, old: Statement) -> bool:
    new_codes, old_codes = (set(identifiers(one.text.lower())) for one in (new, old))
    return bool(new_codes and old_codes and new_codes.isdisjoint(old_codes))


def _name_other_things(new: Statement, old: Statement, said_at: datetime) -> bool:
    """Returns whether the rules read two statements as values of two things: a work and a home phone."""
    first, second = (rules.assertion_of(one.text, said_at, None) for one in (new, old))
    if not (first and second) or Trait.CHANGE in first.traits:
        return False
    if first.topic == second.topic:
        return bool(first.about and second.about and first.about.isdisjoint(second.about))
    return first.attribute in new.text and second.attribute in old.text


def _adds_no_word(new: Statement, old: Statement) -> bool:
    """Returns whether nearly all of a statement's terms are in an earlier one, so nothing is lost with it."""
    return len(new.terms & old.terms) >= _MIN_SHARED_TERMS_OF_A_REPEAT * len(new.terms) > 0
