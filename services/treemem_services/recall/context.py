"""Writes what an agent should know to answer a query, most needed first, within one budget."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from treemem_core.languages import dates
from treemem_core.languages.passages import excerpt
from treemem_core.languages.tokens import count_tokens, is_chinese
from treemem_core.prompts.briefing import (
    claim_line,
    is_untrusted,
    mark_outdated,
    quote_untrusted,
    task_lines,
    with_speaker,
)
from treemem_core.prompts.builder import PromptBuilder
from treemem_core.prompts.resume import recover
from treemem_core.search.readable import readable_contents, readable_texts
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.branches import task_id
from treemem_core.tree.views import TreeView
from treemem_schemas import ids
from treemem_schemas.api.nodes import Node
from treemem_schemas.api.search import Context, GetContext, Hit, Hits
from treemem_schemas.api.tasks import Recovery

# No line costs less, with its id.
_LINE_TOKENS = 20
_LONGEST_TURN = 20_000
_TOO_SMALL = "a context's budget is too small for all of the user's constraints and pinned nodes"
# Of what the essentials leave: how much is held back from the task for relevant memories, and from both of
# them for recent turns. What one part does not use goes to the others.
_FOR_RELEVANT, _FOR_RECENT = 0.4, 0.25
_FOR_PROGRESS, _FOR_EXPERIENCE = 0.3, 0.25


@dataclass
class Standing:
    """What a space offers whatever the query."""

    essentials: list[Node]
    has_experience: bool
    goal: str = ""
    """What the task is about, as far as that is known."""
    task: Recovery | None = None
    recent: list[Node] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    """The readable text of each essential node and recent turn, by id."""


def lines_in(budget: int) -> int:
    return min(budget // _LINE_TOKENS + 1, 1000)


def standing(space: SpaceReader, request: GetContext) -> Standing:
    """The task's state and the session are those of the request's own space."""
    view, most = TreeView(space.tree, request.agent), lines_in(request.budget)
    essentials = space.essentials(request.task, most)
    found = Standing(list(map(view.node, essentials)), space.has_experience())
    found.texts = readable_texts(space.connection, space.id, essentials)
    if space.tree.space.name != request.space:
        return found
    if request.session:
        turns = space.turns(request.session, most)
        found.recent = list(map(view.node, turns))
        found.texts |= readable_texts(space.connection, space.id, turns)
    task = space.task_tree(request.task).tasks.get(task_id(request.task)) if request.task else None
    if task and (position := space.tree.space.position):
        found.task = recover(
            view,
            task,
            request.budget,
            datetime.now(UTC),
            position,
            partial(readable_contents, space.connection, space.id),
            _FOR_PROGRESS,
        )
    if request.task:
        nodes = sorted(found.task.nodes, key=lambda node: node.created_at) if found.task else []
        aims = [
            n.text.partition("\n")[0][:300]
            for n in nodes
            if n.type in ("goal", "summary") or n.role == "user"
        ]
        found.goal = " ".join([request.task, *aims[:2]])
    return found


def compose(
    request: GetContext, spaces: dict[str, Standing], hits: Hits, lessons: list[Hit]
) -> tuple[Context, list[Hit]]:
    """Also returns the hits that were shown."""
    own = spaces[request.space]
    sample = [node.text for node in [*own.essentials[:10], *hits.items[:10]]]
    page = _Page(request, spaces, is_chinese([request.query] * 5 + sample))
    essentials = [(name, node) for name, space in spaces.items() for node in space.essentials]
    fitted = [
        page.add(node, name, "constraint" if node.type == "constraint" else "pinned")
        for name, node in sorted(essentials, key=lambda item: item[1].type != "constraint")
    ]
    notices = hits.notices + [_TOO_SMALL] * (not all(fitted))
    state = page.add_task(own.task) if own.task else []
    held_from_lessons = (1 - _FOR_EXPERIENCE) * page.sheet.tokens_left
    for lesson in lessons:
        page.add(lesson, lesson.space, lesson.type, held_from_lessons)

    for_recent = _FOR_RECENT * page.sheet.tokens_left * bool(own.recent)
    for_relevant = _FOR_RELEVANT * page.sheet.tokens_left * bool(hits.items)
    for held_for_hits, held_for_turns in ((for_relevant, for_recent), (0.0, 0.0)):
        for node in state:
            page.add(node, request.space, node.type, held_for_hits + held_for_turns)
        for hit in hits.items:
            if hit.task != request.task and request.task and hit.id == ids.progress_id(hit.task or ""):
                continue  # another task's steps would pass for this one's
            in_session = request.session and (hit.space, hit.session) == (request.space, request.session)
            page.add(hit, hit.space, "recent" if in_session and hit.role else hit.type, held_for_turns)
        for node in own.recent:
            if not page.add(node, request.space, "recent"):
                break  # an older turn that happens to be shorter must not take its place

    text, nodes = page.sheet.text(), list(page.shown.values())
    used = list(
        {(h.space, h.id): h for h in [*hits.items, *lessons] if (h.space, h.id) in page.shown}.values()
    )
    return Context(text=text, nodes=nodes, tokens=count_tokens(text), notices=notices), used


class _Page:
    def __init__(self, request: GetContext, spaces: dict[str, Standing], chinese: bool) -> None:
        self._spaces = spaces
        self.sheet = PromptBuilder(chinese, request.budget)
        self.shown: dict[tuple[str, str], Node] = {}
        self._request = request
        self._said: set[tuple[str | None, ...]] = set()

    def add_task(self, task: Recovery) -> list[Node]:
        """Adds its name, stage and claims, and returns its memories."""
        self.sheet.add("task", "\n".join(task_lines(task.task, task.status, task.stage, self.sheet.language)))
        for claim in task.claims:
            self.sheet.add("claim", claim_line(claim, self.sheet.language))
        return [node for node in task.nodes if node.layer != "observation"]

    def add(self, node: Node, space: str, section: str, spare: float = 0) -> bool:
        """Whether the page now says what the node does."""
        is_turn, said = node.layer == "observation", (node.text, node.key, node.task)
        if (space, node.id) in self.shown or (not is_turn and said in self._said):
            return True
        if (room := math.floor(self.sheet.tokens_left - spare)) < _LINE_TOKENS // 2:
            return False
        if not (text := self._excerpt(node, space, room)):
            return True
        if is_untrusted(node, text):
            section, text = "untrusted", quote_untrusted(node, text, self.sheet.language)
        else:
            text = _dated(with_speaker(node, text), node)
        text = mark_outdated(node, text, self.sheet.language)
        is_of_today = section == "recent" and node.at.date() == datetime.now(UTC).date()
        if section not in ("constraint", "pinned") and not is_of_today:
            text = f"{node.at.date()} {text}"
        order = f"{node.at.isoformat() * (section != 'recent')} {node.position}" * is_turn
        if not self.sheet.add(section, f"{text} [{self._cited(node, space)}]", order, spare):
            return False
        self.shown[space, node.id] = Node(**{name: getattr(node, name) for name in Node.model_fields})
        self._said.update([] if is_turn else [said])
        return True

    def _excerpt(self, node: Node, space: str, room: int) -> str:
        """A memory is shown whole. Of a long text, the part that matched; and no turn crowds out the rest."""
        if isinstance(node, Hit) and len(node.passage) < len(node.text.strip()):
            text, most = node.passage, room - 2 * _LINE_TOKENS
        elif node.layer == "observation":
            text, most = (
                self._spaces[space].texts.get(node.id, node.text)[:_LONGEST_TURN],
                self.sheet.budget // 4,
            )
        else:
            return node.text
        return excerpt(text, self._request.query, max(most, _LINE_TOKENS))

    def _cited(self, node: Node, space: str) -> str:
        """With its origin, so that another task's rule or an agent's guess does not pass for the user's."""
        origin = [
            space * (space != self._request.space),
            (node.task or "") * (node.task != self._request.task),
            node.source * (node.type == "constraint" and node.source != "user"),
        ]
        return ": ".join(filter(None, [*origin, node.id]))


def _dated(text: str, node: Node) -> str:
    """Puts its date after each time that is told relative to when the text was said."""
    for mention in reversed(dates.relative_mentions(text, node.at.date())):
        text = f"{text[: mention.stop]} ({mention.period}){text[mention.stop :]}"
    return text
