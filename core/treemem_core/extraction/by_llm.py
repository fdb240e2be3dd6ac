"""Finds facts by asking an LLM, and checks each of its answers against the turns that it read.

This module decides what is asked. The call itself, with its budget and back-off, is the `ask` function that
the worker passes in.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

import orjson

from treemem_core.extraction.by_rules import RuleExtractor
from treemem_core.extraction.extractor import Fact
from treemem_core.extraction.failures import map_nodes, skip_on_failure
from treemem_core.extraction.filters import is_conversation, may_state_a_fact
from treemem_core.extraction.grounding import adds_no_number, is_grounded
from treemem_core.extraction.llm_prompt import LlmFact
from treemem_core.extraction.reader import Reader, node_speaker, node_text
from treemem_core.languages import dates, rules
from treemem_core.languages.assertions import Assertion, Trait, relation
from treemem_core.languages.passages import passages
from treemem_core.languages.statement_dates import midnight
from treemem_core.languages.terms import normalize, terms
from treemem_core.languages.tokens import clip, count_tokens
from treemem_core.search.document import assertion_in
from treemem_core.tree.state import NodeState

# A fact of lower confidence is pending. One that comes with none counts as `_DEFAULT_CONFIDENCE`.
_MIN_CONFIDENCE = 0.6
_DEFAULT_CONFIDENCE = 0.5
_MAX_TOKENS_PER_CALL = 2000
_MAX_FACTS_PER_CALL = 50
_MAX_TURN_CHARS = 60_000
_MAX_FACT_TOKENS = 300
_MAX_REPLY_CHARS = 200
# The context of a call: the assistant's turns, the turns before the batch, and related memories.
_MAX_CONTEXT_ITEM_TOKENS = 150
_EARLIER_TURNS = 2
_MAX_RELATED_MEMORIES = 24
_NEAREST_MEMORIES_PER_TURN = 3
_COMPARED_MEMORY_CHARS = 1000

Ask = Callable[[str], list[LlmFact]]
"""Sends a question, which is JSON, to the LLM, and returns the facts in its answer."""


class _Excerpt(NamedTuple):
    """The part of a turn that goes into one call, with dates in place of relative times."""

    turn: NodeState
    text: str


def facts_by_llm(
    ask: Ask,
    reader: Reader,
    turns: list[NodeState],
    worth_a_call: Callable[[NodeState], bool] = may_state_a_fact,
) -> Iterator[Fact]:
    """Yields the facts in a batch of turns. The LLM reads only new ones that are `worth_a_call`."""
    candidates = [turn for turn, is_worth in map_nodes(reader, turns, worth_a_call) if is_worth]
    repeats = _plain_repeats(reader, candidates)
    yield from repeats.values()
    duplicates = _group_duplicates(reader, [turn for turn in candidates if turn.id not in repeats])
    if not duplicates:
        return

    sent = [t for t in turns if t.id in duplicates or (t.role == "assistant" and is_conversation(t))]
    batch_start = turns[0].stated or ""
    memories = [memory for memory in reader.latest_memories() if (memory.stated or "") < batch_start]
    earlier = [turn for turn in reader.turns_before(sent[0], _EARLIER_TURNS) if is_conversation(turn)]
    for excerpts in _split_into_calls(reader, sent):
        if not any(excerpt.turn.id in duplicates for excerpt in excerpts):
            continue  # it holds only the assistant's turns, which are just context
        related = _related_memories(reader, excerpts, memories)
        for answer in ask(_question(excerpts, earlier, related))[:_MAX_FACTS_PER_CALL]:
            with skip_on_failure(reader, excerpts[-1].turn.id):
                fact = _checked_fact(answer, excerpts, related)
                yield fact
                for duplicate in duplicates.get(fact.turns[-1].id, []):
                    yield replace(fact, turns=[duplicate], replaces=[])


def _plain_repeats(reader: Reader, turns: list[NodeState]) -> dict[str, Fact]:
    """Returns, by turn id, the facts of turns that are one plain statement which an active memory makes."""
    facts = [
        fact
        for fact in RuleExtractor().extract(reader, turns)
        if len(fact.assertion.text) + 2 >= len(node_text(fact.turns[0]).strip())  # allows for punctuation
    ]
    memories = reader.memories_of_topics({fact.assertion.topic for fact in facts})
    known = map_nodes(reader, [node for node in memories if node.status == "active"], assertion_in)

    def is_known(fact: Fact) -> bool:
        task = fact.turns[0].task if Trait.TASK_SCOPED in fact.assertion.traits else None
        return any(
            memory.task == task and assertion and relation(fact.assertion, assertion) == "repeats"
            for memory, assertion in known
        )

    return {fact.turns[0].id: fact for fact in facts if is_known(fact)}


def _group_duplicates(reader: Reader, turns: list[NodeState]) -> dict[str, list[NodeState]]:
    """Maps the id of the first turn with each wording, which the LLM reads, to the turns that repeat it."""
    groups: dict[tuple[Any, ...], list[NodeState]] = {}
    for turn, key in map_nodes(reader, turns, _duplicate_key):
        groups.setdefault(key, []).append(turn)
    return {first.id: rest for first, *rest in groups.values()}


def _duplicate_key(turn: NodeState) -> tuple[Any, ...]:
    text = node_text(turn)
    # A short turn may be a reply, whose meaning depends on the question before it. It duplicates nothing.
    if len(text) < _MAX_REPLY_CHARS and not rules.assertions(text, turn.at):
        return (turn.id,)
    return normalize(text).strip(), turn.role, node_speaker(turn), turn.task, turn.at.date()


def _split_into_calls(reader: Reader, turns: list[NodeState]) -> Iterator[list[_Excerpt]]:
    """Yields the excerpts for each call. A long document is spread over several calls."""
    excerpts: list[_Excerpt] = []
    tokens_left = _MAX_TOKENS_PER_CALL
    for turn, texts in map_nodes(reader, turns, _dated_passages):
        for text in texts:
            tokens = count_tokens(text)
            if tokens > tokens_left:
                yield excerpts
                excerpts, tokens_left = [], _MAX_TOKENS_PER_CALL
            tokens_left -= tokens
            if excerpts and excerpts[-1].turn is turn:
                text = excerpts.pop().text + text
            excerpts.append(_Excerpt(turn, text))
    yield excerpts


def _dated_passages(turn: NodeState) -> list[str]:
    text = _as_context(turn) if turn.role == "assistant" else node_text(turn)[:_MAX_TURN_CHARS]
    spans = passages(text) if text else []
    return [rules.with_absolute_dates(text[start:stop], turn.at) for start, stop in spans]


def _as_context(node: NodeState) -> str:
    return clip(node_text(node), _MAX_CONTEXT_ITEM_TOKENS)


def _related_memories(reader: Reader, excerpts: list[_Excerpt], memories: list[NodeState]) -> list[NodeState]:
    """Returns the memories to show the LLM, which may answer that a fact repeats or replaces one of them.

    A memory ranks by sharing a topic with the excerpts, by being near them in meaning, and by the share of
    its words that they use. Ties go to the latest.
    """
    tasks = {None, *(excerpt.turn.task for excerpt in excerpts)}
    memories = [memory for memory in memories if memory.task in tasks]
    if len(memories) <= _MAX_RELATED_MEMORIES:
        return memories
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
    return [memory for memory, _ in ranked[:_MAX_RELATED_MEMORIES]]


def _question(excerpts: list[_Excerpt], earlier: list[NodeState], related: list[NodeState]) -> str:
    """Returns the JSON that `llm_prompt.INSTRUCTIONS` describes. Memories and turns are numbered from 1."""

    def item(node: NodeState, text: str) -> dict[str, Any]:
        author = {"role": node.role, "speaker": node_speaker(node)}
        author = {name: value for name, value in author.items() if value}
        return author | {"date": node.at.date().isoformat(), "text": text}

    question = {
        "memories": [{"n": n} | item(memory, _as_context(memory)) for n, memory in enumerate(related, 1)],
        "earlier": [item(turn, _as_context(turn)) for turn in earlier],
        "turns": [{"n": n} | item(turn, text) for n, (turn, text) in enumerate(excerpts, 1)],
    }
    return orjson.dumps(question).decode()


def _checked_fact(answer: LlmFact, excerpts: list[_Excerpt], related: list[NodeState]) -> Fact:
    """Turns one item of the LLM's answer into a fact, which is pending unless its turns bear it out."""
    cited = [excerpts[n - 1] for n in sorted(set(answer.turns)) if 0 < n <= len(excerpts)]
    source_is_certain = bool(cited) or len(excerpts) == 1
    if not cited:
        words = set(terms(answer.text))
        cited = [max(excerpts, key=lambda excerpt: len(words & set(terms(excerpt.text))))]
    cited_text = " ".join(excerpt.text for excerpt in cited)
    turns = [excerpt.turn for excerpt in cited]
    if turns[-1].role == "user":  # a reply is the user's own statement, whoever asked the question
        turns = [turn for turn in turns if turn.role != "assistant"]

    text = clip(answer.text, _MAX_FACT_TOKENS)
    assertion = _assertion(answer, text, turns, cited_text)
    confidence = answer.confidence
    if confidence is None or not 0 <= confidence <= 1:
        confidence = _DEFAULT_CONFIDENCE
    evidence = " ".join([cited_text, *(node_text(turn)[:_MAX_TURN_CHARS] for turn in turns)])
    days = [str(turn.at.date()) for turn in turns]
    grounded = text == answer.text and is_grounded(assertion.text, evidence, days)
    replaced = _numbered(related, answer.replaces)
    repeated = [] if replaced else _numbered(related, answer.repeats)
    return Fact(
        assertion,
        turns,
        confidence,
        answer.entities,
        pending=not (grounded and source_is_certain and confidence >= _MIN_CONFIDENCE),
        tags=answer.tags,
        repeats=next((memory for memory in repeated if adds_no_number(text, node_text(memory))), None),
        replaces=replaced,
    )


