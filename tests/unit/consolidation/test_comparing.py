"""What the words of two texts settle."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from consolidation.score import SAID_AT, rows
from treemem_core.consolidation.comparing import Wording, contradict, may_say_the_same, say_the_same


def wordings(*texts):
    return [Wording(text, SAID_AT) for text in texts]


@pytest.mark.parametrize("half", ["tuning", "held_out"])
@pytest.mark.parametrize(
    ("label", "judge", "min_recall"), [("same", say_the_same, 0.5), ("contradictory", contradict, 0.8)]
)
def test_no_labelled_pair_is_misjudged_and_most_are_found(half, label, judge, min_recall):
    pairs = list(rows(f"pairs_{half}.tsv"))

    found = [pair for pair in pairs if judge(*wordings(*pair[1:]))]

    assert [pair for pair in found if pair[0] != label] == []
    assert len(found) >= min_recall * sum(pair[0] == label for pair in pairs)


@pytest.mark.parametrize(
    "texts",
    [
        ("I feel 😀", "I feel 😢"),
        ("Use C++", "Use C#"),
        ("The code is aB12", "The code is Ab12"),
        ("It is -5 outside", "It is 5 outside"),
        ("x > 5", "x < 5"),
        ("He loves jazz", "He enjoys jazz"),
        ("Ana's dog is allergic", "Ana is allergic to dogs"),
        ("I manage Ana", "My manager is Ana"),
        ("The budget is 1.500", "The budget is 1500"),
        ("Ana or Ben approves", "Ana and Ben approve"),
        ("Ana works with Robert", "Ana works with Roberts"),
        ("My accountant is Mr William", "My accountant is Mr Williams"),
        ("My name is Bruno", "I called Bruno"),
        ("I am a doctor", "I am at the doctor"),
        ("我在医院", "我是医院"),
        ("I have a few friends", "I have few friends"),
        ("I have kids", "I have a kid"),
        ("Ana employed Bruno", "Ana works for Bruno"),
        ("Let's eat, Grandma", "Let's eat cake"),
    ],
)
def test_a_small_difference_that_matters_keeps_texts_apart(texts):
    assert not say_the_same(*wordings(*texts))


@pytest.mark.parametrize(
    "texts", [("I bought a bike", "I purchased a bicycle"), ("Pay rent today", "pay rent today.")]
)
def test_the_same_event_told_on_two_days_is_two_events(texts):
    first, second = wordings(*texts)

    assert say_the_same(first, second)
    assert not say_the_same(first, Wording(second.text, SAID_AT + timedelta(days=9)))


@pytest.mark.parametrize(
    ("texts", "allowed"),
    [
        (("Spiders scare me", "I am afraid of spiders"), True),
        (("I am allergic to peanuts", "I am allergic to shellfish"), False),
        (("I take 50mg", "My dose is 100mg"), False),
        (("I like tea", "Tea is not for me"), False),
        (("The lead is Ana", "It is Ben who leads the team"), False),
        (("Ana pays Ben", "Ben pays Ana"), False),
    ],
)
def test_what_plainly_differs_overrules_an_llm(texts, allowed):
    assert may_say_the_same(*wordings(*texts)) == allowed


_PIECES = [
    "a",
    "per",
    "/",
    "5",
    "$",
    "not",
    "is",
    "my",
    "'s",
    "n't",
    "CAN'T",
    "day",
    "我",
    "一个",
    ",",
    "\0",
    "_",
]


@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=4), max_size=8).map(" ".join))
def test_no_text_raises_or_contradicts_itself(text):
    first, second = wordings(text, text)

    assert not contradict(first, second)
    assert first.subject_words <= set(first.words)
