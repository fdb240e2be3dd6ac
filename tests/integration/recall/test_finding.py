import pytest

from support.waiting import until


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("杭州", "我下周去杭州出差"),
        ("hz-20419", "订单 HZ-20419 已发货"),
        ("ＨＺ－２０４１９", "订单 HZ-20419 已发货"),
        ("running", "She runs every morning"),
        ("which pet?", "We adopted a kitten"),
    ],
)
def test_recall_finds_by_words_and_by_meaning(memory, query, first):
    with memory.batch():
        for text in (
            "我下周去杭州出差",
            "订单 HZ-20419 已发货",
            "She runs every morning",
            "We adopted a kitten",
        ):
            memory.remember(text)
        memory.remember("订单 HZ-20420 已取消")
    memory.settle()

    hit = memory.recall(query)[0]

    assert (hit.text, hit.space) == (first, memory.name)
    assert hit.score == pytest.approx(sum(hit.why.values()))


@pytest.mark.parametrize(
    "filters",
    [
        {"type": "result"},
        {"tags": ["rare"]},
        {"metadata": {"shop": {"id": 7}}},
        {"task": "buy"},
        {"since": "2025-01-01", "until": "2025-01-01T23:59:59"},
    ],
)
def test_filters_apply_before_the_limit(memory, filters):
    with memory.batch():
        for number in range(80):
            memory.remember(f"invoice {number}", tags=["common"], metadata={"shop": {"id": 8}})
        wanted = memory.remember(
            "a long note that mentions an invoice in passing",
            type="result",
            task="buy",
            tags=["common", "rare"],
            metadata={"shop": {"id": 7}, "paid": True},
            at="2025-01-02T01:00+08:00",
        )

    assert [hit.id for hit in memory.recall("invoice", limit=1, **filters)] == [wanted.id]


def test_an_expired_memory_is_not_recalled(memory):
    memory.remember("door code 1234", ttl=0.01)
    kept = memory.remember("door code 5678", ttl=3600)

    assert until(lambda: [hit.id for hit in memory.recall("door code")] == [kept.id])


@pytest.mark.parametrize(
    "query", ["zxqv wplk", "quantum chromodynamics", "what is the?", "量子色动力学", "…"]
)
def test_a_query_that_matches_nothing_returns_nothing(memory, query):
    for text in ("We adopted a kitten", "The train leaves at nine", "我下周去杭州出差"):
        memory.remember(text)
    memory.settle()

    assert memory.recall(query) == []


def test_the_answer_in_the_last_paragraph_of_thirty_pages_is_found_and_quoted(memory):
    paragraphs = [f"Section {n % 5} covers routine upkeep of the pumps and valves. " * 10 for n in range(150)]
    answer = "The override code for the east gate is 4711."
    page = memory.observe("\n\n".join([*paragraphs, answer]), role="tool")
    memory.remember("The west gate is painted green")
    memory.settle()

    hit = memory.recall("what is the override code?")[0]

    assert (hit.id, hit.passage, hit.repeats) == (page.id, answer, 0)
    assert answer in memory.context("what is the override code?", budget=100).text


def test_repeats_that_score_alike_collapse_into_the_latest(deployment):
    memory = deployment.memory()  # with no model, whose vectors would break the tie
    for text in ("I play oboe", "i play  oboe.", "I play the oboe and the flute", "I play oboe!"):
        memory.remember(text)
    deployment.fold()

    assert {(hit.text, hit.repeats) for hit in memory.recall("oboe")} == {
        ("I play oboe!", 2),
        ("I play the oboe and the flute", 0),
    }


@pytest.mark.parametrize(
    "query", ["Which wine did we order and where is the car parked?", "点了什么wine？car停在哪里？"]
)
def test_each_part_of_a_question_gets_its_turn(memory, query):
    with memory.batch():
        for year in range(2000, 2012):
            memory.remember(f"We did order a wine of {year}")
        memory.remember("Level 3 of the long-stay garage at the north end has the car")

    assert ["wine" in hit.text for hit in memory.recall(query, limit=3)] == [True, False, True]


def test_also_searches_more_spaces_and_sees_this_client_s_writes_to_them(memory):
    team = memory.space(f"{memory.name}-team")
    memory.remember("My deploy key is in the vault")
    team.remember("We deploy on Fridays")
    team.remember("My deploy key is in the vault")

    hits = memory.recall("deploy on Fridays", also=[team.name, "empty", memory.name])

    assert (len(hits), hits[0].space, hits[0].text) == (2, team.name, "We deploy on Fridays")


def test_messages_are_a_session_s_turns_in_order(memory):
    with memory.batch():
        for number in range(1003):
            memory.observe("same text", session="long", metadata={"n": number})
        memory.forget(memory.observe("taken back", session="long").id)
        memory.observe("elsewhere", session="other")
        memory.observe("in no session")

    def numbers(**last):
        return [node.metadata["n"] for node in memory.messages("long", **last)]

    assert (numbers(), numbers(last=2), numbers(last=1001)) == (
        list(range(1003)),
        [1001, 1002],
        [*range(2, 1003)],
    )
    assert [node.text for node in memory.messages()] == ["in no session"]


def test_the_same_words_are_no_repeat_under_another_key_or_after_another_question(memory):
    for key in ("loan-1", "loan-2"):
        memory.remember("Status: approved", key=key)
    for text in ("Allergic to penicillin?", "Yes.", "Allergic to nuts?", "Yes."):
        memory.observe(text, session="visit")

    assert memory.context("approved").text.count("approved") == 2
    assert memory.context("allergic").text.count("Yes.") == 2


def test_a_long_text_is_quoted_by_each_passage_that_matches_as_well(memory):
    filler = ["Each party keeps the other's secrets and returns its property. " * 8] * 4
    clauses = [
        "The notice period is 90 days. " + filler[0],
        "The notice period for managers is 180 days. " + filler[0],
    ]
    memory.observe("\n\n".join([clauses[0], *filler, clauses[1]]))
    memory.settle()

    text = memory.context("notice period").text

    assert ("is 90 days" in text, "is 180 days" in text) == (True, True)
