"""Builds the JSON that an LLM reads: turns, earlier turns and related memories, within a budget."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import orjson

from treemem_core.extraction.failures import map_nodes, skip_on_failure
from treemem_core.extraction.reader import Reader, node_speaker, node_text
from treemem_core.languages import rules
from treemem_core.languages.passages import passages
from treemem_core.languages.terms import terms
from treemem_core.languages.tokens import clip, count_tokens
from treemem_core.tree.state import NodeState

MAX_TURN_CHARS = 60_000
# The turns take at most this much of a question. The earlier turns and the memories get what is left.
_TURNS_SHARE = 0.6
_MAX_TURNS_TOKENS = 2800
_MAX_CONTEXT_ITEM_TOKENS = 150
_MAX_RELATED_MEMORIES = 24
_NEAREST_MEMORIES_PER_TURN = 3
_COMPARED_MEMORY_CHARS = 1000


class Excerpt(NamedTuple):
    """The part of a turn that goes into one call, with dates in place of relative times."""

    turn: NodeState
    text: str


class Question(NamedTuple):
    """What one call shows the LLM. Its answer names excerpts and memories by their numbers, from 1."""

    excerpts: list[Excerpt]
    earlier: list[NodeState]
    memories: list[NodeState]

    def conversation(self) -> dict[str, Any]:
        """Returns the part of the JSON that holds the turns."""
        return {
            "earlier": [_item(turn, as_context(turn)) for turn in self.earlier],
            "turns": [{"n": n} | _item(turn, text) for n, (turn, text) in enumerate(self.excerpts, 1)],
        }

    def to_json(self) -> str:
        """Returns the JSON that `llm_prompt.instructions` describes."""
        memories = [{"n": n} | _item(node, as_context(node)) for n, node in enumerate(self.memories, 1)]
        return orjson.dumps({"memories": memories} | self.conversation()).decode()


def json_tokens(value: Any) -> int:
    """Returns the tokens that a value takes in a question, with its quotes, escapes and comma."""
    return count_tokens(orjson.dumps(value).decode()) + 1


def as_context(node: NodeState) -> str:
    """Returns as much of a node's text as is shown where it is only context."""
    return clip(node_text(node), _MAX_CONTEXT_ITEM_TOKENS)


def split_into_calls(reader: Reader, turns: list[NodeState], question_tokens: int) -> Iterator[list[Excerpt]]:
    """Yields the excerpts for each call. A long document is spread over several calls."""
    budget = min(int(question_tokens * _TURNS_SHARE), _MAX_TURNS_TOKENS)
    excerpts: list[Excerpt] = []
    tokens_left = budget
    for turn, texts in map_nodes(reader, turns, _dated_passages):
        overhead = _item_tokens(turn, "")
        for text in texts:
            tokens = json_tokens(text)
            continues = bool(excerpts) and excerpts[-1].turn is turn
            if excerpts and tokens + (0 if continues else overhead) > tokens_left:
                yield excerpts
                excerpts, tokens_left, continues = [], budget, False
            if continues:
                text = excerpts.pop().text + text
            else:
                tokens += overhead
            tokens_left -= tokens
            excerpts.append(Excerpt(turn, text))
    yield excerpts


def build_question(
    reader: Reader,
    excerpts: list[Excerpt],
    earlier: list[NodeState],
    memories: list[NodeState],
    question_tokens: int,
) -> Question:
    """Adds to the excerpts as many of the `earlier` turns, and then of the `memories`, as fit."""

    def room(question: Question) -> int:
        return question_tokens - count_tokens(question.to_json())

    earlier = _those_that_fit(reversed(earlier), room(Question(excerpts, [], [])) // 2)[::-1]
    tokens_left = room(Question(excerpts, earlier, []))
    tasks = {None, *(excerpt.turn.task for excerpt in excerpts)}
    memories = [memory for memory in memories if memory.task in tasks]
    if len(_those_that_fit(memories[:_MAX_RELATED_MEMORIES], tokens_left)) < len(memories):
        memories = _those_that_fit(_ranked(reader, excerpts, memories)[:_MAX_RELATED_MEMORIES], tokens_left)
    return Question(excerpts, earlier, memories)


def _those_that_fit(nodes: Iterable[NodeState], tokens: int) -> list[NodeState]:
    """Returns the first nodes, as many as fit in `tokens`."""
    fitting = []
    for node in nodes:
        tokens -= _item_tokens(node, as_context(node))
        if tokens < 0:
            break
        fitting.append(node)
    return fitting


def _item(node: NodeState, text: str) -> dict[str, Any]:
    """Describes a node. The date is taken in the zone that `at` has, which for a turn is its speaker's."""
    author = {"role": node.role, "speaker": node_speaker(node)}
    author = {name: value for name, value in author.items() if value}
    return author | {"date": node.at.date().isoformat(), "text": text}


def _item_tokens(node: NodeState, text: str) -> int:
    return json_tokens({"n": 0} | _item(node, text))


def _dated_passages(turn: NodeState) -> list[str]:
    text = as_context(turn) if turn.role == "assistant" else node_text(turn)[:MAX_TURN_CHARS]
    spans = passages(text) if text else []
    return [rules.with_absolute_dates(text[start:stop], turn.at) for start, stop in spans]


def _ranked(reader: Reader, excerpts: list[Excerpt], memories: list[NodeState]) -> list[NodeState]:
    """Orders the memories by how likely it is that a fact in the excerpts repeats or replaces them.

    A memory ranks by sharing a topic with the excerpts, by being near them in meaning, and by the share of
    its words that they use. Ties go to the latest.
    """
    topics: set[int] = set()
    words: set[str] = set()
    for turn, text in excerpts:
        with skip_on_failure(reader, turn.id):
            words.update(terms(text))
            topics.update(assertion.topic for assertion in rules.assertions(text, turn.at))
    on_topic = {node.id for node in reader.memories_of_topics(topics)}
    turn_ids = [excerpt.turn.id for excerpt in excerpts]
    nearest = set(reader.nearest_memory_ids(turn_ids, [m.id for m in memories], _NEAREST_MEMORIES_PER_TURN))

    def relatedness(memory: NodeState) -> float:
        memory_words = set(terms(node_text(memory)[:_COMPARED_MEMORY_CHARS]))
        bonus = sum(0.5 for group in (on_topic, nearest) if memory.id in group)
        return bonus + len(memory_words & words) / (len(memory_words) + 1)

    ranked = sorted(map_nodes(reader, memories, relatedness), key=lambda pair: pair[1], reverse=True)
    return [memory for memory, _ in ranked]
