"""Handles the results of extraction. A worker did the judging; the fold only checks that it still applies."""

from dataclasses import replace

from treemem_core.tree import change_links, forgetting, links
from treemem_core.tree.branches import missing_branches, require_task
from treemem_core.tree.categories import categorise
from treemem_core.tree.draft import Draft, stored_content
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.plans import hangs_from_a_step
from treemem_core.tree.state import (
    Change,
    MoveCursor,
    NodeState,
    RestartExtraction,
    TaskState,
    Tree,
    layer_of,
)
from treemem_schemas import events, ids
from treemem_schemas.errors import Conflict, InvalidInput
from treemem_schemas.events import Entry, Extracted, ExtractedNode, ExtractedV2, Replacement, WorkerResult

_KEPT_FIELDS = ("created_at", "created_position", "pinned", "importance", "confirmations", "supersedes")


@handles(Extracted, ExtractedV2)
def extract(tree: Tree, entry: Entry, data: Extracted) -> list[Change]:
    """Applies a worker's result and moves its job's cursor, if the cursor is still where the worker began."""
    if tree.space.extracted.get(data.job) != data.after:
        raise Conflict("another extraction got in first")
    if not (data.after or "") < data.through < entry.position:
        raise InvalidInput("an extraction covers earlier events, beyond those that the last one did")
    if isinstance(data, ExtractedV2) and data.job == "facts" and data.restarted != tree.space.restarted:
        raise Conflict("extraction has been restarted since this began")
    draft = Draft(tree, entry)
    branches_and_tasks = add_nodes_and_repeats(tree, draft, data)
    _apply_replacements(draft, data.replacements)
    for node_id in data.discarded:
        if not (summary := _changeable_memory(draft, node_id)).pinned:
            draft.mark(summary, status="discarded")
    for node_ids, credit in ((data.helped, 1), (data.hindered, -1)):
        for node in draft.nodes(node_ids):
            draft.usage(node.id).credit += credit
    if isinstance(data, ExtractedV2):
        _link_changes(draft, data)
        categorise(draft, data.content.categories if data.content else {})
        _obey(draft, data.forgotten)
    return [*branches_and_tasks, *draft.changes(), MoveCursor(data.job, data.through)]


@handles(events.ExtractionRestarted)
def restart(tree: Tree, entry: Entry, data: events.ExtractionRestarted) -> list[Change]:
    """Has the facts job read the space again from its start. No node changes."""
    return [RestartExtraction()]


def add_nodes_and_repeats(tree: Tree, draft: Draft, data: WorkerResult) -> list[Change]:
    """Adds a result's nodes and repeats to the draft. Returns the branches and tasks that change."""
    if len({extracted.id for extracted in data.drawn}) < len(data.drawn):
        raise InvalidInput("it names one new node twice")
    origin_ids = {origin.id for origin in data.origins}
    tasks: dict[str, TaskState] = {}
    for extracted in data.drawn:
        if (name := ids.task_of(extracted.path)) and extracted.id not in tree.nodes:
            task = tasks.get(name) or require_task(tree, name)
            tasks[name] = replace(task, node_count=task.node_count + 1)
        _add_node(draft, extracted, data, origin_ids)
    for repeat in data.repeats:
        memory, by = _changeable_memory(draft, repeat.of), draft.node(repeat.by)
        if by.id == memory.id or by.pinned or by.status != "active":
            raise Conflict(f"the node {by.id} cannot be merged")
        links.confirm(draft, memory, by, repeat.at)
    branches = missing_branches(tree, draft.entry, (extracted.path for extracted in data.drawn))
    return [*branches, *tasks.values()]


