"""Provides the conversations and their questions, from LoCoMo or made up."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice, product
from pathlib import Path
from random import Random

import recall
from peers.driver import Conversation

_SEED = 1
_SPEAKERS = ("Ada", "Boris")
_THINGS = "kayak violin telescope bicycle camera tent sofa piano kettle printer guitar drone".split()  # noqa: SIM905
_TOWNS = "Lisbon Oslo Kyoto Quito Perth Dakar Tallinn Denver Hanoi Porto Cusco Leeds".split()  # noqa: SIM905
# What is said, and the question that it answers.
_FACTS = (
    ("I bought my {thing} at a market in {town}, and it was a bargain.", "Where did {who} get the {thing}?"),
    ("Bad news: my {thing} broke on the way to {town}.", "On which trip was {who}'s {thing} damaged?"),
    ("I lent my {thing} to a cousin who lives in {town}.", "Who borrowed {who}'s {thing}?"),
    ("I plan to sell my {thing} before I move to {town}.", "When will {who} part with the {thing}?"),
)
_OPENINGS = ("That sounds great!", "Oh, really?", "I know what you mean.", "Thanks for asking.", "Well, yes.")
_CHATTER = (
    "I saw a film about a {thing} last night, and could not stop thinking about it.",
    "People say that {town} is lovely in spring, though I have only seen pictures.",
    "Do you think a {thing} would make a good present for someone in {town}?",
    "Work has been busy all week, and the office in {town} keeps calling.",
)
_TURNS = 400
_SESSION_TURNS = 20


def load(data: Path | None, conversations: int, sample: int) -> list[Conversation]:
    """Returns the first `conversations` of the data, with a seeded sample of their questions marked."""
    loaded: list[Conversation] = [
        {
            "turns": [turn | {"label": label, "at": turn["at"].isoformat()} for label, turn in turns.items()],
            "questions": [
                {"text": text, "evidence": sorted(evidence), "sampled": False} for text, evidence in questions
            ],
        }
        for turns, questions in islice(recall.locomo(data) if data else _made_up(), conversations)
    ]
    questions = [question for conversation in loaded for question in conversation["questions"]]
    if not questions:
        raise ValueError(f"found no questions in {data}")
    for question in Random(_SEED).sample(questions, min(sample, len(questions))):
        question["sampled"] = True
    return loaded


def _made_up() -> Iterator[recall.Conversation]:
    """Yields endless seeded conversations of small talk, with facts hidden in it and a question on each."""
    for random in map(Random, count(_SEED)):
        facts = list(product(_SPEAKERS, _THINGS, _FACTS))
        placed = dict(zip(random.sample(range(_TURNS), len(facts)), facts, strict=True))
        turns, questions = {}, []
        for number in range(_TURNS):
            chatter = _SPEAKERS[number % 2], random.choice(_THINGS), (random.choice(_CHATTER), "")
            who, thing, (fact, question) = placed.get(number, chatter)
            session, label = number // _SESSION_TURNS, f"T{number}"
            turns[label] = {
                "text": f"{random.choice(_OPENINGS)} {fact.format(thing=thing, town=random.choice(_TOWNS))}",
                "speaker": who,
                "session": f"session_{session}",
                "at": datetime(2024, 1, 1, tzinfo=UTC) + timedelta(weeks=session),
            }
            if question:
                questions.append((question.format(who=who, thing=thing), {label}))
        yield turns, questions
