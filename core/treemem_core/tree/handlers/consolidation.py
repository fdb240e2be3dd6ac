"""Handles the results of consolidation. A worker did the judging; the fold checks that it still applies."""

from treemem_core.tree import findings, links
from treemem_core.tree.branches import missing_branches
from treemem_core.tree.draft import Draft, stored_content
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.handlers.statements import screen
from treemem_core.tree.overviews import may_be_quoted
from treemem_core.tree.state import Change, Link, NodeState, Tree, layer_of
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, InvalidInput
from treemem_schemas.events import Consolidated, Entry, ExtractedNode
from treemem_schemas.fields import UNTRUSTED_SOURCES


@handles(Consolidated)
def consolidate(tree: Tree, entry: Entry, data: Consolidated) -> list[Change]:
    """Quarantines suspect texts, merges memories, notes contradictions and writes overviews."""
    draft = Draft(tree, entry)
    for node in map(draft.node, data.evidence_ids()):
        if node.layer == "branch" or node.position > data.seen:
            raise Conflict(f"the node {node.id} has changed since it was read")
    for node_id in data.suspects:
        _quarantine(draft, draft.node(node_id))
    for repeat in data.repeats:
        _merge(draft, draft.node(repeat.by), into=draft.node(repeat.of))
    for contradiction in data.contradictions:
        old, new = draft.node(contradiction.old), draft.node(contradiction.new)
        _require_two_memories(old, new)
        findings.record(draft, old, new)
    for overview in data.drawn:
        _write_overview(draft, overview, data)
    return [
        *missing_branches(tree, entry, (overview.path for overview in data.drawn)),
        *draft.changes(),
        *(Link(source, "overviews", overview.id) for overview in data.drawn for source in overview.sources),
    ]


def _quarantine(draft: Draft, node: NodeState) -> None:
    """Does to a node what would have been done when it was written, had its writer set `instructs`."""
    if node.status != "quarantined":  # an import screens each text anew, and so may have got there first
        if node.source not in UNTRUSTED_SOURCES or node.screening or node.status != "active":
            raise Conflict(f"the node {node.id} cannot be quarantined")
        draft.mark(node, **screen(None, node.source, node.type, instructs=True))
    findings.record(draft, node, node)


def _merge(draft: Draft, duplicate: NodeState, into: NodeState) -> None:
    """Merges one memory into another, which then cites the sources of both."""
    _require_two_memories(duplicate, into)
    if duplicate.pinned or duplicate.key or (duplicate.source, duplicate.task) != (into.source, into.task):
        raise Conflict(f"the node {duplicate.id} cannot be merged")
    evidence = [source.id for source in draft.nodes(duplicate.sources) if source.status != "erased"]
    evidence = [source for source in evidence if source != into.id]
    links.confirm(draft, into, duplicate, duplicate.at)
    draft.link(into.id, evidence)
    # Forgetting takes the last sources of a writer's memory for turns that repeat it, so citations go first.
    sources = [*into.sources, *evidence] if duplicate.is_extracted else [*evidence, *into.sources]
    draft.mark(draft.node(into.id), sources=list(dict.fromkeys(sources)))


def _require_two_memories(first: NodeState, second: NodeState) -> None:
    if first.id == second.id:
        raise InvalidInput("it compares a memory with itself")
    for node in (first, second):
        if node.layer == "observation" or node.overview or node.status != "active":
            raise Conflict(f"the node {node.id} is not an active memory")


def _write_overview(draft: Draft, drawn: ExtractedNode, data: Consolidated) -> None:
    """Adds an overview, or its next version. It keeps no history, and belongs to no session or agent."""
    entry, sources = draft.entry, draft.nodes(drawn.sources)
    if drawn.type != "summary" or ids.task_of(drawn.path):
        raise InvalidInput("an overview is a summary that belongs to no task")
    if any(links.TRUST[source.source] < links.TRUST[drawn.source] for source in sources):
        raise InvalidInput("an overview cannot be trusted more than its sources")
    if any(source.overview or not may_be_quoted(source) for source in sources):
        raise Conflict("a source of the overview may not be quoted")
    old = next(iter(draft.nodes([drawn.id])), None)
    if old and (not old.overview or old.stated or old.is_hidden or old.status == "erased"):
        raise Conflict(f"the node {old.id} is not an overview that may be written again")
    draft.link(drawn.id, drawn.sources)
    version = old.last_version + 1 if old else 1
    node = NodeState(
        id=drawn.id,
        parent_id=ids.branch_id(drawn.path),
        path=drawn.path,
        layer=layer_of(drawn.type),
        type=drawn.type,
        task=None,
        source=drawn.source,
        sources=list(drawn.sources),
        overview="current",
        at=drawn.at,
        created_at=old.created_at if old else entry.time,
        updated_at=entry.time,
        version=version,
        last_version=version,
        created_position=old.created_position if old else entry.position,
        position=entry.position,
        content=stored_content(data.content.nodes.get(drawn.id) if data.content else None),
    )
    draft.put(node)
