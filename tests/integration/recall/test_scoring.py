from datetime import UTC, datetime, timedelta

import pytest


def chat(memory, *turns, session="chat", **arguments):
    with memory.batch():
        for turn in turns:
            speaker, _, text = turn.rpartition("> ")
            memory.observe(text, session=session, speaker=speaker or None, **arguments)


def best(memory, query, count=1, **arguments):
    memory.settle()
    return [hit.text for hit in memory.recall(query, limit=count, touch=False, **arguments)]


def test_a_reply_is_found_by_the_question_before_it(memory):
    chat(
        memory,
        "The printer is jammed again.",
        "I chose the blue paint.",
        "Lunch is at noon.",
        session="other",
    )
    chat(memory, "We have a week off.", "Where shall we go?", "Lisbon, definitely.", "I need new socks.")

    assert "Lisbon, definitely." in best(memory, "which destination did they choose", 3)


def test_a_chinese_reply_is_found_by_the_question_before_it(memory):
    chat(memory, "你的猫叫什么名字？", "叫团子。", "今天要加班。", "辛苦了。")

    assert "叫团子。" in best(memory, "猫的名字", 2)


def test_a_hit_lifts_its_session_and_no_other(memory):
    filler = ["Fine.", "Good.", "Right.", "Sure.", "Okay then."]
    chat(memory, "The venue holds forty", *filler, "It is the wedding we are planning", session="a")
    chat(memory, "The venue holds sixty", *filler, "It is the lecture we are planning", session="b")

    memory.settle()

    lifts = {hit.text: hit.why["branch"] for hit in memory.recall("wedding venue", type="observation")}
    assert lifts["The venue holds forty"] > lifts["The venue holds sixty"]


@pytest.mark.parametrize(
    ("speakers", "text", "query"),
    [
        (("Ana Silva", "Ben"), "My dog is called {}", "What is {}'s dog called?"),
        (("Will", "José"), "My dog is called {}", "What will {} call the dog?"),
        (("张三", "李四"), "我的狗叫{}", "{}的狗叫什么"),
    ],
)
def test_a_speaker_who_is_named_comes_first(memory, speakers, text, query):
    dogs = dict(zip(speakers, ("Rex", "Fido"), strict=True))
    chat(memory, *(f"{speaker}> {text.format(dog)}" for speaker, dog in dogs.items()))

    for speaker, dog in dogs.items():
        assert best(memory, query.format(speaker.split()[0])) == [text.format(dog)]


@pytest.mark.parametrize(
    ("query", "dish"),
    [
        ("What did I cook last week?", "risotto"),
        ("上周 cook 了什么", "risotto"),
        ("What did I cook in March last year?", "curry"),
        ("去年三月 cook 了什么", "curry"),
        ("What did I cook on 9 July 2015?", "paella"),
        ("What did I cook on 10 July 2015?", "stew"),
        ("What happened on 2015-07-09?", "paella"),
    ],
)
def test_a_time_in_the_query_picks_what_was_said_then_or_of_then(memory, query, dish):
    now = datetime.now(UTC)
    for text, at in [
        ("I cooked risotto", now - timedelta(days=7)),
        ("I cooked curry", f"{now.year - 1}-03-15"),
        ("I cooked paella yesterday", "2015-07-10T09:00"),
        ("I cooked stew", "2015-07-10T09:00"),
        ("I cooked soup", now),
    ]:
        memory.observe(text, session=text, at=at)

    assert dish in best(memory, query)[0]


@pytest.mark.parametrize(
    "standing",
    [{"importance": 1.0}, {"pinned": True}, {"type": "constraint"}],
    ids=lambda fields: next(iter(fields)),
)
def test_of_two_like_matches_the_heavier_comes_first(memory, standing):
    memory.remember("Locker 12 is mine", **standing)
    memory.remember("Locker 21 is mine")

    assert best(memory, "locker") == ["Locker 12 is mine"]


def test_feedback_reorders_like_matches(memory):
    for number in (12, 21):
        memory.remember(f"Locker {number} is mine")
    memory.settle()
    first, second = memory.recall("locker")

    memory.feedback(first.id, "irrelevant")
    memory.feedback(second.id, "useful")

    assert best(memory, "locker") == [second.text]


def test_age_is_gentle_and_tunable(memory):
    memory.remember("The wifi network is heron", at="2015-01-01")
    memory.remember("The wifi is slow upstairs")

    assert "heron" in best(memory, "wifi network")[0]
    assert "slow" in best(memory, "wifi network", decay=100)[0]
    assert {hit.why["age"] for hit in memory.recall("wifi", decay=0)} == {0}


def test_a_fact_outranks_chatter_on_its_subject(memory):
    chat(
        memory, "Ana> I love coffee", "Ben> Coffee is great", "Ana> Shall we get coffee?", "Ben> Coffee, yes"
    )
    memory.remember("Ana takes her coffee black", type="preference")

    assert best(memory, "How does Ana take her coffee?") == ["Ana takes her coffee black"]


def test_being_of_today_does_not_outrank_the_subject(memory):
    memory.remember("I am allergic to peanuts", at="2020-01-01")
    memory.remember("Watered the plants")

    assert best(memory, "What should I avoid eating today?") == ["I am allergic to peanuts"]


def test_an_identifier_is_not_read_as_a_date(memory):
    memory.remember("Invoice INV-2024-03 sent", at="2024-02-20")
    memory.remember("Invoice INV-2024-04 sent", at="2024-03-20")

    assert best(memory, "INV-2024-03") == ["Invoice INV-2024-03 sent"]


def test_a_speaker_s_name_that_is_also_a_word_is_searched_as_one(memory):
    chat(memory, "Support> Hello, how can I help?", session="a")
    chat(memory, "Ana> Does the plan support SSO?", session="b")

    assert best(memory, "support") == ["Does the plan support SSO?"]


@pytest.mark.parametrize(
    ("query", "first"), [("What is on today?", "Dentist"), ("What did I do today?", "Watered")]
)
def test_a_question_about_today_looks_ahead_unless_it_is_in_the_past_tense(memory, query, first):
    memory.remember("Dentist in 3 days", at=datetime.now(UTC) - timedelta(days=3))
    memory.remember("Watered the plants")

    assert best(memory, query)[0].startswith(first)
