"""A context spends its tokens on what answers the query."""

import re

import pytest

from treemem_core.prompts.builder import without_own_output

CHATTER = "Hey there! Long time no see. How have you been keeping? Hope you and yours are doing well. "


def lines(context):
    return [line.rpartition(" [")[0] or line for line in context.text.splitlines()]


def test_a_tight_budget_goes_to_the_sentences_that_matter_and_a_wide_one_to_whole_turns(deployment):
    memory = deployment.memory()
    places = ["Ghent", "Cusco", "Tartu", "Salta"]
    for day, place in enumerate(places, 1):
        text = f"{CHATTER}We camped near {place} in the rain. Never again. What about you?"
        memory.observe(text, session=place, speaker="Ben", at=f"2025-03-0{day}", extract=False)
    deployment.fold()

    assert lines(memory.context("camped", 135))[1:] == [
        f"- 2025-03-0{day} Ben: We camped near {place} in the rain. Never again."
        for day, place in enumerate(places, 1)
    ]
    assert memory.context("camped", 1500).text.count(CHATTER) == 4


@pytest.mark.parametrize(
    ("turn", "query", "retraction"),
    [
        (
            "医生本来让我每天吃两片阿司匹林。后来复查的时候他说不用再吃了，情况已经好了很多。我现在每天就散散步。",
            "每天吃几片阿司匹林？",
            "不用再吃了",
        ),
        (
            f"{CHATTER}I was going to move to Lisbon in June with Marta. In the end that all fell through "
            "because of the visa paperwork and we are staying put. How are you?",
            "Am I moving to Lisbon?",
            "fell through",
        ),
    ],
)
def test_a_statement_is_not_shown_without_the_sentence_that_takes_it_back(memory, turn, query, retraction):
    memory.observe(turn)
    memory.settle()

    for budget in (130, 300, 600):
        assert retraction in memory.context(query, budget).text


def test_turns_of_one_day_share_their_date_and_the_context_is_known_when_it_comes_back(deployment):
    memory = deployment.memory()
    for text, day in (("Bought kayak paddles", 2), ("Sold the kayak", 9), ("The kayak leaks", 2)):
        memory.observe(text, session=text, at=f"2025-03-0{day}", extract=False)
    deployment.fold()

    context = memory.context("kayak")

    assert lines(context)[1:] == [
        "- 2025-03-02 user: Bought kayak paddles",
        "  user: The kayak leaks",
        "- 2025-03-09 user: Sold the kayak",
    ]
    assert without_own_output(f"{context.text}\n\nIs it for sale?") == "Is it for sale?"
    assert without_own_output(own := "- refund order [204193]\n- revert [a1b2c3d]") == own


def test_a_fact_and_its_turn_are_not_both_shown_where_one_says_it_all(memory):
    memory.observe("Anyway, I work at Acme", session="a")
    memory.observe("I live in Oslo. Any tips for the weekend?", session="b")
    memory.settle()

    text = memory.context("Acme, Oslo").text

    assert (text.count("Acme"), text.count("Oslo")) == (1, 1)


def test_authors_are_named_only_where_there_are_several(deployment):
    planner, tester = deployment.memory(agent="planner"), deployment.memory(agent="tester")
    planner.remember("The rate limit is 100 a minute")
    tester.observe("What is the rate limit?", extract=False)
    deployment.fold()
    assert "(by " not in planner.context("rate limit").text

    tester.remember("The rate limit is 60 a minute")
    deployment.extract()

    assert sorted(re.findall(r"\(by (\w+)\) \D*(\d*)", planner.context("rate limit").text)) == [
        ("planner", "100"),
        ("tester", "60"),
    ]


def test_a_shortened_passage_keeps_its_headings_and_names_its_document(deployment, tmp_path):
    body = "Wear gloves at all times when working. " * 12 + "Tighten the bolts to 28 Nm."
    (file := tmp_path / "manual.md").write_text(f"# Manual\n\n## Pump\n\n{body}\n")
    memory = deployment.memory()
    (receipt,) = memory.add_document(file)
    deployment.fold()

    heading, trail, passage = memory.context("bolts", 70).text.splitlines()

    assert (heading, trail) == ("## Documents", "- Manual > Pump")
    assert passage.endswith(f"Tighten the bolts to 28 Nm. [manual.md: {receipt.id[:6]}]")


def test_with_the_default_model_two_agents_that_disagree_are_both_named(connect):
    planner, coder = connect(agent="planner"), connect(agent="coder")
    planner.remember("The API rate limit is 100 per minute")
    coder.remember("The API rate limit is 500 per minute")
    coder.settle()

    text = coder.context("what is the rate limit?").text

    assert "(by planner) The API rate limit is 100" in text and "(by coder) The API rate limit is 500" in text
