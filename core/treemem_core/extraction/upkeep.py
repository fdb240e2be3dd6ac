"""Makes the events that carry out the plan of one space's upkeep."""

from collections.abc import Iterator, Sequence
from typing import Any

from treemem_core.extraction.compaction import Summariser, summarise_nodes
from treemem_core.extraction.failures import skip_on_failure
from treemem_core.extraction.reader import Reader
from treemem_core.extraction.result import worker_event
from treemem_core.tree.episodes import is_episode_or_page
from treemem_core.tree.state import NodeState, Tree
from treemem_core.tree.upkeep_plan import Plan, Seen
from treemem_schemas.data import ExtractedContent, Origin
from treemem_schemas.events import Event, Tended

_MAX_NODES_PER_EVENT = 500


def upkeep_events(reader: Reader, plan: Plan, summariser: Summariser | None = None) -> Iterator[Event]:
    """Yields the events of a plan: summaries, archiving, purging, and the trimming of history.

    No two of them change the same node, so if the fold rejects one, the others still apply.
    """
    tree = plan.tree
    for path, input_ids in plan.summarise:
        unchanged = [node for node in reader.nodes(input_ids) if node.position == plan.seen[node.id].position]
        # An episode is written again when one of its turns is forgotten. A summary of it would not be.
        unchanged = [node for node in unchanged if not is_episode_or_page(node)]
        unchanged = [node for node in unchanged if node.status != "quarantined"]
        if len(unchanged) > 1:
            with skip_on_failure(reader, unchanged[0].id):
                summary, content = summarise_nodes(path, unchanged, summariser)
                contents = ExtractedContent(nodes={summary.id: content})
                origins = [Origin(id=node.id, version=node.version) for node in unchanged]
                yield _event(
                    tree,
                    unchanged,
                    drawn=[summary],
                    origins=origins,
                    archived=summary.sources,
                    content=contents,
                )

    decayed = [node_id for node_id, reason in plan.archive.items() if reason != "compacted"]
    for action, node_ids in (("archived", decayed), ("purged", plan.purge)):
        for start in range(0, len(node_ids), _MAX_NODES_PER_EVENT):
            chunk = node_ids[start : start + _MAX_NODES_PER_EVENT]
            yield _event(tree, [plan.seen[node_id] for node_id in chunk], **{action: chunk})

    if plan.old_versions or plan.old_snapshots:
        yield _event(tree, [], old_versions=plan.old_versions, old_snapshots=plan.old_snapshots)


def _event(tree: Tree, nodes: Sequence[NodeState | Seen], **changes: Any) -> Event:
    """Returns an upkeep event that the fold rejects if one of `nodes` has changed since `tree` was read.

    Only a summary lists its inputs as origins. For the other events, `seen` says as much in fewer bytes.
    """
    tasks = sorted({node.task for node in nodes if node.task})
    fields: dict[str, Any] = {
        "seen": tree.space.position,
        "tasks": tasks,
        "origins": [],
        "content": None,
    }
    return worker_event(Tended(**fields | changes), tree.space.tenant, tree.space.name)
