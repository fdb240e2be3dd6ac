"""Runs the progress job: updates each task's summary and episodes, and reflects on finished tasks."""

from treemem_core.extraction.episodes.nodes import Allowance
from treemem_core.extraction.episodes.updating import update_episodes
from treemem_core.extraction.failures import skip_on_failure
from treemem_core.extraction.reader import Reader
from treemem_core.extraction.reflection import reflect
from treemem_core.extraction.result import ExtractionResult
from treemem_core.extraction.tracking import track_turn
from treemem_core.prompts.progress import Progress, load_progress
from treemem_core.prompts.progress_text import render_progress
from treemem_core.tree.state import NodeState
from treemem_schemas import ids
from treemem_schemas.events.worker_events import ExtractedNode

_SUMMARY_TOKENS = 1000
# A task with no actions and no more tokens than this gets no summary: its turns say it best.
_MAX_UNSUMMARISED_TOKENS = 400


def extract_progress(reader: Reader, result: ExtractionResult, queued_ids: list[str]) -> None:
    """Adds to `result` the summaries, the episodes and the experience that follow from a batch.

    `queued_ids` are the ids of turns that are new or have changed, and of tasks that have finished.
    """
    after = result.after or ""
    finished = [task for task in reader.tasks(queued_ids) if after < (task.finished or "") <= result.through]
    # A summary is rebuilt if a turn that it may quote has since been changed or forgotten.
    changed_ids: dict[str, set[str]] = {task.name: set() for task in finished}
    for node in reader.nodes(queued_ids):
        if node.task and node.layer == "observation":
            changed = changed_ids.setdefault(node.task, set())
            if node.created_position <= after:
                changed.add(node.id)
    allowance, finished_names = Allowance(), {task.name for task in finished}
    for name, changed in changed_ids.items():
        _update_task(reader, result, name, changed, name in finished_names, allowance)

    experiences = reader.experiences() if finished else []
    for task in sorted(finished, key=lambda task: task.finished or ""):
        with skip_on_failure(reader, task.id):
            reflect(reader, result, task, experiences)


def _update_task(
    reader: Reader,
    result: ExtractionResult,
    task: str,
    changed_ids: set[str],
    has_finished: bool,
    allowance: Allowance,
) -> None:
    """Adds a task's new turns to its summary and its episodes.

    If any earlier turns have changed, whose ids are `changed_ids`, it reads all of the task's turns again.
    """
    summary_id, rebuild = ids.progress_id(task), bool(changed_ids)
    summary = next(reader.nodes([summary_id]), None)
    if summary and summary.stated:  # a writer has reworded it, so it is theirs and stays as it is
        if rebuild or has_finished:  # with nowhere to keep their state, episodes cannot follow each batch
            update_episodes(reader, result, task, Progress(), changed_ids, allowance)
        return
    progress = Progress() if rebuild else _stored_progress(summary)
    progress.episodes = episodes = update_episodes(reader, result, task, progress, changed_ids, allowance)
    versions: dict[str, int] = {}
    last_turn = None
    for last_turn in reader.task_turns(task, progress.through, result.through):
        versions[last_turn.id] = last_turn.version
        with skip_on_failure(reader, last_turn.id):
            track_turn(progress, last_turn)
    progress.through = result.through

    sources = progress.sources()
    # The summary keeps the episodes' state, so a task that has episodes needs one, however little it says.
    has_episodes = bool(episodes.episodes or episodes.pages)
    if has_episodes and last_turn and not sources:
        sources = [last_turn.id]
    is_needed = summary or has_episodes or progress.steps or progress.tokens > _MAX_UNSUMMARISED_TOKENS
    if last_turn and sources and is_needed:
        if summary:
            result.depend_on(summary)
        result.origins.update((source, versions[source]) for source in sources if source in versions)
        # The last source gives the summary its agent and session, so the new turns go last.
        sources.sort(key=lambda source: source in versions)
        path, at = ids.task_path(task), last_turn.at
        node = ExtractedNode(id=summary_id, type="summary", path=path, source="agent", sources=sources, at=at)
        with skip_on_failure(reader, summary_id):
            text = render_progress(progress, _SUMMARY_TOKENS) or task
            result.add_node(node, text=text, state=progress.model_dump(exclude_defaults=True))
    # Unless it has been written again, a summary that may quote a forgotten turn has to go.
    if rebuild and summary and summary.status == "active" and summary_id not in result.drawn:
        result.depend_on(summary)
        result.discarded.append(summary_id)


def _stored_progress(summary: NodeState | None) -> Progress:
    """Returns the progress that an active summary holds, or else an empty one."""
    stored = load_progress(summary.content) if summary and summary.status == "active" else None
    return stored or Progress()
