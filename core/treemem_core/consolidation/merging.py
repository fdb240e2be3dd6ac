"""Chooses the memories to merge, and which of each set stays."""

from collections.abc import Collection, Iterator, Mapping

from treemem_core.consolidation.comparing import say_the_same
from treemem_core.consolidation.neighbours import Neighbours
from treemem_core.consolidation.remarks import Remark
from treemem_core.extraction.reader import node_metadata
from treemem_core.tree.state import NodeState


def find_merges(
    neighbours: Neighbours, same_by_llm: Mapping[str, list[str]], suspect_ids: Collection[str]
) -> Iterator[tuple[NodeState, list[NodeState]]]:
    """Yields each memory that stays, with the duplicates to merge into it. No node is named twice.

    The memory that stays is changed by the merge, so the next pass sees any duplicate that is left over.
    """
    taken = set(suspect_ids)
    for remark in neighbours.changed:
        if remark.node.id in taken or not remark.merge_scope:
            continue
        alike = neighbours.with_keys(remark, remark.merge_keys)
        same = [other for other in alike if say_the_same(remark.wording, other.wording)]
        same += neighbours.load(same_by_llm.get(remark.node.id, ()))
        same = [one for one in same if one.merge_scope == remark.merge_scope and one.node.id not in taken]
        candidates = sorted(dict.fromkeys([remark, *same]), key=_claim_to_stay)
        for survivor in candidates:
            duplicates = [one.node for one in candidates if _may_merge(one.node, into=survivor.node)]
            if duplicates and (survivor is remark or any(node is remark.node for node in duplicates)):
                taken.update(node.id for node in (survivor.node, *duplicates))
                yield survivor.node, duplicates
                break


def _claim_to_stay(remark: Remark) -> tuple[object, ...]:
    """Sorts the memories with the best claim first. One that the rules can read is easier to supersede."""
    node = remark.node
    return node.is_extracted, not remark.wording.assertion, -node.importance, node.created_position, node.id


def _may_merge(duplicate: NodeState, into: NodeState) -> bool:
    """Returns whether a memory can give way to another with no loss of anything that its writer gave it."""
    # One that is active and yet among the other's `supersedes` was merged before, and has been restored.
    if duplicate.id in (into.id, *into.supersedes) or into.id in duplicate.supersedes or duplicate.pinned:
        return False
    if not duplicate.is_extracted and (into.is_extracted or into.importance < duplicate.importance):
        return False
    own, kept = duplicate.content or {}, into.content or {}
    lists = ("tags",) if duplicate.is_extracted else ("tags", "entities")
    keeps_lists = all(set(own.get(name, ())) <= set(kept.get(name, ())) for name in lists)
    return keeps_lists and node_metadata(duplicate).items() <= node_metadata(into).items()