def _add_node(draft: Draft, extracted: ExtractedNode, data: WorkerResult, origin_ids: set[str]) -> None:
    """Adds an extracted node. It may be a new version of a memory, if the worker read that as an origin."""
    entry, last_source = draft.entry, draft.node(extracted.sources[-1])
    old = next(iter(draft.nodes([extracted.id])), None)
    already_linked = set(old.sources if old else ())
    draft.link(extracted.id, [source for source in extracted.sources if source not in already_linked])
    node = NodeState(
        id=extracted.id,
        parent_id=_parent_of(extracted, last_source),
        path=extracted.path,
        layer=layer_of(extracted.type),
        type=extracted.type,
        task=ids.task_of(extracted.path),
        agent=last_source.agent,
        session=last_source.session,
        source=extracted.source,
        confidence=extracted.confidence,
        sources=list(extracted.sources),
        at=extracted.at,
        utc_offset=last_source.utc_offset if isinstance(data, ExtractedV2) else None,
        said_at=extracted.said_at,
        created_at=entry.time,
        updated_at=entry.time,
        expires_at=extracted.expires_at,
        created_position=entry.position,
        position=entry.position,
        status="pending" if extracted.pending else "active",
        content=stored_content(data.content.nodes.get(extracted.id) if data.content else None),
    )
    if old:
        if old.id not in origin_ids or old.task != node.task or old.layer not in ("memory", "plan"):
            raise Conflict(f"the node {old.id} exists, and is not the one that the extraction read")
        # A summary changes every few turns, so it keeps no history. `as_of` can show its past.
        if old.type != "summary":
            draft.add_to_history(old)
        kept = {name: getattr(old, name) for name in _KEPT_FIELDS}
        node = replace(node, version=old.last_version + 1, last_version=old.last_version + 1, **kept)
    if isinstance(extracted, events.ExtractedNodeV2):
        draft.link_quoted(node.id, extracted.quoted)
        if extracted.importance is not None:
            node.importance = extracted.importance
    draft.put(node)


def _parent_of(extracted: ExtractedNode, source: NodeState) -> str | None:
    """Returns the step that a node's last source hangs from, if both are in one task, or else its branch."""
    task = ids.task_of(extracted.path)
    if task and task == source.task and hangs_from_a_step(source) and extracted.id != ids.progress_id(task):
        return source.parent_id
    return ids.branch_id(extracted.path)


def _apply_replacements(draft: Draft, replacements: list[Replacement]) -> None:
    """Supersedes each old memory. A pending replacement only notes what it will supersede once approved."""
    superseded = []
    for replacement in replacements:
        old, new = _changeable_memory(draft, replacement.old), _changeable_memory(draft, replacement.new)
        if old.id == new.id or old.status == "pending" or not links.may_supersede(new.source, old):
            raise Conflict(f"the node {old.id} is protected from being superseded by {new.id}")
        if new.status == "pending":
            draft.mark(new, supersedes=draft.supersedes_of(new).append(old.id))
        else:
            superseded.append(links.supersede(draft, old, new, replacement.at))
    links.outdate_turns(draft, superseded)


def _link_changes(draft: Draft, data: ExtractedV2) -> None:
    """Links nodes to what probably changes or supersedes them. A guess that may not stand is passed over."""
    for change in data.changes:
        old, new = draft.node(change.old), draft.node(change.new)
        if _may_change(draft, new, old):
            change_links.link(draft, old, new)
    for replacement in data.replacements:
        change_links.link(draft, draft.node(replacement.old), draft.node(replacement.new))


def _may_change(draft: Draft, new: NodeState, old: NodeState) -> bool:
    """Returns whether one node may be linked as the change of another."""
    if any(node.layer == "branch" or node.status in ("erased", "quarantined") for node in (old, new)):
        return False
    is_own_source = new.id in draft.sources_of(old).members
    is_confirmed_since = old.confirmations > 0 and old.last_said > new.last_said
    is_outranked = links.TRUST[new.source] < links.TRUST[old.source]
    return not (old.id == new.id or is_own_source or is_confirmed_since or is_outranked)


def _obey(draft: Draft, requests: list[events.Forgetting]) -> None:
    """Forgets what the user's turns asked to have forgotten, unless the turn has been restored since."""
    turns = [draft.node(turn_id) for turn_id in dict.fromkeys(request.by for request in requests)]
    for turn in turns:
        if (turn.layer, turn.role, turn.source) != ("observation", "user", "user"):
            raise Conflict(f"the node {turn.id} is not a user's turn, and so cannot ask to forget")
    to_obey = {
        draft.mark(turn, obeyed=True).id for turn in turns if turn.status == "active" and not turn.obeyed
    }
    # A request that is still hidden can take more with it, such as a reply that came later.
    to_obey |= {turn.id for turn in turns if turn.obeyed and turn.is_hidden}
    for request in requests:
        node = draft.node(request.id)
        if request.by in to_obey and node.layer != "branch" and node.status != "erased":
            forgetting.forget(draft, node)


def _changeable_memory(draft: Draft, node_id: str) -> NodeState:
    """Returns a memory that extraction may change, or rejects the event."""
    node = draft.node(node_id)
    if node.layer in ("branch", "observation") or node.status not in ("active", "pending", "superseded"):
        raise Conflict(f"the node {node_id} is no memory that extraction may change")
    return node
