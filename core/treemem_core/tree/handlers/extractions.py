"""Events of extraction. The judging was a worker's; the fold only checks that it still applies."""

from collections.abc import Iterator
from dataclasses import replace

from treemem_core.tree import links
from treemem_core.tree.branches import grow, task_id
from treemem_core.tree.draft import Draft
from treemem_core.tree.handlers.statements import carried, layer_of
from treemem_core.tree.state import Change, Cursor, NodeState, TaskState, Tree
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, InvalidInput, NotFound
from treemem_schemas.events import Entry, Extracted, SessionEnded
from treemem_schemas.events.worker_events import ExtractedNode, Repeat, Replacement, WorkerResult


def end_session(tree: Tree, entry: Entry, data: SessionEnded) -> list[Change]:
    """It changes when extraction is due, and nothing in the tree."""
    return []


def named_by_judgement(data: WorkerResult) -> Iterator[str]:
    for drawn in data.drawn:
        yield from (drawn.id, *map(ids.branch_id, ids.lineage(drawn.path)))
    for repeat in data.repeats:
        yield from (repeat.of, repeat.by)


def named(data: Extracted) -> Iterator[str]:
    yield from named_by_judgement(data)
    for replacement in data.replacements:
        yield from (replacement.old, replacement.new)
    yield from (*data.discarded, *data.helped, *data.hindered)


def extract(tree: Tree, entry: Entry, data: Extracted) -> list[Change]:
    if tree.space.extracted.get(data.job) != data.after:
        raise Conflict("another extraction got in first")
    if not (data.after or "") < data.through < entry.position:
        raise InvalidInput("an extraction covers earlier events, beyond those that the last one did")
    draft = Draft(tree, entry)
    grown = draw_and_repeat(tree, draft, data)
    for replacement in data.replacements:
        _replace(draft, replacement)
    for node_id in data.discarded:
        if not (summary := _memory(draft, node_id)).pinned:
            draft.mark(summary, status="discarded")
    for used, credit in ((data.helped, 1), (data.hindered, -1)):
        for node in draft.nodes(used):
            draft.usage(node.id).credit += credit
    return [*grown, *draft.changes(), Cursor(data.job, data.through)]


def draw_and_repeat(tree: Tree, draft: Draft, data: WorkerResult) -> list[Change]:
    """Returns the branches and tasks that the new nodes change."""
    if len({drawn.id for drawn in data.drawn}) < len(data.drawn):
        raise InvalidInput("it names one new node twice")

    entry, tasks = draft.entry, dict[str, TaskState]()
    branches = {branch.id: branch for drawn in data.drawn for branch in grow(tree, entry, drawn.path)}
    for drawn in data.drawn:
        if (name := ids.task_of(drawn.path)) and drawn.id not in tree.nodes:
            if not (task := tasks.get(name) or tree.tasks.get(task_id(name))):
                raise NotFound(f"there is no task {name!r} in this space")
            tasks[name] = replace(task, node_count=task.node_count + 1)
        _draw(draft, drawn, data)
    for repeat in data.repeats:
        _repeat(draft, repeat)
    return [*branches.values(), *tasks.values()]


def _draw(draft: Draft, drawn: ExtractedNode, data: WorkerResult) -> None:
    entry, latest = draft.entry, draft.node(drawn.sources[-1])
    before = draft.nodes([drawn.id])
    draft.link(drawn.id, [s for s in drawn.sources if not any(s in old.sources for old in before)])
    node = NodeState(
        id=drawn.id,
        parent_id=ids.branch_id(drawn.path),
        path=drawn.path,
        layer=layer_of(drawn.type),
        type=drawn.type,
        task=ids.task_of(drawn.path),
        agent=latest.agent,
        session=latest.session,
        source=drawn.source,
        confidence=drawn.confidence,
        sources=list(drawn.sources),
        at=drawn.at,
        said_at=drawn.said_at,
        created_at=entry.time,
        updated_at=entry.time,
        expires_at=drawn.expires_at,
        created_position=entry.position,
        position=entry.position,
        status="pending" if drawn.pending else "active",
        content=carried(data.content and data.content.nodes.get(drawn.id)),
    )
    for old in before:
        if (
            all(origin.id != old.id for origin in data.origins)
            or old.task != node.task
            or old.layer not in ("memory", "plan")
        ):
            raise Conflict(f"the node {old.id} exists, and is not the one that the extraction read")
        if old.type != "summary":  # which changes every few turns, and which `as_of` can show
            draft.keep(old)
        kept = ("created_at", "created_position", "pinned", "importance", "confirmations", "supersedes")
        version = old.last_version + 1
        node = replace(node, version=version, last_version=version, **{n: getattr(old, n) for n in kept})
    draft.put(node)


def _repeat(draft: Draft, repeat: Repeat) -> None:
    memory, by = _memory(draft, repeat.of), draft.node(repeat.by)
    if by.id == memory.id or by.pinned or by.status != "active":
        raise Conflict(f"the node {by.id} cannot be merged")
    links.confirm(draft, memory, by, repeat.at)


def _replace(draft: Draft, replacement: Replacement) -> None:
    old, new = _memory(draft, replacement.old), _memory(draft, replacement.new)
    if old.id == new.id or old.status == "pending" or not links.may_supersede(new.source, old):
        raise Conflict(f"the node {old.id} is protected from being superseded by {new.id}")
    if new.status == "pending":
        draft.mark(new, supersedes=[*new.supersedes, old.id])
    else:
        links.supersede(draft, old, new, replacement.at)


def _memory(draft: Draft, node_id: str) -> NodeState:
    node = draft.node(node_id)
    if node.layer in ("branch", "observation") or node.status not in ("active", "pending", "superseded"):
        raise Conflict(f"the node {node_id} is no memory that extraction may change")
    return node
