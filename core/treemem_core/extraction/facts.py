"""Runs the facts job: extracts memories from new turns, and reconciles all new memories with older ones."""

from collections import defaultdict

from treemem_core.extraction.extractor import Extractor, Fact
from treemem_core.extraction.failures import map_nodes, skip_on_failure
from treemem_core.extraction.filters import is_injection
from treemem_core.extraction.reader import Reader
from treemem_core.extraction.reconciling import Reconciler
from treemem_core.extraction.result import ExtractionResult
from treemem_core.search.document import assertion_in
from treemem_core.tree.state import NodeState


def extract_facts(
    reader: Reader, result: ExtractionResult, nodes: list[NodeState], extractor: Extractor
) -> None:
    """Adds to `result` the new memories, repeats and replacements that follow from a batch.

    `nodes` are the queued turns, and the memories that writers stored directly, in the order of the log.
    """
    after = result.after or ""
    due = [
        node for node in nodes if node.status == "active" and after < (node.stated or "") <= result.through
    ]
    batch = [node for node, injection in map_nodes(reader, due, is_injection) if not injection]
    facts = list(extractor.extract(reader, [node for node in batch if node.layer == "observation"]))
    written = {node.id: assertion for node, assertion in map_nodes(reader, batch, assertion_in) if assertion}

    topics = {assertion.topic for assertion in written.values()} | {fact.assertion.topic for fact in facts}
    # A memory that was written after the cursor is reconciled when the job reaches it.
    older = [node for node in reader.memories_of_topics(topics) if (node.stated or "") <= after]
    reconciler = Reconciler(result, map_nodes(reader, older, assertion_in))

    facts_by_turn: dict[str, list[Fact]] = defaultdict(list)
    for fact in facts:
        facts_by_turn[fact.turns[-1].id].append(fact)
    for node in batch:
        with skip_on_failure(reader, node.id):
            if node.id in written:
                reconciler.add_memory(node, written[node.id])
            for fact in facts_by_turn[node.id]:
                reconciler.add_fact(fact)
