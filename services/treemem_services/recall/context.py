"""Writes what an agent should know to answer a query, most needed first, within one budget."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from treemem_core.store.reads import SpaceReader
from treemem_core.text import dates
from treemem_core.text.passages import excerpt
from treemem_core.tree.branches import task_id
from treemem_core.tree.briefing import claim_line, spoken, task_lines
from treemem_core.tree.recovery import recover
from treemem_core.tree.sheet import Sheet, count_tokens, is_chinese
from treemem_core.tree.views import Viewpoint
from treemem_schemas import reads
from treemem_schemas.results import Context, Hit, Hits, Node, Recovery

# No line costs less, with its id.
_LINE_TOKENS = 20
# Of what the essentials leave: how much is held back from the task for relevant memories, and from both of
# them for recent turns. What one part does not use goes to the others.
_FOR_RELEVANT, _FOR_RECENT = 0.4, 0.25


@dataclass
class Standing:
    """What a space offers whatever the query."""

    essentials: list[Node]
    task: Recovery | None = None
    recent: list[Node] = field(default_factory=list)


def lines_in(budget: int) -> int:
    return min(budget // _LINE_TOKENS + 1, 1000)


def standing(space: SpaceReader, request: reads.Context) -> Standing:
    """The task's state and the session are those of the request's own space."""
    view, most = Viewpoint(space.tree, request.agent), lines_in(request.budget)
    found = Standing(list(map(view.node, space.essentials(request.task, most))))
    if space.tree.space.name != request.space:
        return found
    if request.session:
        found.recent = list(map(view.node, space.turns(request.session, most)))
    task = space.task_tree(request.task).tasks.get(task_id(request.task)) if request.task else None
    if task and (position := space.tree.space.position):
        found.task = recover(view, task, request.budget, datetime.now(UTC), position, space.contents)
    return found


def compose(
    request: reads.Context, spaces: dict[str, Standing], hits: Hits
) -> tuple[Context, dict[str, list[str]]]:
    """Also returns, by space, the ids of the recalled nodes that were shown."""
    own = spaces[request.space]
    sample = [node.text for node in [*own.essentials[:10], *hits.items[:10]]]
    page = _Page(
        request, is_chinese([request.query]) if len(sample) < 1 else is_chinese([request.query] * 5 + sample)
    )
    for kind in ("constraint", "pinned"):
        for name, space in spaces.items():
            nodes = [
                node for node in space.essentials if (node.type == "constraint") == (kind == "constraint")
            ]
            page.add(nodes, name, section=kind)
    state = page.add_task(own.task) if own.task else []

    for_recent = _FOR_RECENT * page.sheet.room * bool(own.recent)
    for_relevant = _FOR_RELEVANT * page.sheet.room * bool(hits.items)
    latest = {node.id for node in own.recent[:4]}  # shown in their order, not among the hits
    earlier = [hit for hit in hits.items if hit.space != request.space or hit.id not in latest]
    for spare_for_hits, spare_for_turns in ((for_relevant, for_recent), (0.0, 0.0)):
        page.add(state, request.space, spare=spare_for_hits + spare_for_turns)
        for hit in earlier:
            page.add([hit], hit.space, spare=spare_for_turns)
        page.add_turns(own.recent)

    used: dict[str, list[str]] = {}
    for hit in hits.items:
        if (hit.space, hit.id) in page.shown:
            used.setdefault(hit.space, []).append(hit.id)
    text = page.sheet.text()
    return Context(
        text=text, nodes=list(page.shown.values()), tokens=count_tokens(text), notices=hits.notices
    ), used


class _Page:
    def __init__(self, request: reads.Context, chinese: bool) -> None:
        self.sheet = Sheet(chinese, request.budget)
        self.shown: dict[tuple[str, str], Node] = {}
        self._request = request
        self._said: set[str] = set()

    def add_task(self, task: Recovery) -> list[Node]:
        """Adds its name, stage and claims, and returns its memories."""
        self.sheet.add("task", "\n".join(task_lines(task.task, task.status, task.stage, self.sheet.language)))
        for claim in task.claims:
            self.sheet.add("claim", claim_line(claim, self.sheet.language))
        return [node for node in task.nodes if node.layer != "observation"]

    def add(self, nodes: Iterable[Node], space: str, section: str | None = None, spare: float = 0) -> None:
        for node in nodes:
            if node.text not in self._said and self._add(node, space, section or node.type, spare):
                self._said.add(node.text)

    def add_turns(self, newest_first: list[Node]) -> None:
        """Stops at the first that does not fit, so that the conversation has no silent gap."""
        for node in newest_first:
            if not self._add(node, self._request.space, "recent", 0):
                return

    def _add(self, node: Node, space: str, section: str, spare: float) -> bool:
        if (space, node.id) in self.shown:
            return True
        room = math.floor(self.sheet.room - spare) - 2 * _LINE_TOKENS
        if self.sheet.room - spare < _LINE_TOKENS // 2:
            return False
        text = node.text
        if isinstance(node, Hit) and len(node.passage) < len(text.strip()):
            text = excerpt(node.passage, self._request.query, max(room, _LINE_TOKENS))
        elif node.layer == "observation":
            text = excerpt(text[:20_000], self._request.query, max(self.sheet.budget // 4, _LINE_TOKENS))
        if section not in ("constraint", "pinned"):
            text = _dated(text, node) if section != "recent" else text
            text = spoken(node, text) if section == "recent" else f"{node.at.date()} {spoken(node, text)}"
        cited = node.id if space == self._request.space else f"{space}: {node.id}"
        order = (
            f"{node.at.isoformat() * (section != 'recent')} {node.position}"
            if node.layer == "observation"
            else ""
        )
        if added := self.sheet.add(section, f"{text} [{cited}]", order, spare):
            self.shown[space, node.id] = Node(**{name: getattr(node, name) for name in Node.model_fields})
        return added


def _dated(text: str, node: Node) -> str:
    """Puts its date after each time that is told relative to when the text was said."""
    day = node.at.date()
    elsewhen = day.replace(year=day.year + (-4 if day.year > 4 else 4), day=1)
    fixed = {(m.start, m.period) for m in dates.mentions(text, elsewhen)}
    for mention in reversed(dates.mentions(text, day)):
        if (mention.start, mention.period) not in fixed and not mention.period.yearly:
            text = f"{text[: mention.stop]} ({mention.period}){text[mention.stop :]}"
    return text
