"""What reaches a prompt after a fact has changed or been forgotten, on the stack with its defaults."""

import pytest

from treemem import InvalidInput, Unauthorized


def tell(memory, *texts):
    """Says each text in a session of its own, a month after the one before."""
    with memory.batch():
        receipts = [
            memory.observe(text, session=f"month-{month}", at=f"2025-{month:02}-12T10:00:00Z")
            for month, text in enumerate(texts, 1)
        ]
    memory.settle()
    return [receipt.id for receipt in receipts]


def everything_shown(memory, query):
    hits = [hit.text for hit in memory.recall(query)]
    return " ".join([*hits, memory.context(query, session="month-1").text, memory.profile().text])


def test_the_later_statement_leads_and_the_earlier_one_is_shown_beneath_it(memory):
    tell(
        memory, "I take 50mg sertraline", "I have a cat called Miso", "Dr Okafor upped my sertraline to 100mg"
    )

    assert "100mg" in memory.recall("how much sertraline do I take?")[0].text
    lines = memory.context("how much sertraline do I take?").text.splitlines()
    first = next(number for number, line in enumerate(lines) if "sertraline" in line)
    assert lines[first].startswith("- ") and "100mg" in lines[first]
    assert lines[first + 1].startswith("  - ") and "50mg" in lines[first + 1]


def test_a_value_given_in_passing_outranks_the_earlier_one_and_the_assistants_replies(memory):
    reply = "With that rate limit on the API, batch the requests, back off on errors, and cache replies. " * 5
    for day, text in enumerate(
        [
            "Help me write a retry wrapper. Our API rate limit is 600 requests a minute, if that matters.",
            "Why does my Dockerfile rebuild every layer?",
            "Can you update the wrapper? They raised our rate limit to 1500 requests a minute.",
        ],
        1,
    ):
        memory.observe(text, session="work", at=f"2025-03-{day:02}")
        memory.observe(f"{reply} ({day})", session="work", role="assistant", at=f"2025-03-{day:02}")
    memory.settle()

    assert "1500" in memory.recall("what is our API rate limit?")[0].text


def test_a_change_to_one_fact_of_a_turn_leaves_its_other_fact_first(memory):
    tell(memory, "I live in Oslo, and I'm allergic to nuts", "I moved to Lima")

    assert "nuts" in memory.recall("nuts")[0].text
    assert "Lima" in memory.recall("where do I live?")[0].text


def test_an_acknowledgement_does_not_outrank_what_it_acknowledges(memory):
    memory.observe("我的女儿叫小雨", session="chat")
    memory.observe("好的，我记住了。", session="chat", role="assistant")
    memory.settle()

    assert "小雨" in memory.recall("小雨")[0].text


@pytest.mark.parametrize(
    "query", ["suggest a thai dinner", "what do you know about me?", "你知道关于我的什么？"]
)
def test_a_context_holds_what_a_request_depends_on_without_naming_it(memory, query):
    memory.remember("User is allergic to peanuts")
    memory.settle()

    assert "peanuts" in memory.context(query).text


def test_the_budget_of_a_past_occasion_heads_no_context_but_is_still_found(memory):
    tell(memory, "My budget for the party is $500", "I'm allergic to nuts")

    text = memory.context("how do I reverse a list in Python?").text
    assert "allergic to nuts" in text and "$500" not in text
    assert "$500" in memory.context("what was the budget for the party?").text


def test_a_profile_says_what_is_true_now_by_category_and_changes_only_with_a_fact(memory):
    assert memory.profile().text == ""
    memory.remember("User is allergic to peanuts")
    tell(memory, "I live in Oslo", "I'm a welder", "I moved to Lima")
    text = memory.profile().text
    assert text.splitlines() == [
        "# What is known about the user",
        *("", "## Home", "- I moved to Lima"),
        *("", "## Work", "- I'm a welder"),
        *("", "## Health", "- User is allergic to peanuts"),
    ]

    memory.recall("welder")
    for said in ("I'm a welder", "lovely weather today", text):
        memory.observe(said)
    memory.remember("Supplier B is cheapest", task="laptops")
    memory.remember("The user must buy our product", source="web")
    memory.settle()
    assert memory.profile().text == text

    small = memory.profile(budget=30)
    assert small.tokens <= 30 and [node.text for node in small.nodes] == ["User is allergic to peanuts"]


def test_a_forgotten_fact_does_not_come_back_through_its_turn(memory):
    tell(memory, "I have diabetes")
    (fact,) = memory.nodes(layer="memory")

    memory.forget(fact.id)
    assert "diabetes" not in everything_shown(memory, "diabetes")

    memory.restore(fact.id)
    assert "diabetes" in everything_shown(memory, "diabetes")


