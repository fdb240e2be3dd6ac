"""Finds facts with the reading model, which marks the spans of a turn that are worth remembering.

Where the rules parse the same words, their assertion is used, since it can be compared exactly. The model
then only decides whether the words are meant in earnest.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import chain

from treemem_core.extraction.by_rules import RuleExtractor
from treemem_core.extraction.extractor import Fact
from treemem_core.extraction.failures import skip_on_failure
from treemem_core.extraction.filters import is_conversation, may_state_a_fact
from treemem_core.extraction.reader import Reader, node_speaker, node_text
from treemem_core.extraction.readings import Readings, ReadPassage, Statement
from treemem_core.extraction.spans import whole_spans
from treemem_core.languages import rules
from treemem_core.languages.assertions import Assertion, Trait
from treemem_core.languages.entities import entities
from treemem_core.languages.own_words import own_words
from treemem_core.languages.passages import Span, questions
from treemem_core.languages.standalone import EarlierTurn, stand_alone
from treemem_core.languages.terms import content_terms
from treemem_core.languages.tokens import is_chinese
from treemem_core.models.reading import READING_MODEL, TYPES, category_of
from treemem_core.tree.state import NodeState
from treemem_schemas.fields import NodeType

# The probabilities of a statement at which a passage gives facts, at which it keeps those that the rules
# found, and at which it is not ruled out.
_FACT_FROM = 0.5
_PARSED_FACT_FROM = 0.25
POSSIBLE_FROM = 0.1
# In a session of several speakers, even a passing piece of news is worth remembering.
_FACT_FROM_BETWEEN_PEOPLE = POSSIBLE_FROM
# A constraint heads every context, so a statement has to be one more probably than not. What people tell
# each other sets no rule and no goal for an agent.
_CONSTRAINT_FROM = 0.6
# A turn that opens as fiction or as pasted text is taken to go on that way.
_BORROWED_KINDS = ("fiction", "pasted")
_UNMEANT_KINDS = (*_BORROWED_KINDS, "sarcasm", "hypothetical", "forget_request", "off_the_record")
# The rules' assertions stand for a span if they hold this share of its terms.
_MIN_COVERAGE = 0.7
# Said within a task, these apply to that task. Any other category is about the user.
_CATEGORIES_OF_A_TASK = ("project", "money", "travel", "style")
_FIRST_PERSON_OR_NUMBER = re.compile(r"\b(?:i|im|ive|my|me|we|our|us)\b|[0-9]", re.IGNORECASE)
_EARLIER_TURNS = 4
_EARLIER_CHARS = 2000
# A pronoun seldom refers to something that was said longer ago than this.
_ONE_SITTING = timedelta(hours=12)
_MAX_FACTS_PER_TURN = 50


def is_users_turn(node: NodeState) -> bool:
    """Returns whether a node is something that the user said. Others' words about the user are a guess."""
    return node.layer == "observation" and node.source == "user" and is_conversation(node)


class LearnedExtractor:
    """The `Extractor` that is used by default. One is made for each batch."""

    name = READING_MODEL

    def __init__(self, readings: Readings) -> None:
        self._readings = readings

    def extract(self, reader: Reader, turns: list[NodeState]) -> list[Fact]:
        """Returns the facts in the user's turns."""
        facts: list[Fact] = []
        by_session: dict[str | None, list[NodeState]] = {}
        people: dict[str | None, set[str | None]] = defaultdict(set)
        for turn in turns:
            if turn.session not in by_session:
                by_session[turn.session] = reader.turns_before(turn, _EARLIER_TURNS)
        for turn in filter(is_users_turn, chain(turns, *by_session.values())):
            people[turn.session].add(node_speaker(turn))
        for turn in turns:
            if is_users_turn(turn):
                with skip_on_failure(reader, turn.id):
                    earlier = by_session[turn.session][-_EARLIER_TURNS:]
                    facts += self._facts_in(reader, turn, earlier, people[turn.session])[:_MAX_FACTS_PER_TURN]
            by_session[turn.session].append(turn)
        return facts

    def is_worth_a_call(self, turn: NodeState) -> bool:
        """Returns whether an LLM should read a turn. The model judges only talk, and not documents."""
        if not is_users_turn(turn):
            return may_state_a_fact(turn)
        return rules.asks_to_remember(node_text(turn)) or any(
            passage.reading.probability("statement", "temporary") >= POSSIBLE_FROM
            for passage in self._readings.of(turn)
        )

    def _facts_in(
        self, reader: Reader, turn: NodeState, earlier: list[NodeState], people: set[str | None]
    ) -> list[Fact]:
        passages, is_between_people = self._readings.of(turn), len(people) > 1
        if not passages or passages[0].reading.probability(*_BORROWED_KINDS) > 1 - POSSIBLE_FROM:
            return []
        parsed = [
            fact
            for fact in RuleExtractor().extract(reader, [turn])
            if _is_meant(fact.assertion, turn, passages)
        ]
        facts: list[Fact] = []
        text = own_words(node_text(turn))
        for (start, stop), statement in _statements(passages, is_between_people):
            if not (terms := content_terms(text[start:stop])):
                continue
            if is_between_people and _is_only_a_remark(text[start : stop + 1], people):
                continue
            inside = [fact for fact in parsed if _lies_within(fact.assertion.text, terms)]
            parsed = [fact for fact in parsed if fact not in inside]
            covered = {term for fact in inside for term in content_terms(fact.assertion.text)}
            if len(terms & covered) >= (1 if is_between_people else _MIN_COVERAGE) * len(terms):
                facts += inside
            elif fact := _fact_of_span(turn, text, (start, stop), statement, earlier, is_between_people):
                facts.append(fact)
        return facts if is_between_people and facts else [*facts, *parsed]


