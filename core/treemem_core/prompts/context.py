"""Writes the text of `context`: what an agent should know to answer a query, within a token budget.

The budget is spent on what is needed most: the user's constraints and pinned nodes, then the task with its
lessons, then recall's hits, then the session's latest turns. Nothing here reads a store or a clock.
"""

import math
from dataclasses import dataclass, field
from datetime import date, datetime

from treemem_core.languages import dates
from treemem_core.languages.local_time import said_at
from treemem_core.languages.passages import excerpt
from treemem_core.languages.terms import query_terms
from treemem_core.languages.tokens import count_tokens, is_chinese
from treemem_core.prompts import briefing, constraints
from treemem_core.prompts.builder import PromptBuilder
from treemem_core.prompts.profile import by_need
from treemem_schemas import ids
from treemem_schemas.api import Context, GetContext, Hit, Hits, Node, Recovery

# With its id, no line costs less than this.
_MIN_LINE_TOKENS = 20
_MAX_LINES = 1000
_MAX_TURN_CHARS = 20_000
# Below this rank, a hit that is surely outdated is shown only if there is room to spare.
_HITS_WITH_THEIR_HISTORY = 3
_BUDGET_TOO_SMALL = "a context's budget is too small for all of the user's constraints and pinned nodes"
# Shares of the tokens that are left when each part begins. What one part does not use goes to the others.
_MAX_LESSONS_SHARE = 0.25
_RESERVED_FOR_HITS = 0.4
_RESERVED_FOR_RECENT_TURNS = 0.25


@dataclass
class SpaceBackground:
    """Holds what one space adds to a context whatever the query. Only the request's has a task or turns."""

    essentials: list[Node]
    """The user's constraints, then the pinned nodes."""
    readable_texts: dict[str, str]
    """The readable text of each essential node and recent turn, by id."""
    task: Recovery | None = None
    recent_turns: list[Node] = field(default_factory=list)
    """The session's latest turns, newest first."""
    extracted_ids: set[str] = field(default_factory=set)
    """The ids of those essential nodes that were extracted, and not stored by a writer."""
    changers: dict[str, Node] = field(default_factory=dict)
    """By id, the nodes that probably change an essential node."""
    user_memories: list[Node] = field(default_factory=list)
    """All that is known of the user. It is read only if the query asks about the user as a whole."""
    timezone: str | None = None


