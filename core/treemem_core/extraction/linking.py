"""Passes a batch's statements to the `Reconciler`, together with what the models make of each.

The models give a fact its category and importance, link it to what it probably changes, and can veto a
replacement that the rules found. With no readings, statements go to the reconciler as they are.
"""

from dataclasses import replace
from functools import partial

from treemem_core.extraction.by_model import POSSIBLE_FROM, is_users_turn
from treemem_core.extraction.changes import ChangeFinder
from treemem_core.extraction.extractor import Fact
from treemem_core.extraction.reader import Reader
from treemem_core.extraction.readings import Readings, Statement
from treemem_core.extraction.reconciling import Reconciler
from treemem_core.extraction.result import ExtractionResult
from treemem_core.languages.assertions import Assertion
from treemem_core.models.reading import category_of
from treemem_core.search.document import is_linkable_memory
from treemem_core.tree.state import NodeState


class Linker:
    """Takes a batch's nodes in the order of the log."""

    def __init__(
        self, result: ExtractionResult, reconciler: Reconciler, readings: Readings | None, may_replace: bool
    ) -> None:
        """With `may_replace`, a nearly certain link supersedes the earlier memory."""
        self._result, self._reconciler, self._may_replace = result, reconciler, may_replace
        self._readings = readings
        self._finder = ChangeFinder(readings, reconciler.current) if readings else None

    @staticmethod
    def concerns(node: NodeState) -> bool:
        """Returns whether a node is read by the model: a user's turn, or a short memory with no key."""
        return is_users_turn(node) or is_linkable_memory(node)

    def prepare(self, reader: Reader, batch: list[NodeState]) -> None:
        """Loads the earlier statements that a batch may change."""
        if self._readings and self._finder:
            statements = [
                statement
                for node in filter(self.concerns, batch)
                for passage in self._readings.of(node)
                for statement in passage.statements()
                if statement.probability >= POSSIBLE_FROM or node.layer != "observation"
            ]
            self._finder.load(reader, statements, self._result.after or "")

    def add_memory(self, node: NodeState, assertion: Assertion | None) -> None:
        """Reconciles a memory that a writer stored. The model alone never supersedes anything with it."""
        statement = self._readings.whole_statement(node) if self._readings and self.concerns(node) else None
        if not (self._finder and statement):
            if assertion:
                self._reconciler.add_memory(node, assertion)
            return
        verdict = self._finder.judge(node, statement)
        if assertion:
            self._reconciler.add_memory(node, assertion, partial(self._finder.agrees, node, statement))
        if self._reconciler.current(node).status == "active":
            self._link(verdict.changes, node, statement)

    def add_turn(self, turn: NodeState, facts: list[Fact]) -> None:
        """Reconciles a turn's facts. A turn that gave none, but may state one, is linked by itself."""
        if not (self._readings and self._finder and self.concerns(turn)):
            for fact in facts:
                self._reconciler.add_fact(fact)
            return
        for fact in facts:
            if statement := self._readings.closest_statement(turn, fact.assertion.text):
                self._add_fact(self._finder, turn, fact, statement)
        statement = None if facts else self._readings.whole_statement(turn)
        if statement and statement.probability >= POSSIBLE_FROM:
            self._result.categories[turn.id] = category_of(statement.record)
            self._link(self._finder.judge(turn, statement).changes, turn, statement)

    def _add_fact(self, finder: ChangeFinder, turn: NodeState, fact: Fact, statement: Statement) -> None:
        verdict = finder.judge(turn, statement)
        if self._may_replace:
            fact = replace(fact, replaces=verdict.replaces, repeats=verdict.repeats)
        if fact.importance is None:
            fact = replace(fact, importance=round(float(statement.record["importance"]), 2))
        fact = replace(fact, category=fact.category or category_of(statement.record))
        node = self._reconciler.add_fact(fact, partial(finder.agrees, turn, statement))
        if node and node.status == "active":
            self._link(verdict.changes, node, statement)

    def _link(self, changed: list[NodeState], new: NodeState, statement: Statement) -> None:
        """Links a node to those that it probably changes, and makes it a candidate for later ones."""
        for old in changed:
            if old.id != new.id and self._reconciler.current(old).status == "active":
                self._result.add_change(old, new)
        if self._finder:
            self._finder.add(new, statement)