def _assertion(answer: LlmFact, text: str, turns: list[NodeState], cited_text: str) -> Assertion:
    """Reads the fact's text with the rules, then applies the LLM's type, scope and dates where they hold."""
    turn = turns[-1]
    assertion = rules.assertion_or_note(text, turn.at, node_speaker(turn))
    traits, at, expires_at = assertion.traits, assertion.at, assertion.expires_at
    if answer.task_only:
        traits |= Trait.TASK_SCOPED
    elif assertion.attribute == "note":  # the rules could not read it, so the scope is the LLM's to say
        traits &= ~Trait.TASK_SCOPED
    if answer.date and _mentions_day(cited_text, answer.date) and answer.date < turn.at.date():
        at = midnight(answer.date.toordinal())
    if answer.until and _mentions_day(cited_text, answer.until):
        expires_at = midnight(answer.until.toordinal() + 2)  # a day after it ends, for those west of UTC
    # Only the user can set a constraint, a preference or a goal.
    node_type = answer.type if all(source.source == "user" for source in turns) else "fact"
    return replace(assertion, type=node_type, traits=traits, at=at, expires_at=expires_at)


def _numbered(memories: list[NodeState], numbers: list[int]) -> list[NodeState]:
    """Returns the memories that the LLM named by number, ignoring any number that it made up."""
    return [memories[n - 1] for n in dict.fromkeys(numbers) if 0 < n <= len(memories)]


def _mentions_day(text: str, day: date) -> bool:
    """Returns whether the text names a period in which the day lies."""
    ordinal = day.toordinal()
    periods = (mention.period.nearest(ordinal) for mention in dates.mentions(text, day))
    return any(period.first <= ordinal < period.end for period in periods)
