"""The progress job: keeps each task's summary up to date, and reflects on the tasks that have finished."""

from treemem_core.extraction.reader import Reader
from treemem_core.extraction.reflection import reflect
from treemem_core.extraction.result import ExtractionResult
from treemem_core.extraction.tracking import track
from treemem_core.prompts.progress import Progress, progress_in, written
from treemem_core.tree.state import NodeState
from treemem_schemas import ids
from treemem_schemas.events.worker_events import ExtractedNode

SUMMARY_TOKENS = 1000
# Under this, and with no tool calls, a task's turns are their own best summary.
_WORTH_SUMMARISING_TOKENS = 400


def extract_progress(material: Reader, result: ExtractionResult, queued: list[str]) -> None:
    """`queued` are the ids of turns that are new or have changed, and of tasks that have finished."""
    after = result.after or ""
    finished = [t for t in material.tasks(queued) if after < (t.finished or "") <= result.through]
    afresh = dict.fromkeys((task.name for task in finished), False)
    for node in material.nodes(queued):
        if node.task and node.layer == "observation":
            afresh[node.task] = afresh.get(node.task, False) or node.created_position <= after
    progress = {task: _summarise(material, result, task, again) for task, again in afresh.items()}
    if finished:
        experiences = material.experiences()
        for task in sorted(finished, key=lambda task: task.finished or ""):
            reflect(material, result, task, progress[task.name], experiences)


def _summarise(material: Reader, result: ExtractionResult, task: str, afresh: bool) -> Progress:
    """It starts `afresh` if a turn that the summary may hold has been changed or forgotten."""
    old = next(material.nodes([ids.progress_id(task)]), None)
    if old and old.stated:
        return _kept(old) or Progress()  # a writer has reworded it, and so made it their own
    progress = (None if afresh else _kept(old)) or Progress()
    versions, last = {}, None
    for last in material.task_turns(task, progress.through, result.through):
        track(progress, last)
        versions[last.id] = last.version
    progress.through = result.through

    sources = progress.sources()
    if last and sources and (old or progress.steps or progress.tokens > _WORTH_SUMMARISING_TOKENS):
        result.read(*filter(None, [old]))
        result.origins.update((id, versions[id]) for id in sources if id in versions)
        sources.sort(key=lambda id: id in versions)
        path = ids.task_path(task)
        drawn = ExtractedNode(
            id=ids.progress_id(task), type="summary", path=path, source="agent", sources=sources, at=last.at
        )
        result.draw(
            drawn, text=written(progress, SUMMARY_TOKENS), state=progress.model_dump(exclude_defaults=True)
        )
    elif old and afresh and old.status == "active":
        result.read(old)
        result.discarded.append(old.id)
    return progress


def _kept(summary: NodeState | None) -> Progress | None:
    return progress_in(summary.content) if summary and summary.status == "active" else None
