"""Updates one task's episodes and summaries of pages with a batch of turns.

Between batches, only the ids of each thread's latest turns are kept. The next batch reads those turns again
and goes on from there, so the result does not depend on where a batch ends.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

from treemem_core.extraction.episodes.boundaries import Episode, advance, open_episode
from treemem_core.extraction.episodes.describing import describe
from treemem_core.extraction.episodes.nodes import Allowance, NumberedNodes, is_taken_over, is_up_to_date
from treemem_core.extraction.episodes.pages import summarise_page
from treemem_core.extraction.episodes.runs import Run
from treemem_core.extraction.episodes.turns import Turn, read_turn
from treemem_core.extraction.failures import skip_on_failure
from treemem_core.extraction.reader import Reader, node_text
from treemem_core.extraction.result import ExtractionResult
from treemem_core.languages.tokens import is_chinese
from treemem_core.prompts.progress import EpisodeState, Progress, Thread
from treemem_core.tree.state import NodeState

_MAX_THREADS = 64
_GOAL_CHARS = 1000


def update_episodes(
    reader: Reader,
    result: ExtractionResult,
    task: str,
    progress: Progress,
    changed_ids: set[str],
    allowance: Allowance,
) -> EpisodeState:
    """Adds to `result` the changes to a task's episodes and summaries of pages, and returns their state.

    It reads the turns after `progress`, or all of them if that has no state to go on from. `changed_ids` are
    the earlier turns that have been changed, forgotten or restored.
    """
    state = progress.episodes
    if state is None or state.is_behind:
        update = _Update(reader, result, task, EpisodeState(), changed_ids, allowance)
        update.rebuild()
    else:
        update = _Update(reader, result, task, state, changed_ids, allowance)
        update.go_on(progress.through)
    return update.state


class _Update:
    """Holds the work on one task in one batch."""

    def __init__(
        self,
        reader: Reader,
        result: ExtractionResult,
        task: str,
        state: EpisodeState,
        changed_ids: set[str],
        allowance: Allowance,
    ) -> None:
        self.state = state
        self._reader, self._result, self._task = reader, result, task
        self._changed_ids, self._allowance = changed_ids, allowance
        self._runs: dict[str, Run] = {}
        # Each episode to write with its thread's language, and each page's id with what it was read for.
        self._episodes: list[tuple[Episode, bool | None]] = []
        self._pages: list[tuple[str, str | None, str]] = []

    def go_on(self, after: str) -> None:
        """Adds the turns after a position."""
        for turn in self._read(self._reader.task_turns(self._task, after, self._result.through)):
            with skip_on_failure(self._reader, turn.id):
                self._add(turn)
        self._write_episodes()
        self._write_pages()

    def rebuild(self) -> None:
        """Reads all of the task's turns, and withdraws the nodes that they no longer give."""
        turns = list(self._read(self._reader.task_turns(self._task, "", self._result.through)))
        live_ids = {turn.id for turn in turns}
        kept_episodes = self._outliving(self._episode_nodes, live_ids)
        # The turns that a kept episode has left must not make another. Its last may also open the next one.
        told = {source for node in kept_episodes.values() for source in node.sources}
        told -= self._episode_nodes.stored.keys() - kept_episodes.keys()
        for turn in turns:
            if turn.id not in told:
                with skip_on_failure(self._reader, turn.id):
                    self._add(turn)
            elif turn.is_page:
                self._pages.append((turn.id, self.state.first_request, ""))
        self._episode_nodes.withdraw_others([*kept_episodes, *self._write_episodes()])
        kept_pages = self._outliving(self._page_nodes, live_ids)
        self._page_nodes.withdraw_others([*kept_pages, *self._write_pages()])
        self.state.pages = self._page_nodes.count

    @cached_property
    def _episode_nodes(self) -> NumberedNodes:
        return NumberedNodes(self._reader, self._result, self._task, "episode", self.state.episodes)

    @cached_property
    def _page_nodes(self) -> NumberedNodes:
        return NumberedNodes(self._reader, self._result, self._task, "page", self.state.pages)

    def _read(self, nodes: Iterable[NodeState]) -> Iterator[Turn]:
        for node in nodes:
            turn = None
            with skip_on_failure(self._reader, node.id):
                turn = read_turn(node)
            if turn:
                yield turn

    def _add(self, turn: Turn) -> None:
        """Adds a turn to its thread. With too many threads, the one that was used longest ago ends."""
        state, key = self.state, turn.thread
        thread = state.threads[key] = state.threads.pop(key, Thread())
        run, closed = advance(self._runs.get(key) or self._restored_run(thread), turn)
        self._runs[key] = run
        if closed:
            self._episodes.append((closed, thread.chinese))
        if state.first_request is None and turn.statement:
            state.first_request, state.chinese = turn.id, is_chinese([turn.statement, turn.request])
        thread.chinese = state.chinese
        if turn.is_page:
            aims = [run.purpose(), run.attempts[-1].action.detail] if run.attempts else []
            aims += [one.request or one.statement for one in run.waiting]
            self._pages.append((turn.id, state.first_request, " ".join(aims)))
        if len(state.threads) > _MAX_THREADS:
            oldest = next(iter(state.threads))
            chinese = state.threads.pop(oldest).chinese
            if episode := open_episode(self._runs.pop(oldest, Run())):
                self._episodes.append((episode, chinese))

    def _restored_run(self, thread: Thread) -> Run:
        """Returns a thread's run as the last batch left it. If a turn has been archived, the run is over."""
        nodes = list(self._reader.nodes(thread.turns))
        if any(node.status not in ("active", "quarantined") for node in nodes):
            return Run()
        self._episode_nodes.load([thread.episode] if thread.episode else [])
        return Run(self._read(nodes))

    def _outliving(self, nodes: NumberedNodes, live_ids: set[str]) -> dict[str, NodeState]:
        """Returns the nodes that stay as they are, because upkeep has archived some of their turns."""
        candidates = {
            first: node
            for first, node in nodes.stored.items()
            if is_up_to_date(node, self._changed_ids) and not live_ids.issuperset(node.sources)
        }
        missing = [id for node in candidates.values() for id in node.sources if id not in live_ids]
        known_ids = live_ids | {turn.id for turn in self._reader.nodes(missing) if turn.status == "archived"}
        return {first: node for first, node in candidates.items() if known_ids.issuperset(node.sources)}

    def _write_episodes(self) -> list[str]:
        """Writes the episodes that have changed, and returns the first sources of all that are current."""
        for key, run in self._runs.items():
            if episode := open_episode(run):
                self._episodes.append((episode, self.state.threads[key].chinese))
        current = []
        for episode, chinese in self._episodes:
            with skip_on_failure(self._reader, episode.run.body[0].id):
                wanted = describe(episode, chinese)
                if self._episode_nodes.write(wanted, self._changed_ids, self._allowance):
                    current.append(wanted.sources[0])
                else:
                    self.state.is_behind = True
        for key, run in self._runs.items():
            thread = self.state.threads[key]
            thread.turns = [turn.id for turn in (*run.body, *run.waiting)]
            thread.episode = self._episode_nodes.id_of(run.body[0].id) if run.attempts else None
        self.state.episodes = self._episode_nodes.count
        return current

    def _write_pages(self) -> list[str]:
        """Summarises the pages that are new or changed, and returns the ids of all that have a summary."""
        current = []
        for page_id, request_id, aims in self._pages:
            old = self._page_nodes.stored.get(page_id)
            if old and (is_taken_over(old) or is_up_to_date(old, self._changed_ids)):
                current.append(page_id)
            elif not self._allowance.pages:
                self.state.is_behind = True
            else:
                self._allowance.pages -= 1
                with skip_on_failure(self._reader, page_id):
                    current += self._write_page(page_id, request_id, aims)
            self.state.pages = self._page_nodes.count
        return current

    def _write_page(self, page_id: str, request_id: str | None, aims: str) -> list[str]:
        page, *request = self._reader.nodes([page_id, request_id] if request_id else [page_id])
        stated = (
            request or [goal for goal in self._goals if goal.created_position < page.created_position][:1]
        )
        goal = " ".join([self._task, *(node_text(node)[:_GOAL_CHARS] for node in stated), aims])
        if not (wanted := summarise_page(page, goal)):
            return []
        if self._page_nodes.write(wanted, self._changed_ids, self._allowance):
            return [page_id]
        self.state.is_behind = True
        return []

    @cached_property
    def _goals(self) -> list[NodeState]:
        return [node for node in self._reader.task_memories(self._task) if node.type == "goal"]
