"""Writes the lines of a context: one for each node, with its date, its author and its citation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime

from treemem_core.languages import dates
from treemem_core.languages.local_time import said_at
from treemem_core.languages.passages import excerpt
from treemem_core.languages.terms import query_terms, word_terms
from treemem_core.languages.tokens import clip
from treemem_core.prompts import briefing
from treemem_core.prompts.builder import PromptBuilder
from treemem_core.prompts.key_sentences import is_long_turn, key_sentences
from treemem_core.prompts.plan_text import next_line
from treemem_core.tree.episodes import is_episode_or_page
from treemem_core.tree.plans import step_to_work_on
from treemem_schemas import ids
from treemem_schemas.api import GetContext, Hit, Node, Recovery

MIN_LINE_TOKENS = 20
"""Few lines cost less than this, with their dates and citations."""
_MAX_TURN_CHARS = 20_000
_MAX_NAME_TOKENS = 20
# A lesson is shown whole or not at all, unless there is room for this much of it.
_MIN_LESSON_TOKENS = 60
# A turn says nothing new if it has no more than this many terms that its facts lack.
_MAX_TERMS_OF_PADDING = 1
_UNDATED_SECTIONS = ("constraint", "pinned", "document")
_NodeKey = tuple[str, str]
"""A space and an id."""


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
    citations: dict[str, str] = field(default_factory=dict)
    """The short form of each id that may be shown."""

    def nodes(self) -> list[Node]:
        """Returns every node here that may get a line."""
        of_task = self.task.nodes if self.task else []
        return [*self.essentials, *of_task, *self.recent_turns, *self.changers.values(), *self.user_memories]


class ContextWriter:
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
        self.shown: dict[_NodeKey, Node] = {}
        self._request = request
        self._query_terms = query_terms(request.query)
        self._spaces = spaces
        self._now = now
        self._hits: dict[_NodeKey, Node] = {(hit.space, hit.id): hit for hit in hits}
        self._excerpts: dict[_NodeKey, str] = {}
        # For each turn, the facts from it that have a line.
        self._shown_facts: dict[_NodeKey, list[Node]] = {}
        self._shown_statements: set[tuple[str, str | None, str | None]] = set()
        nodes = [*hits, *(node for space in spaces.values() for node in space.nodes())]
        self._has_several_authors = len({node.agent for node in nodes if _is_an_agents(node)}) > 1

    def add_task(self, task: Recovery) -> list[Node]:
        """Adds a task's name, stage, next step and claims, and returns its memories for the caller to add."""
        language = self.prompt.language
        self.prompt.add("task", "\n".join(briefing.task_lines(task.task, task.status, task.stage, language)))
        if task.steps and task.status == "open":
            step = step_to_work_on(task.steps, task.current_step, self._request.agent)
            self.prompt.add("next_step", next_line(step, language))
        for claim in task.claims:
            self.prompt.add("claim", briefing.claim_line(claim, language))
        return [node for node in task.nodes if node.layer != "observation" and not is_episode_or_page(node)]

    def shorten(self, hits: Iterable[Hit], max_tokens: float) -> list[Hit]:
        """Chooses the sentences to show of the long turns among some hits, and returns the hits to add."""
        hits = [hit for hit in hits if not self.covers(hit, hit.space)]
        for hit, text in zip(hits, key_sentences(hits, self._query_terms, max_tokens), strict=True):
            if is_long_turn(hit):
                self._excerpts[hit.space, hit.id] = text
        return [hit for hit in hits if self._excerpts.get((hit.space, hit.id)) != ""]

    def covers(self, node: Node, space: str) -> bool:
        """Returns whether a node, or a memory with the same text, has a line."""
        is_said = node.layer != "observation" and (node.text, node.key, node.task) in self._shown_statements
        return is_said or (space, node.id) in self.shown

    def told_by(self, node: Node, space: str) -> str | None:
        """Returns the id of a node that has a line, and that is this fact's turn, or a fact of this turn."""
        if node.layer == "observation":
            return next((fact.id for fact in self._shown_facts.get((space, node.id), ())), None)
        return next((id for id in _turns_of(node) if (space, id) in self.shown), None)

    def repeats(self, hit: Hit) -> bool:
        """Returns whether a fact's turn is shown whole, or a turn adds nothing to its shown facts."""
        if hit.layer == "observation":
            if not (facts := self._shown_facts.get((hit.space, hit.id))):
                return False
            new_terms = word_terms(hit.passage).difference(*(word_terms(fact.text) for fact in facts))
            return len(new_terms) <= _MAX_TERMS_OF_PADDING
        turns = [(hit.space, id) for id in _turns_of(hit) if (hit.space, id) in self.shown]
        return any(self._excerpts.get(key) in (None, self.shown[key].text.strip()) for key in turns)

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
        return self._write(node, space, "document" if _is_passage(node) else section, reserve, under)

    def _write(self, node: Node, space: str, section: str, reserve: float, under: str | None) -> bool:
        is_turn, timezone = node.layer == "observation", self._spaces[space].timezone
        day = said_at(node.at, node.utc_offset, timezone).date()
        available_tokens = math.floor(self.prompt.tokens_left - reserve)
        if available_tokens < MIN_LINE_TOKENS // 2:
            return False
        text = self._text_to_show(node, space, section, available_tokens)
        if not text:
            return True
        if briefing.is_untrusted(node, text):
            section, under = "untrusted", None
            text = briefing.quote_untrusted(node, text, self.prompt.language)
        elif section != "document" and not node.metadata.get("lesson"):  # a lesson quotes calls as they were
            text = _with_absolute_dates(briefing.with_speaker(node, text), day)
        if self._has_several_authors and _is_an_agents(node):
            text = briefing.with_author(node, text, self.prompt.language)
        text = briefing.mark_outdated(node, text, self.prompt.language)
        is_of_today = section == "recent" and day == said_at(self._now, node.utc_offset, timezone).date()
        shown_day = None if section in _UNDATED_SECTIONS or is_of_today else day
        # Turns are sorted by time, or within the session by position. All else stays in order of rank.
        order = ""
        if is_turn and section != "document":
            order = (
                f" {node.position}" if section == "recent" else f"{day} {node.at.isoformat()} {node.position}"
            )
        line, key = f"{text} [{self._citation(node, space)}]", f"{space} {node.id}"
        if not self.prompt.add(
            section, line, order, reserve, None if section == "untrusted" else key, under, shown_day
        ):
            return False
        # This copies a `Hit` without its score.
        self.shown[space, node.id] = Node(**{name: getattr(node, name) for name in Node.model_fields})
        if not is_turn:
            self._shown_statements.add((node.text, node.key, node.task))
            for turn_id in _turns_of(node):
                self._shown_facts.setdefault((space, turn_id), []).append(node)
        return True

    def _text_to_show(self, node: Node, space: str, section: str, available_tokens: int) -> str:
        """Returns a long turn's key sentences, a long hit's passage, a part of a turn, or else all."""
        room = available_tokens - MIN_LINE_TOKENS
        if section != "recent" and (chosen := self._excerpts.get((space, node.id))):
            text, max_tokens = chosen, room
        elif isinstance(node, Hit) and (section == "document" or len(node.passage) < len(node.text.strip())):
            text, max_tokens = node.passage, room - MIN_LINE_TOKENS
        elif section == "experience":  # a lesson begins with what matters most
            return clip(node.text, room - MIN_LINE_TOKENS) if room >= _MIN_LESSON_TOKENS else node.text
        elif node.layer == "observation":
            text = self._spaces[space].readable_texts.get(node.id, node.text)[:_MAX_TURN_CHARS]
            max_tokens = self.prompt.budget // 4
        else:
            return node.text
        headings = ""
        if section == "document" and "\n" in text:
            headings, text = text[: text.index("\n") + 1], text.partition("\n")[2]
        return headings + excerpt(text, self._query_terms, max(max_tokens, MIN_LINE_TOKENS))

    def _citation(self, node: Node, space: str) -> str:
        """Returns a node's origin and id, so another task's rule or a guess cannot pass for the user's."""
        parts = []
        if space != self._request.space:
            parts.append(space)
        if node.task and node.task != self._request.task:
            parts.append(node.task)
        if node.type == "constraint" and node.source != "user":
            parts.append(node.source)
        if _is_passage(node):
            name, page = ids.unescape_segment(node.path.rpartition("/")[2]), node.metadata.get("page")
            parts.append(clip(name, _MAX_NAME_TOKENS) + (f", p. {page}" if isinstance(page, int) else ""))
        return ": ".join([*parts, self._spaces[space].citations.get(node.id, node.id)])


def _turns_of(node: Node) -> list[str]:
    """Returns the turns that a fact was extracted from. Only extraction gives a memory a category."""
    return node.sources if node.category else []


def _is_passage(node: Node) -> bool:
    return node.layer == "observation" and node.role is None and ids.is_in_document(node.path)


def _is_an_agents(node: Node) -> bool:
    """Returns whether a named agent is a node's author, and did not merely pass on what someone else said."""
    is_passed_on = (
        node.role == "user"
        or node.speaker
        or _is_passage(node)
        or (_turns_of(node) and node.source == "user")
    )
    return node.agent is not None and not is_passed_on


def _with_absolute_dates(text: str, said_on: date) -> str:
    """Puts the date after each relative time, as in "yesterday (2025-03-09)"."""
    pieces, position = [], 0
    for mention in dates.relative_mentions(text, said_on):
        pieces += [text[position : mention.stop], f" ({mention.period})"]
        position = mention.stop
    return "".join([*pieces, text[position:]])
