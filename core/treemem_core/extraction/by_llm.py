"""Has an LLM read turns, and holds what it offers to what the turns say."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from typing import Any

import orjson

from treemem_core.extraction import gate
from treemem_core.extraction.facts import by_rules
from treemem_core.extraction.grounding import grounded, same_numbers
from treemem_core.extraction.prompt import Offered
from treemem_core.extraction.reader import Reader, node_text
from treemem_core.extraction.reconciling import Fact
from treemem_core.languages import dates, rules
from treemem_core.languages.passages import passages
from treemem_core.languages.statement_dates import midnight
from treemem_core.languages.terms import normalize, terms
from treemem_core.languages.tokens import clip, count_tokens
from treemem_core.tree.state import NodeState

SURE_ENOUGH = 0.6
_CALL_TOKENS, _ASIDE_TOKENS = 2000, 150
_LONGEST_TURN, _LONGEST_FACT, _MOST_FACTS = 60_000, 300, 50
_RELATED, _NEAREST_EACH, _EARLIER = 24, 3, 2
Ask = Callable[[str], list[Offered]]
Piece = tuple[NodeState, str]


def by_llm(ask: Ask, material: Reader, turns: list[NodeState]) -> Iterator[Fact]:
    lasting = [turn for turn in turns if gate.may_last(turn)]
    known = _known_already(material, lasting)
    yield from known.values()
    # Of turns that say the same, it reads the first; the others repeat what that gives.
    alike: dict[tuple[Any, ...], list[NodeState]] = {}
    for turn in lasting:
        if turn.id not in known:
            alike.setdefault(_wording(turn), []).append(turn)
    if not (firsts := {group[0].id: group for group in alike.values()}):
        return
    shown = [t for t in turns if t.id in firsts or (t.role == "assistant" and gate.is_speech(t))]
    memories = [m for m in material.latest_memories() if (m.stated or "") < (turns[0].stated or "")]
    earlier = [turn for turn in material.turns_before(shown[0], _EARLIER) if gate.is_speech(turn)]
    for pieces in _calls(shown):
        if any(turn.id in firsts for turn, _ in pieces):
            related = _related(material, pieces, memories)
            for offer in ask(_question(pieces, earlier, related))[:_MOST_FACTS]:
                fact = _fact(offer, pieces, related)
                yield fact
                again = firsts.get(fact.turns[-1].id, [])[1:]
                yield from (replace(fact, turns=[turn], replaces=[]) for turn in again)


def _wording(turn: NodeState) -> tuple[Any, ...]:
    text = node_text(turn)
    # A short turn may be a reply, whose sense is in the question before it.
    own = turn.id if len(text) < 200 and not rules.assertions(text, turn.at) else None
    return (
        normalize(text).strip(),
        turn.role,
        (turn.content or {}).get("speaker"),
        turn.task,
        turn.at.date(),
        own,
    )


def _known_already(material: Reader, turns: list[NodeState]) -> dict[str, Fact]:
    """The turns that are one plain statement, which an active memory already makes."""
    plain = [
        f
        for f in by_rules(material, turns)
        if len(f.assertion.text) + 2 >= len(node_text(f.turns[0]).strip())
    ]
    stored = [
        node
        for node in material.memories_of_topics({f.assertion.topic for f in plain})
        if node.status == "active"
    ]
    said = [(node.task, assertion) for node in stored if (assertion := rules.assertion_in(node))]
    return {
        fact.turns[0].id: fact
        for fact in plain
        for task in [fact.turns[0].task if rules.Trait.TASK_SCOPED in fact.assertion.traits else None]
        if any(task == place and rules.relation(fact.assertion, other) == "repeats" for place, other in said)
    }


def _calls(turns: list[NodeState]) -> Iterator[list[Piece]]:
    """A long document takes several."""
    pieces: list[Piece] = []
    room = _CALL_TOKENS
    for turn in turns:
        text = (
            clip(node_text(turn), _ASIDE_TOKENS)
            if turn.role == "assistant"
            else node_text(turn)[:_LONGEST_TURN]
        )
        for start, stop in passages(text) if text else []:
            piece = rules.with_absolute_dates(text[start:stop], turn.at)
            if (cost := count_tokens(piece)) > room:
                yield pieces
                pieces, room = [], _CALL_TOKENS
            room -= cost
            if pieces and pieces[-1][0] is turn:
                piece = pieces.pop()[1] + piece
            pieces.append((turn, piece))
    yield pieces


def _related(material: Reader, pieces: list[Piece], memories: list[NodeState]) -> list[NodeState]:
    """Those on the same topic, those nearest in meaning, those that share most words, and the latest."""
    tasks = {None, *(turn.task for turn, _ in pieces)}
    memories = [memory for memory in memories if memory.task in tasks]
    if len(memories) <= _RELATED:
        return memories
    topics = {found.topic for turn, text in pieces for found in rules.assertions(text, turn.at)}
    on_topic = {node.id for node in material.memories_of_topics(topics)}
    near = set(
        material.nearest_memory_ids([turn.id for turn, _ in pieces], [m.id for m in memories], _NEAREST_EACH)
    )
    words = {term for _, text in pieces for term in terms(text)}

    def closeness(memory: NodeState) -> float:
        own = set(terms(node_text(memory)[:1000]))
        return 0.5 * (memory.id in on_topic) + 0.5 * (memory.id in near) + len(own & words) / (len(own) + 1)

    return sorted(memories, key=closeness, reverse=True)[:_RELATED]


def _question(pieces: list[Piece], earlier: list[NodeState], related: list[NodeState]) -> str:
    def shown(node: NodeState, text: str) -> dict[str, Any]:
        speaker = (node.content or {}).get("speaker")
        who = {"role": node.role, "speaker": speaker}
        return {name: v for name, v in who.items() if v} | {"date": node.at.date().isoformat(), "text": text}

    question = {
        "memories": [
            {"n": n} | shown(m, clip(node_text(m), _ASIDE_TOKENS)) for n, m in enumerate(related, 1)
        ],
        "earlier": [shown(turn, clip(node_text(turn), _ASIDE_TOKENS)) for turn in earlier],
        "turns": [{"n": n} | shown(turn, text) for n, (turn, text) in enumerate(pieces, 1)],
    }
    return orjson.dumps(question).decode()


def _fact(offer: Offered, pieces: list[Piece], related: list[NodeState]) -> Fact:
    cited = [pieces[n - 1] for n in sorted(set(offer.turns)) if 0 < n <= len(pieces)]
    words = set(terms(offer.text))
    sure_of_source = bool(cited) or len(pieces) == 1
    cited = cited or [max(pieces, key=lambda piece: len(words & set(terms(piece[1]))))]
    source = " ".join(text for _, text in cited)
    if cited[-1][0].role == "user":  # an answer is the user's, whoever asked the question
        cited = [piece for piece in cited if piece[0].role != "assistant"]
    turns = [turn for turn, _ in cited]
    turn, text = turns[-1], clip(offer.text, _LONGEST_FACT)
    as_said = " ".join([source, *(node_text(one)[:_LONGEST_TURN] for one in turns)])

    assertion = rules.assertion_or_note(text, turn.at, (turn.content or {}).get("speaker"))
    users_own = all(one.source == "user" for one in turns)
    traits = (
        assertion.traits & ~rules.Trait.TASK_SCOPED if assertion.attribute == "note" else assertion.traits
    )
    happened = offer.date and _stated(offer.date, source) and offer.date < turn.at.date()
    until = offer.until if offer.until and _stated(offer.until, source) else None
    assertion = replace(
        assertion,
        type=offer.type if users_own else "fact",
        traits=traits | rules.Trait.TASK_SCOPED if offer.task_only else traits,
        at=midnight(offer.date.toordinal()) if offer.date and happened else assertion.at,
        expires_at=midnight(until.toordinal() + 2) if until else assertion.expires_at,
    )
    confidence = offer.confidence if offer.confidence is not None and 0 <= offer.confidence <= 1 else 0.5
    faithful = text == offer.text and grounded(assertion.text, as_said, [str(one.at.date()) for one in turns])
    repeats, replaces = (
        [related[n - 1] for n in ns if 0 < n <= len(related)] for ns in (offer.repeats, offer.replaces)
    )
    return Fact(
        assertion,
        turns,
        confidence,
        offer.entities,
        pending=not (faithful and sure_of_source and confidence >= SURE_ENOUGH),
        tags=offer.tags,
        repeats=next((m for m in repeats if not replaces and same_numbers(text, node_text(m))), None),
        replaces=replaces,
    )


def _stated(day: date, source: str) -> bool:
    """Whether the source names a time in which the day lies."""
    return any(
        (period := mention.period.nearest(day.toordinal())).first <= day.toordinal() < period.end
        for mention in dates.mentions(source, day)
    )
