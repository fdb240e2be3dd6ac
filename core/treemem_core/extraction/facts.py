"""Runs the facts job: extracts memories from new turns, and reconciles all new memories with older ones."""

from collections import defaultdict
from dataclasses import replace

from treemem_core.extraction import forgetting
from treemem_core.extraction.by_model import LearnedExtractor
from treemem_core.extraction.extractor import Extractor, Fact
from treemem_core.extraction.failures import map_nodes, skip_on_failure
from treemem_core.extraction.filters import is_injection
from treemem_core.extraction.linking import Linker
from treemem_core.extraction.reader import Reader, node_text
from treemem_core.extraction.readings import Readings
from treemem_core.extraction.reconciling import Reconciler
from treemem_core.extraction.result import ExtractionResult
from treemem_core.languages.terms import content_terms
from treemem_core.search.document import assertion_in
from treemem_core.tree.state import NodeState

# Two facts of one turn are the same if this share of the shorter one's terms is in the other.
_SAME_FACT_OVERLAP = 0.6


def extract_facts(
    reader: Reader,
    result: ExtractionResult,
    nodes: list[NodeState],
    extractor: Extractor,
    readings: Readings | None = None,
    obey_requests: bool = True,
) -> None:
    """Adds to `result` the new memories, repeats, changes and replacements that follow from a batch.

    Args:
        nodes: The queued turns, and the memories that writers stored directly, in the order of the log.
        readings: The reading model's view of the nodes. Without it, only the rules compare statements.
        obey_requests: Whether a user's request to forget is carried out. That also needs `readings`.
    """
    after = result.after or ""
    due = [
        node for node in nodes if node.status == "active" and after < (node.stated or "") <= result.through
    ]
    batch = [node for node, injection in map_nodes(reader, due, is_injection) if not injection]
    if readings:
        readings.load(filter(Linker.concerns, batch))
        if obey_requests:
            batch = forgetting.obey_requests(reader, readings, result, batch)
    turns = [node for node in batch if node.layer == "observation"]
    facts = list(extractor.extract(reader, turns))
    written = {node.id: assertion for node, assertion in map_nodes(reader, batch, assertion_in) if assertion}

    topics = {assertion.topic for assertion in written.values()} | {fact.assertion.topic for fact in facts}
    # A memory that was written after the cursor is reconciled when the job reaches it.
    older = [node for node in reader.memories_of_topics(topics) if (node.stated or "") <= after]
    reconciler = Reconciler(result, map_nodes(reader, older, assertion_in))
    # An LLM says by itself what its facts replace.
    linker = Linker(result, reconciler, readings, may_replace=isinstance(extractor, LearnedExtractor))
    linker.prepare(reader, batch)

    facts_by_turn: dict[str, list[Fact]] = defaultdict(list)
    for fact in _with_earlier_extractions(reader, facts):
        facts_by_turn[fact.turns[-1].id].append(fact)
    for node in batch:
        with skip_on_failure(reader, node.id):
            if node.layer == "observation":
                linker.add_turn(node, facts_by_turn[node.id])
            else:
                linker.add_memory(node, written.get(node.id))


def _with_earlier_extractions(reader: Reader, facts: list[Fact]) -> list[Fact]:
    """Tells each fact whether its turn gave it before in other words, as in a space that is read again."""
    by_turn: dict[str, list[NodeState]] = defaultdict(list)
    for node in reader.facts_from({fact.turns[-1].id for fact in facts}):
        if node.status != "superseded" or node.superseded_by:  # or else its turn's text has been replaced
            for source in node.sources:
                by_turn[source].append(node)

    def earlier_form(fact: Fact) -> NodeState | None:
        terms = content_terms(fact.assertion.text)
        for node in by_turn[fact.turns[-1].id]:
            other = content_terms(node_text(node))
            if len(terms & other) >= _SAME_FACT_OVERLAP * min(len(terms), len(other)) > 0:
                return node
        return None

    return [replace(fact, stored_as=earlier_form(fact)) for fact in facts]