def max_lines(budget: int) -> int:
    """Returns how many nodes of one kind are worth reading for a context of `budget` tokens."""
    return min(budget // _MIN_LINE_TOKENS + 1, _MAX_LINES)


def compose_context(
    request: GetContext, spaces: dict[str, SpaceBackground], hits: Hits, lessons: list[Hit], now: datetime
) -> tuple[Context, list[Hit]]:
    """Returns the context, and those of the hits and lessons that it shows.

    Args:
        spaces: The background of the request's space, and of each space in its `also`, by name.
        hits: What recall found for the query.
        lessons: The nodes of type `experience` that fit the query and the task.
        now: Recent turns of this day are shown without a date.
    """
    own_space = spaces[request.space]
    # The query counts five times in choosing the language of the headings.
    sample = [request.query] * 5 + [node.text for node in [*own_space.essentials[:10], *hits.items[:10]]]
    writer = _ContextWriter(request, spaces, is_chinese(sample), now, hits.items)
    prompt, notices = writer.prompt, list(hits.notices)

    essentials, guessed_constraints = _essentials(spaces, now.date())
    for name, node in essentials:
        writer.add(node, name, "constraint" if node.type == "constraint" else "pinned")
    tokens_for_hits = prompt.tokens_left if hits.items else 0.0
    for name, node in guessed_constraints:
        writer.add(node, name, "constraint", (1 - constraints.share_of_budget(node)) * tokens_for_hits)
    task_memories = writer.add_task(own_space.task) if own_space.task else []
    reserve = (1 - _MAX_LESSONS_SHARE) * prompt.tokens_left
    for lesson in lessons:
        writer.add(lesson, lesson.space, lesson.type, reserve)

    # The first pass keeps tokens back for the later parts. The second offers every part what is left.
    first_pass = (
        _RESERVED_FOR_HITS * prompt.tokens_left if hits.items else 0.0,
        _RESERVED_FOR_RECENT_TURNS * prompt.tokens_left if own_space.recent_turns else 0.0,
    )
    for is_last_pass, (hits_reserve, turns_reserve) in enumerate((first_pass, (0.0, 0.0))):
        for node in task_memories:
            writer.add(node, request.space, node.type, hits_reserve + turns_reserve)
        for rank, hit in enumerate(hits.items):
            if request.task and hit.task != request.task and hit.id == ids.progress_id(hit.task or ""):
                continue  # another task's progress would pass for this one's
            is_history = hit.valid_until is not None and rank >= _HITS_WITH_THEIR_HISTORY
            if not is_last_pass and (is_history or writer.told_by(hit, hit.space)):
                continue
            in_session = request.session and (hit.space, hit.session) == (request.space, request.session)
            writer.add(hit, hit.space, "recent" if in_session and hit.role else hit.type, turns_reserve)
        for node in own_space.recent_turns:
            if not writer.add(node, request.space, "recent"):
                break  # an older turn that happens to be shorter must not take its place
    for name, node in guessed_constraints:
        writer.add(node, name, "constraint")
    for node in by_need(own_space.user_memories):
        writer.add(node, request.space, node.type)
    if not all(writer.covers(node, name) for name, node in [*essentials, *guessed_constraints]):
        notices.append(_BUDGET_TOO_SMALL)

    text = prompt.text()
    shown_hits = {(h.space, h.id): h for h in [*hits.items, *lessons] if (h.space, h.id) in writer.shown}
    context = Context(
        text=text, nodes=list(writer.shown.values()), tokens=count_tokens(text), notices=notices
    )
    return context, list(shown_hits.values())


def _essentials(
    spaces: dict[str, SpaceBackground], today: date
) -> tuple[list[tuple[str, Node]], list[tuple[str, Node]]]:
    """Returns, with their spaces, what heads a context, and the constraints that do if there is room."""
    essentials: list[tuple[str, Node]] = []
    guessed: list[tuple[str, Node]] = []
    for name, space in spaces.items():
        for node in space.essentials:
            is_extracted = node.id in space.extracted_ids
            if is_extracted and constraints.has_lapsed(node, today):
                continue
            group = guessed if is_extracted and constraints.may_give_way(node) else essentials
            group.append((name, node))
    guessed.sort(key=lambda pair: -pair[1].importance)
    return sorted(essentials, key=lambda pair: pair[1].type != "constraint"), guessed


class _ContextWriter:
    """Writes one line for each node, and none for what is already there, be it as a fact or as its turn.

    A node that a later one changes is written beneath that one.
    """

    def __init__(
        self,
        request: GetContext,
        spaces: dict[str, SpaceBackground],
        chinese: bool,
        now: datetime,
        hits: list[Hit],
    ) -> None:
        self.prompt = PromptBuilder(chinese, request.budget)
        self.shown: dict[tuple[str, str], Node] = {}  # by space and id
        self._request = request
        self._query_terms = query_terms(request.query)
        self._spaces = spaces
        self._now = now
        self._hits: dict[tuple[str, str], Node] = {(hit.space, hit.id): hit for hit in hits}
        # By space and id: for each turn that a shown fact came from, that fact's id.
        self._cited_by: dict[tuple[str, str], str] = {}
        self._shown_statements: set[tuple[str, str | None, str | None]] = set()

    def add_task(self, task: Recovery) -> list[Node]:
        """Adds a task's name, stage and claims, and returns its memories for the caller to add."""
        language = self.prompt.language
        self.prompt.add("task", "\n".join(briefing.task_lines(task.task, task.status, task.stage, language)))
        for claim in task.claims:
            self.prompt.add("claim", briefing.claim_line(claim, language))
        return [node for node in task.nodes if node.layer != "observation"]

    def covers(self, node: Node, space: str) -> bool:
        """Returns whether a node, or a memory with the same text, has a line."""
        is_said = node.layer != "observation" and (node.text, node.key, node.task) in self._shown_statements
        return is_said or (space, node.id) in self.shown

    def told_by(self, node: Node, space: str) -> str | None:
        """Returns the id of a node that has a line, and that is this fact's turn, or a fact of this turn."""
        if node.layer == "observation":
            return self._cited_by.get((space, node.id))
        turn_ids = node.sources if node.category else []  # only extraction gives a memory a category
        return next((id for id in turn_ids if (space, id) in self.shown), None)

    def add(self, node: Node, space: str, section: str, reserve: float = 0, depth: int = 0) -> bool:
        """Adds a node's line if that leaves `reserve` tokens. Returns False only if it did not fit."""
        if self.covers(node, space):
            return True
        under = None
        if section != "recent" and (changer_id := node.changed_by or node.superseded_by):
            changer = self._spaces[space].changers.get(changer_id) or self._hits.get((space, changer_id))
            if changer and (space, changer_id) not in self.shown:
                if stand_in := self.told_by(changer, space):
                    changer_id = stand_in
                elif depth < briefing.MAX_CHAIN:
                    self.add(changer, space, section, reserve, depth + 1)
            under = f"{space} {changer_id}"
        return self._write(node, space, section, reserve, under)

    def _write(self, node: Node, space: str, section: str, reserve: float, under: str | None) -> bool:
        is_turn, timezone = node.layer == "observation", self._spaces[space].timezone
        day = said_at(node.at, node.utc_offset, timezone).date()
        available_tokens = math.floor(self.prompt.tokens_left - reserve)
        if available_tokens < _MIN_LINE_TOKENS // 2:
            return False
        text = self._text_to_show(node, space, available_tokens)
        if not text:
            return True
        if briefing.is_untrusted(node, text):
            section, under = "untrusted", None
            text = briefing.quote_untrusted(node, text, self.prompt.language)
        else:
            text = _with_absolute_dates(briefing.with_speaker(node, text), day)
        text = briefing.mark_outdated(node, text, self.prompt.language)
        is_of_today = section == "recent" and day == said_at(self._now, node.utc_offset, timezone).date()
        if section not in ("constraint", "pinned") and not is_of_today:
            text = f"{day} {text}"
        # Memories stay in order of rank. Turns are sorted by time, or within the session by position.
        order = ""
        if is_turn:
            order = f" {node.position}" if section == "recent" else f"{node.at.isoformat()} {node.position}"
        line, key = f"{text} [{self._citation(node, space)}]", f"{space} {node.id}"
        if not self.prompt.add(section, line, order, reserve, None if section == "untrusted" else key, under):
            return False
        # This copies a `Hit` without its score.
        self.shown[space, node.id] = Node(**{name: getattr(node, name) for name in Node.model_fields})
        if not is_turn:
            self._shown_statements.add((node.text, node.key, node.task))
            for turn_id in node.sources if node.category else []:
                self._cited_by.setdefault((space, turn_id), node.id)
        return True

    def _text_to_show(self, node: Node, space: str, available_tokens: int) -> str:
        """Returns the matching passage of a long hit, at most a quarter of the budget of a turn, or all."""
        if isinstance(node, Hit) and len(node.passage) < len(node.text.strip()):
            text, max_tokens = node.passage, available_tokens - 2 * _MIN_LINE_TOKENS
        elif node.layer == "observation":
            text = self._spaces[space].readable_texts.get(node.id, node.text)[:_MAX_TURN_CHARS]
            max_tokens = self.prompt.budget // 4
        else:
            return node.text
        return excerpt(text, self._query_terms, max(max_tokens, _MIN_LINE_TOKENS))

    def _citation(self, node: Node, space: str) -> str:
        """Returns a node's origin and id, so another task's rule or a guess cannot pass for the user's."""
        parts = []
        if space != self._request.space:
            parts.append(space)
        if node.task and node.task != self._request.task:
            parts.append(node.task)
        if node.type == "constraint" and node.source != "user":
            parts.append(node.source)
        return ": ".join([*parts, node.id])


def _with_absolute_dates(text: str, said_on: date) -> str:
    """Puts the date after each relative time, as in "yesterday (2025-03-09)"."""
    pieces, position = [], 0
    for mention in dates.relative_mentions(text, said_on):
        pieces += [text[position : mention.stop], f" ({mention.period})"]
        position = mention.stop
    return "".join([*pieces, text[position:]])