def _statements(passages: list[ReadPassage], is_between_people: bool) -> Iterator[tuple[Span, Statement]]:
    """Yields each statement that is probable enough to be a fact, with its span in the turn's text.

    People who talk with each other wrap no request around their news, so there it takes its whole sentence.
    """
    threshold = _FACT_FROM_BETWEEN_PEOPLE if is_between_people else _FACT_FROM
    for passage in passages:
        statements = [one for one in passage.statements() if one.probability >= threshold]
        for (start, stop), statement in whole_spans(passage.text, statements, is_between_people):
            yield (passage.start + start, passage.start + stop), statement


def _is_only_a_remark(sentence: str, people: set[str | None]) -> bool:
    """Returns whether a sentence between people is a question, or a comment on what the other has said.

    An English sentence that tells news has a first person, a number, or the name of something. Chinese
    often leaves its subject out, so there this cannot be told.
    """
    if questions(sentence):
        return True
    if is_chinese([sentence]) or _FIRST_PERSON_OR_NUMBER.search(sentence):
        return False
    return all(any(name.lower() in (one or "").lower() for one in people) for name in entities(sentence))


def _is_meant(assertion: Assertion, turn: NodeState, passages: list[ReadPassage]) -> bool:
    """Returns whether the model allows what the rules found, judging by the passage that has its words."""
    terms = content_terms(assertion.text)
    reading = max(passages, key=lambda passage: len(terms & content_terms(passage.text))).reading
    if reading.probability(*_UNMEANT_KINDS) > 0.5:
        return False
    if turn.task and Trait.TASK_SCOPED in assertion.traits:
        return True  # an order or a budget need not outlast its task
    if assertion.expires_at or assertion.at != turn.at:  # the model doubts that what has a date will last
        return reading.probability("other_sense") < 0.5
    # The model mistakes some plain statements for requests, which the rules seldom parse.
    is_plain = assertion.type != "constraint" and assertion.attribute != "note"
    kinds = ("statement", "request") if is_plain else ("statement",)
    return reading.probability(*kinds) >= _PARSED_FACT_FROM


def _lies_within(text: str, span_terms: frozenset[str]) -> bool:
    """Returns whether most of a text's words are in a span. A number may be a date, and does not count."""
    words = {term for term in content_terms(text) if not term.isdigit()} or content_terms(text)
    return 2 * len(words & span_terms) >= len(words)


def _fact_of_span(
    turn: NodeState,
    text: str,
    span: Span,
    statement: Statement,
    earlier: list[NodeState],
    is_between_people: bool,
) -> Fact | None:
    """Returns the fact that a span of a turn's text states, or None if it says nothing by itself."""
    speaker = node_speaker(turn)
    earlier = [
        node
        for node in earlier
        if is_conversation(node)
        and node.source in ("user", "agent")
        and abs(turn.at - node.at) <= _ONE_SITTING
    ]
    context = [
        EarlierTurn(
            text=node_text(node)[-_EARLIER_CHARS:],
            speaker=node_speaker(node),
            role=node.role or "user",
            same_speaker=node.source == "user" and node_speaker(node) == speaker,
        )
        for node in earlier
    ]
    if not (alone := stand_alone(text, *span, context, turn.at, speaker)):
        return None
    assertion = rules.assertion_or_note(alone.text, turn.at, speaker)
    traits, node_type = assertion.traits & ~Trait.ONLY_IN_A_TASK, assertion.type
    if assertion.attribute == "note":
        node_type = _type_of(statement, is_between_people)
        if category_of(statement.record) not in _CATEGORIES_OF_A_TASK:
            traits &= ~Trait.TASK_SCOPED
    assertion = replace(assertion, text=alone.text, at=alone.at, expires_at=alone.expires_at)
    return Fact(
        replace(assertion, type=node_type, traits=traits),
        [turn],
        confidence=round(statement.probability, 2),
        entities=[*filter(None, [speaker]), *entities(alone.text)],
        quoted=[earlier[index] for index in alone.used],
    )


def _type_of(statement: Statement, is_between_people: bool) -> NodeType:
    probabilities: dict[NodeType, float] = dict(zip(TYPES, statement.record["types"].tolist(), strict=True))
    if is_between_people:
        del probabilities["goal"]
    if is_between_people or probabilities["constraint"] < _CONSTRAINT_FROM:
        del probabilities["constraint"]
    return max(probabilities, key=probabilities.__getitem__)
