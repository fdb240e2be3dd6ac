"""The facts job: draws memories from turns, and reconciles them and newly stored ones with the rest."""

from collections.abc import Iterable
from functools import partial

from treemem_core.extraction.extractor import Extractor
from treemem_core.extraction.gate import gives_orders
from treemem_core.extraction.reader import Reader, node_text
from treemem_core.extraction.reconciling import Fact, Reconciler
from treemem_core.extraction.result import ExtractionResult
from treemem_core.languages import rules
from treemem_core.languages.entities import entities
from treemem_core.tree.state import NodeState

RULE_CONFIDENCE = 0.9


def extract_facts(
    material: Reader, result: ExtractionResult, nodes: list[NodeState], extractor: Extractor
) -> None:
    """`nodes` are the turns and the stored memories that the result is to cover."""
    nodes = [
        n for n in nodes if n.status == "active" and (result.after or "") < (n.stated or "") <= result.through
    ]
    nodes = [node for node in nodes if not gives_orders(node)]
    facts = list(extractor.extract(material, [node for node in nodes if node.layer == "observation"]))
    stored = {node.id: found for node in nodes if (found := rules.assertion_in(node))}
    topics = {assertion.topic for assertion in [*stored.values(), *(fact.assertion for fact in facts)]}
    reconciler = Reconciler(result, material.memories_of_topics(topics))
    of_turn: dict[str, list[Fact]] = {}
    for fact in facts:
        of_turn.setdefault(fact.turns[-1].id, []).append(fact)
    for node in nodes:
        if node.id in stored:
            reconciler.add_memory(node, stored[node.id])
        for fact in of_turn.get(node.id, ()):
            reconciler.add_fact(fact)


def by_rules(material: Reader, turns: list[NodeState]) -> Iterable[Fact]:
    """Reads the user's turns alone: what an agent or a tool says of the user is a guess."""
    for turn in turns:
        if turn.source != "user":
            continue
        speaker = (turn.content or {}).get("speaker")
        found = rules.assertions(node_text(turn), turn.at, speaker, partial(_said_before, material, turn))
        for assertion in found:
            if turn.task or rules.Trait.ONLY_IN_A_TASK not in assertion.traits:
                yield Fact(
                    assertion, [turn], RULE_CONFIDENCE, [*filter(None, [speaker]), *entities(assertion.text)]
                )


class RuleExtractor:
    def extract(self, reader: Reader, turns: list[NodeState]) -> Iterable[Fact]:
        return by_rules(reader, turns)


def _said_before(material: Reader, turn: NodeState) -> str:
    speaker = (turn.content or {}).get("speaker")
    own = [
        t
        for t in material.turns_before(turn, 4)
        if t.source == "user" and (t.content or {}).get("speaker") == speaker
    ]
    return rules.with_absolute_dates(node_text(own[-1])[:2000], own[-1].at) if own else ""
