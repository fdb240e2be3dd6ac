"""Finds facts by asking an LLM, and checks each of its answers against the turns that it read.

This module decides what is asked. The call itself, with its budget and back-off, is the `ask` function that
the worker passes in.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from typing import Any

from treemem_core.extraction.by_rules import RuleExtractor
from treemem_core.extraction.extractor import Fact
from treemem_core.extraction.failures import map_nodes, skip_on_failure
from treemem_core.extraction.filters import is_conversation, may_state_a_fact
from treemem_core.extraction.grounding import adds_no_number, is_grounded, names_only_known
from treemem_core.extraction.llm_prompt import LlmFact
from treemem_core.extraction.llm_question import MAX_TURN_CHARS, Excerpt, build_question, split_into_calls
from treemem_core.extraction.reader import Reader, node_speaker, node_text
from treemem_core.extraction.verification import FactChecker, Verify
from treemem_core.languages import dates, rules
from treemem_core.languages.assertions import Assertion, Trait, relation
from treemem_core.languages.statement_dates import midnight
from treemem_core.languages.terms import normalize, terms
from treemem_core.languages.tokens import clip
from treemem_core.search.document import assertion_in
from treemem_core.tree.state import NodeState

# A fact of lower confidence is pending. One that comes with none counts as `_DEFAULT_CONFIDENCE`.
_MIN_CONFIDENCE = 0.6
_DEFAULT_CONFIDENCE = 0.5
_DEFAULT_QUESTION_TOKENS = 1800
_MAX_FACTS_PER_CALL = 50
_MAX_FACT_TOKENS = 300
_MAX_REPLY_CHARS = 200
_EARLIER_TURNS = 2

Ask = Callable[[str], list[LlmFact]]
"""Sends a question, which is JSON, to the LLM, and returns the facts in its answer."""


def facts_by_llm(
    ask: Ask,
    reader: Reader,
    turns: list[NodeState],
    worth_a_call: Callable[[NodeState], bool] = may_state_a_fact,
    *,
    question_tokens: int = _DEFAULT_QUESTION_TOKENS,
    verify: Verify | None = None,
) -> Iterator[Fact]:
    """Yields the facts in a batch of turns. The LLM reads only new ones that are `worth_a_call`.

    Each question fits in `question_tokens`. With `verify`, an unconfirmed important fact is pending.
    """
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
    checker = FactChecker(reader)
    for excerpts in split_into_calls(reader, sent, question_tokens):
        if not any(excerpt.turn.id in duplicates for excerpt in excerpts):
            continue  # it holds only the assistant's turns, which are just context
        question = build_question(reader, excerpts, earlier, memories, question_tokens)
        facts = []
        for answer in ask(question.to_json())[:_MAX_FACTS_PER_CALL]:
            with skip_on_failure(reader, excerpts[-1].turn.id):
                facts.append(_checked_fact(answer, excerpts, question.memories))
        if verify:
            facts.sort(key=lambda fact: fact.turns[-1].stated or "")
            facts = checker.verified(verify, question, facts, question_tokens)
        for fact in facts:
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


def _checked_fact(answer: LlmFact, excerpts: list[Excerpt], related: list[NodeState]) -> Fact:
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
    evidence = " ".join([cited_text, *(node_text(turn)[:MAX_TURN_CHARS] for turn in turns)])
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
        importance=answer.importance,
        category=answer.category,
        repeats=next((memory for memory in repeated if adds_no_number(text, node_text(memory))), None),
        replaces=replaced,
        relations=[one for one in answer.relations if names_only_known(one, f"{text} {evidence}")],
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
