"""Spends the budget of `resume`: on the constraints, the goal, the plan and the findings, and then the rest.

Only the progress summary and the episodes come from extraction, so none of the first four waits for it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from treemem_core.languages.small_talk import is_more_than_small_talk
from treemem_core.languages.tokens import clip
from treemem_core.prompts import plan_text
from treemem_core.prompts.briefing import Briefing, mark_outdated
from treemem_core.prompts.progress import Progress, is_tool_step, load_progress
from treemem_core.prompts.progress_text import render_progress
from treemem_core.prompts.user_demands import new_demands
from treemem_core.tree.documents import is_passage
from treemem_core.tree.episodes import is_episode_or_page
from treemem_core.tree.state import Content, NodeState, TaskState
from treemem_core.tree.views import TreeView
from treemem_schemas import ids
from treemem_schemas.api import Node, Step

_NODES_PER_FETCH = 32
# A pass is taken to have filled the text once this many nodes in a row have been left out.
_MAX_MISSES = 32
# The most that the user's first request, and the conditions in the user's turns, may take of the budget.
_GOAL_SHARE = 0.12
_DEMANDS_SHARE = 0.15
_MIN_QUOTE_TOKENS = 20
# The plan's share of the tokens that the goal and the constraints leave.
_PLAN_SHARE = 0.55
# The findings leave this share of what they find for the summary and the latest turns.
_SHARE_AFTER_FINDINGS = 0.3
# The summary's share of the tokens that heavier nodes leave. The rest is for the latest turns, which need
# more when the summary does not cover them yet.
_SUMMARY_SHARE = 0.92
_STALE_SUMMARY_SHARE = 0.6
_CONTEXT_SUMMARY_SHARE = 0.3
# Episodes and summaries of pages repeat the turns. Only those about the current step go before the summary.
_EPISODES_SHARE = 0.15
_MIN_RESEMBLANCE = 0.5
_HEADING_TOKENS = 6
_FINDING_TYPES = ("goal", "constraint", "result", "task_state")

FetchContents = Callable[[list[str]], dict[str, Content | None]]
"""Returns the content of each of these nodes, by id."""


def is_essential(node: NodeState) -> bool:
    """Returns whether a node goes before all others, whatever its weight."""
    return node.pinned or (node.type == "constraint" and node.source == "user")


class ResumeWriter:
    """Fills a briefing with one task's nodes, in several passes. Each takes its nodes heaviest first."""

    def __init__(
        self,
        view: TreeView,
        task: TaskState,
        briefing: Briefing,
        fetch: FetchContents,
        is_for_context: bool,
    ) -> None:
        self._view, self._task, self._briefing, self._fetch = view, task, briefing, fetch
        self._is_for_context = is_for_context
        self._progress = self._load_progress()
        self._shows_goal = False
        self.shown: dict[str, Node] = {}
        self.passes: list[list[Node]] = []

    def write(self, ranked: list[NodeState], steps: Sequence[Step], focus: Step | None) -> None:
        """Writes the nodes that fit. `ranked` has the heaviest first, and `focus` is the step to work on."""
        self._add_nodes([node for node in ranked if is_essential(node)])
        others = [node for node in ranked if not node.is_step]
        goals = [node for node in others if node.type == "goal" and node.stated]
        self._add_nodes(goals[:1])
        requests = [node for node in others if node.layer == "observation" and node.source == "user"]
        requests.sort(key=attrgetter("created_position"))
        if not self._is_for_context:  # a context takes only the nodes, and writes its own lines for the task
            self._add_requests(requests, needs_goal=not goals)
            self._add_plan(steps, focus)
        findings = [node for node in others if node.type in _FINDING_TYPES]
        self._add_nodes(findings, reserve=_SHARE_AFTER_FINDINGS * self._briefing.tokens_left)
        episodes = [node for node in others if is_episode_or_page(node)]
        reserve = (1 - _EPISODES_SHARE) * self._briefing.tokens_left
        self._add_nodes([node for node in episodes if self._is_about_current_step(node)], reserve)
        taken = {node.id for node in (*findings, *episodes)}
        self._add_nodes([node for node in others if node.id not in taken])
        self._add_nodes(findings)
        # An episode whose turns are all shown would add nothing.
        self._add_nodes([node for node in episodes if not self.shown.keys() >= set(node.sources)])

    def _is_about_current_step(self, node: NodeState) -> bool:
        """Returns whether a node from another step resembles this one. The turns tell of this one's own."""
        step_id = self._task.step_of(self._view.agent)
        if not step_id or node.parent_id == step_id:
            return False
        return self._view.resemblance(node, step_id) >= _MIN_RESEMBLANCE

    def _load_progress(self) -> Progress | None:
        """Returns the progress in the task's summary, unless that is not active or has been reworded."""
        summary = self._view.tree.nodes.get(ids.progress_id(self._task.name))
        if not summary or summary.status != "active" or summary.stated:
            return None
        progress = load_progress(self._fetch([summary.id]).get(summary.id))
        if progress and self._is_stale(progress):  # a later turn may hold the result of a call that was open
            progress.steps = [action for action in progress.steps if action.state != "open"]
        return progress

    def _is_stale(self, progress: Progress) -> bool:
        """Returns whether the task has turns that its summary and its episodes do not cover yet."""
        return any(
            node.layer == "observation" and not is_passage(node) and node.created_position > progress.through
            for node in self._view.tree.nodes.values()
        )

    def _with_content(self, nodes: Sequence[NodeState]) -> Iterator[Node]:
        """Yields the nodes with their content, fetching a page at a time as they are consumed."""
        for start in range(0, len(nodes), _NODES_PER_FETCH):
            page = nodes[start : start + _NODES_PER_FETCH]
            contents = self._fetch([node.id for node in page])
            yield from (self._view.node(replace(node, content=contents.get(node.id))) for node in page)

    def _add_requests(self, turns: list[NodeState], needs_goal: bool) -> None:
        """Shows the user's first request as the goal, and the conditions that the user's turns set."""
        ends = turns if len(turns) <= _NODES_PER_FETCH else [*turns[:4], *turns[4 - _NODES_PER_FETCH :]]
        requests = [turn for turn in self._with_content(ends) if is_more_than_small_talk(turn.text[:1000])]
        goal = self._add_goal(requests[0]) if needs_goal and requests else ""
        briefing, stored = self._briefing, self._view.tree.nodes
        reserve, said = briefing.tokens_left - _DEMANDS_SHARE * briefing.budget, {goal}
        for turn in reversed(requests):
            for demand in new_demands(turn, stored, briefing.language):
                if demand not in said:
                    briefing.add("constraint", demand, stored[turn.id].created_position, reserve)
                    said.add(demand)

    def _add_goal(self, request: Node) -> str:
        """Shows the start of a turn as the goal, and returns that text, or "" if it does not fit."""
        briefing = self._briefing
        max_tokens = max(_MIN_QUOTE_TOKENS, int(_GOAL_SHARE * briefing.budget))
        goal = clip(" ".join(request.text[: 8 * max_tokens].split()), max_tokens)
        if not briefing.add("goal", mark_outdated(request, goal, briefing.language)):
            return ""
        summarised = self._progress.goal if self._progress else None
        self._shows_goal = bool(summarised and summarised.source == request.id)
        if not goal.endswith("…"):
            self.shown[request.id] = request
        return goal

    def _add_plan(self, steps: Sequence[Step], focus: Step | None) -> None:
        if not steps:
            return
        briefing, nodes = self._briefing, self._view.tree.nodes
        title_tokens = max(_MIN_QUOTE_TOKENS, briefing.tokens_left // 8)
        briefing.add("next_step", plan_text.next_line(focus, briefing.language, title_tokens))
        max_tokens = int(_PLAN_SHARE * briefing.tokens_left) - _HEADING_TOKENS
        lines, listed = plan_text.plan_lines(steps, focus, briefing.language, max(0, max_tokens))
        if all(briefing.add("plan", line) for line in lines):
            self.shown |= {step.id: self._view.node(nodes[step.id]) for step in listed}

    def _add_nodes(self, nodes: list[NodeState], reserve: float = 0) -> None:
        """Adds nodes in order, passing over those that would leave fewer than `reserve` tokens."""
        briefing, progress, stored = self._briefing, self._progress, self._view.tree.nodes
        added: list[Node] = []
        misses, has_tool_result = 0, False
        for node in self._with_content([node for node in nodes if node.id not in self.shown]):
            if misses >= _MAX_MISSES:
                break
            written_at = stored[node.id].created_position
            if progress and node.id == ids.progress_id(self._task.name):
                max_tokens = int(self._summary_share(progress) * briefing.tokens_left) - _HEADING_TOKENS
                node = node.model_copy(
                    update={"text": render_progress(progress, max_tokens, not self._shows_goal)}
                )
            elif progress and written_at <= progress.through and is_tool_step(node.layer, node.metadata):
                # The summary says how each call ended. Only the latest result is worth quoting beside it.
                if has_tool_result or node.role != "tool":
                    misses += 1
                    continue
                has_tool_result = True
            elif node.type == "episode" and node.metadata.get("outcome") == "open":
                continue  # the summary or the latest turns say which call is waiting
            step = stored.get(node.parent_id or "") if node.type == "result" else None
            if node.text and briefing.add_node(node, written_at, reserve, step.step_number if step else None):
                added.append(node)
                misses = 0
            else:
                misses += 1
        self.shown |= {node.id: node for node in added}
        self.passes.append(added)

    def _summary_share(self, progress: Progress) -> float:
        if self._is_for_context:
            return _CONTEXT_SUMMARY_SHARE
        return _STALE_SUMMARY_SHARE if self._is_stale(progress) else _SUMMARY_SHARE
