"""Finds what was missed when it was written: orders in untrusted text, and memories that contradict."""

from collections.abc import Iterator, Mapping
from itertools import chain

from treemem_core.consolidation.comparing import contradict
from treemem_core.consolidation.neighbours import Neighbours
from treemem_core.consolidation.remarks import Remark
from treemem_core.consolidation.store import Store
from treemem_core.extraction.reader import node_speaker
from treemem_core.prompts.screening import holds_order
from treemem_core.tree.findings import is_recorded
from treemem_core.tree.state import NodeState
from treemem_schemas.fields import UNTRUSTED_SOURCES

_MAX_CONTRADICTIONS_PER_MEMORY = 3


def find_suspects(store: Store, changed: list[NodeState]) -> list[str]:
    """Returns the ids of the active, unapproved texts from a tool or the web that read like orders."""
    unscreened = [
        node.id
        for node in changed
        if node.source in UNTRUSTED_SOURCES and node.status == "active" and not node.screening
    ]
    # Markup can hide an order from the readable text, and can break one up in the text as written.
    versions = chain(store.nodes(unscreened, as_written=True), store.nodes(unscreened))
    return list(dict.fromkeys(node.id for node in versions if holds_order(node)))


def find_contradictions(
    store: Store, neighbours: Neighbours, by_llm: Mapping[str, list[str]]
) -> Iterator[tuple[NodeState, NodeState]]:
    """Returns the contradictions that are not on record yet, each with the memory that was said first."""
    pairs: dict[frozenset[str], tuple[NodeState, NodeState]] = {}
    for remark in neighbours.changed:
        named = neighbours.load(by_llm.get(remark.node.id, ()))
        found = []
        for other in dict.fromkeys([*named, *neighbours.with_keys(remark, remark.conflict_keys)]):
            old, new = sorted((remark, other), key=_when_said)
            if _may_conflict(old.node, new.node) and (other in named or contradict(old.wording, new.wording)):
                found.append((old.node, new.node))
        for pair in found[:_MAX_CONTRADICTIONS_PER_MEMORY]:
            pairs[frozenset(node.id for node in pair)] = pair
    usage = store.usage(frozenset[str]().union(*pairs))
    return (pair for pair in pairs.values() if not is_recorded(usage, *pair))


def _when_said(remark: Remark) -> tuple[object, ...]:
    return remark.node.last_said, remark.node.created_position, remark.node.id


def _may_conflict(old: NodeState, new: NodeState) -> bool:
    """Returns whether two memories are about the same person and the same matter, and hold for good."""
    (old_parent, _, old_name), (new_parent, _, new_name) = old.path.rpartition("/"), new.path.rpartition("/")
    # "customers/ana" and "customers/ben" hold like facts about two things.
    are_siblings = bool(old_parent) and old_parent == new_parent and old_name != new_name and not old.task
    categories = {(node.content or {}).get("category") for node in (old, new)} - {None}
    return (
        (old.task, node_speaker(old)) == (new.task, node_speaker(new))
        and not (are_siblings or old.expires_at or new.expires_at)
        and len(categories) < 2
        and set(old.sources).isdisjoint(new.sources)  # what one turn says is meant to hold together
    )
