"""Makes a plan of upkeep for a space, and the events that carry it out."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from treemem_core.extraction.compaction import Summariser, merges, summary_of
from treemem_core.extraction.reader import Reader
from treemem_core.extraction.result import event_of
from treemem_core.tree import upkeep_plan
from treemem_core.tree.state import NodeState, Tree
from treemem_schemas.data import ExtractedContent, Origin
from treemem_schemas.events import Event, Tended
from treemem_schemas.policy import Policy

_NODES_AN_EVENT = 500
_MERGED = ("fact", "preference", "goal", "constraint", "experience")


@dataclass(frozen=True)
class SpacePlan:
    """`tree` is the whole space without its content."""

    tree: Tree
    plan: upkeep_plan.Plan


def plan_upkeep(
    tree: Tree, sizes: dict[str, int], policy: Policy, now: datetime, safe_before: str
) -> SpacePlan:
    tree.policy = policy
    return SpacePlan(tree, upkeep_plan.plan(tree, sizes, policy, now, safe_before))


def upkeep_events(material: Reader, found: SpacePlan, ask: Summariser | None = None) -> Iterator[Event]:
    """Each touches nodes of its own, so one that is rejected leaves the others good."""
    tree, plan = found.tree, found.plan
    for path, wanted in plan.summarise:
        inputs = [node for node in material.nodes(wanted) if node.position == tree.nodes[node.id].position]
        if len(inputs) > 1:
            drawn, content = summary_of(path, inputs, ask)
            body = ExtractedContent(nodes={drawn.id: content})
            yield _event(tree, inputs, drawn=[drawn], archived=drawn.sources, content=body)
    siblings = [
        node.id
        for node in tree.nodes.values()
        if node.status == "active"
        and node.type in _MERGED
        and not (node.key or node.expires_at or node.id in plan.protected or node.id in plan.archive)
    ]
    repeats = list(merges(material.nodes(siblings)))[:_NODES_AN_EVENT]
    if repeats:
        yield _event(tree, [tree.nodes[id] for r in repeats for id in (r.of, r.by)], repeats=repeats)
    decayed = [id for id, reason in plan.archive.items() if reason != "compacted"]
    for name, chosen in (("archived", decayed), ("purged", plan.purge)):
        for start in range(0, len(chosen), _NODES_AN_EVENT):
            some = chosen[start : start + _NODES_AN_EVENT]
            yield _event(tree, [tree.nodes[id] for id in some], **{name: some})
    if plan.old_versions or plan.old_snapshots:
        versions = dict(list(plan.old_versions.items())[: 20 * _NODES_AN_EVENT])
        yield _event(tree, [], old_versions=versions, old_snapshots=plan.old_snapshots)


def _event(tree: Tree, read: list[NodeState], **parts: Any) -> Event:
    """A summary's inputs are its origins. For the rest, `seen` says as much in fewer bytes."""
    origins = [Origin(id=node.id, version=node.version) for node in read if "drawn" in parts]
    tasks = sorted({node.task for node in read if node.task})
    given: dict[str, Any] = {"seen": tree.space.position, "tasks": tasks, "origins": origins, "content": None}
    return event_of(Tended(**given | parts), tree.space.tenant, tree.space.name)