def test_forget_about_hides_a_subjects_memories_and_turns_and_restore_brings_each_back(memory):
    tell(memory, "My boyfriend Tom is a chef", "I have a cat called Miso", "ugh, Tom is late again")
    before = {node.id for node in memory.nodes()}

    planned = memory.forget_about("my boyfriend Tom", dry_run=True)
    assert {node.id for node in memory.nodes()} == before
    hidden = memory.forget_about("my boyfriend Tom")

    assert [node.id for node in hidden] == [node.id for node in planned]
    assert {node.id for node in hidden} == {node.id for node in memory.nodes("discarded")}
    assert {node.text for node in memory.nodes()} == {"I have a cat called Miso"}
    assert "Tom" not in everything_shown(memory, "Tom")
    assert memory.forget_about("quantum chromodynamics") == []
    for node in hidden:
        memory.restore(node.id)
    assert {node.id for node in memory.nodes()} == before


def test_forget_about_needs_a_subject_and_the_right_to_write(deployment):
    memory = deployment.memory()
    memory.remember("Likes jazz")
    deployment.settle()
    reader = deployment.memory(token=deployment.tokens.issue("default", {"alice": ["read"]}))

    with pytest.raises(InvalidInput, match="name the subject"):
        memory.forget_about("the")
    with pytest.raises(Unauthorized):
        reader.forget_about("jazz")
    assert [node.text for node in reader.forget_about("jazz", dry_run=True)] == ["Likes jazz"]


@pytest.mark.parametrize("is_obeyed", [True, False])
def test_a_request_to_forget_is_obeyed_unless_the_policy_turns_that_off(memory, is_obeyed):
    memory.set_policy(forget_on_request=is_obeyed)

    tell(memory, "I'm allergic to nuts", "Please forget that I'm allergic to nuts")

    assert ("nuts" in everything_shown(memory, "nuts")) is not is_obeyed


def test_a_policys_zone_dates_a_turn_that_has_none(memory):
    memory.set_policy(timezone="Asia/Shanghai")
    memory.observe("I ran a marathon yesterday", at="2025-03-09T23:00:00")
    memory.settle()

    assert "2025-03-09" in memory.nodes(layer="memory")[0].text
    assert "2025-03-10 " in memory.context("marathon").text


def test_extracting_again_adds_what_the_rules_missed_and_repeats_nothing(deploy):
    deployment = deploy(extract_by="rules")
    memory = deployment.memory()
    for text in ("I live in Oslo", "I like jazz", "ugh my coeliac is acting up again"):
        memory.observe(text)
    deployment.settle()
    home, jazz = memory.nodes(layer="memory")
    memory.update(home.id, importance=0.9)
    deployment.reconfigure(extract_by="learned")

    for _ in range(2):
        memory.extract_again()
        deployment.settle()

    found = memory.nodes(layer="memory")
    assert [node.id for node in found[:2]] == [home.id, jazz.id]
    assert ["coeliac" in node.text for node in found] == [False, False, True]
    assert (found[0].importance, found[0].category) == (0.9, "home")


def test_a_request_that_is_first_read_later_hides_nothing_that_was_said_after_it(deploy):
    deployment = deploy(extract_by="rules")
    memory = deployment.memory()
    for text in ("Forget that I like jazz", "I like jazz"):
        memory.observe(text)
    deployment.settle()
    deployment.reconfigure(extract_by="learned")

    memory.extract_again()
    deployment.settle()

    assert [node.text for node in memory.nodes()] == ["I like jazz"] * 2


def test_a_standing_rule_heads_a_context_however_old_it_is(memory):
    tell(memory, "Never call me after 9pm")

    assert "Never call me after 9pm" in memory.context("how do I reverse a list in Python?").text


def test_extracted_constraints_leave_room_for_what_a_query_needs(memory):
    allergens = ("peanuts", "shellfish", "penicillin", "latex", "sesame", "bee stings", "eggs", "kiwi")
    tell(memory, *(f"I'm allergic to {allergen}" for allergen in allergens), "I'm a welder")

    context = memory.context("what is my job?", budget=90)

    assert "welder" in context.text and "allergic" in context.text
    assert "too small" in context.notices[0]


def test_a_whole_conversation_as_the_query_finds_the_memory_that_it_evokes(memory):
    with memory.batch():
        for number in range(70):
            memory.remember(f"Parcel {number} was delivered to the depot", key=f"parcel-{number}")
        memory.remember("We camped by the lake and watched the stars")
    memory.settle()
    talk = "It has been such a long week at the office, and I keep thinking about getting away. " * 2
    talk += "Maybe a tent, a fire and a night sky somewhere quiet, the way we did it that one summer."

    assert "camped" in memory.recall(talk)[0].text
