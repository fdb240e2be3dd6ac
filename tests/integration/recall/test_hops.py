"""Recall follows names from hit to hit, and reads a burst of short turns as one remark."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from chains import small_talk
from support.waiting import until

CHAINS = {
    "en": (
        ["Ana reports to Bruno Keller", "Bruno is married to Chiara Rossi", "Chiara works at Novartis"],
        "where does Ana's manager's wife work?",
    ),
    "zh": (
        ["安娜向布鲁诺·凯勒汇报", "布鲁诺和基娅拉·罗西结婚了", "基娅拉在诺华工作"],
        "安娜的经理的妻子在哪里工作？",
    ),
}


def tell(memory, turns, chatter=()):
    """Spreads the turns evenly among the chatter, five to a session."""
    mixed = list(chatter)
    for number, turn in enumerate(turns):
        mixed.insert(number * len(chatter) // len(turns) + 7, turn)
    with memory.batch():
        for number, turn in enumerate(mixed):
            memory.observe(turn, session=f"s{number // 5 if chatter else number}")


def texts(hits):
    return [hit.text for hit in hits]


@pytest.mark.parametrize("language", CHAINS)
def test_a_chain_of_three_among_500_turns_is_in_the_top_five(memory, language):
    turns, question = CHAINS[language]
    tell(memory, turns, random.Random(1).sample(small_talk(language), 500))
    memory.settle()

    assert set(turns) <= set(texts(memory.recall(question, 5)))


@pytest.mark.parametrize(
    ("turns", "query"),
    [
        (
            ["Falcon is our payments rewrite", "The payments rewrite is blocked on the audit"],
            "everything about Falcon",
        ),
        (["猎鹰就是我们的支付重构", "支付重构被审计卡住了"], "猎鹰"),
        (["tunde rents from olga", "oh and olga just moved to porto"], "tunde"),
        (
            ["我的表弟叫邹丽娜", "我表弟已经56岁了", "何秀兰是我邻居", "我的邻居今年20岁"],
            "邹丽娜和何秀兰谁更年长？",
        ),
    ],
)
def test_a_hop_needs_no_model_and_leaves_the_unrelated_out(deployment, turns, query):
    memory = deployment.memory()
    tell(memory, [*turns, "Rain is due in Bergen", "今天下雨"])
    deployment.fold()

    assert sorted(texts(memory.recall(query))) == sorted(turns)


def test_a_topic_is_gathered_from_many_conversations_under_its_other_name(deployment):
    memory = deployment.memory()
    news = ["is blocked", "has a new lead", "went over budget", "is in beta", "was demoed", "ships in May"]
    turns = ["Falcon is our payments rewrite", *(f"The payments rewrite {what}" for what in news)]
    tell(memory, [*turns, "The search rewrite is done"])
    deployment.fold()

    assert sorted(texts(memory.recall("everything about Falcon"))) == sorted(turns)


def test_why_names_each_hop_and_a_forgotten_link_is_not_followed(deployment):
    memory = deployment.memory()
    first, second, third = (memory.remember(text) for text in CHAINS["en"][0])
    deployment.fold()

    hits = memory.recall("Ana")
    hops = [[name for name in hit.why if name.startswith("hop")] for hit in hits]

    assert [hit.id for hit in hits] == [first.id, second.id, third.id]
    assert hops == [[], ["hop 1 through Bruno"], ["hop 1 through Bruno", "hop 2 through Chiara"]]
    assert [hit.score for hit in hits] == pytest.approx([sum(hit.why.values()) for hit in hits])
    memory.forget(second.id)
    deployment.fold()
    assert [hit.id for hit in memory.recall("Ana")] == [first.id]


def test_a_name_stays_rare_however_often_its_node_is_rewritten(deployment):
    memory = deployment.memory()
    memory.remember("Ana reports to Bruno")
    for _ in range(4):
        wife = memory.remember(f"Chiara married {'Bruno, ' * 30}", key="wife")
        deployment.fold()
        hits = memory.recall("Ana")

    assert hits[-1].id == wife.id


def test_a_hop_is_never_named_in_the_words_of_an_erased_node(deployment):
    memory = deployment.memory()
    memory.remember("Nadia mentioned the clinic visit")
    memory.remember("The clinic visit is weekly")
    secret = memory.remember("The CLINICS VISITED are far")
    deployment.fold()
    memory.recall("Nadia")
    memory.erase(secret.id)
    deployment.fold()

    assert "hop 1 through clinic visit" in memory.recall("Nadia")[1].why


def test_a_relation_is_followed_as_a_sentence_is(deployment):
    memory = deployment.memory()
    memory.relate("billing service", "depends_on", "ledger db")
    memory.relate("ledger db", "owned_by", "platform team")
    memory.remember("Lunch is at noon")
    deployment.fold()

    assert texts(memory.recall("billing")) == [
        "billing service depends on ledger db",
        "ledger db owned by platform team",
    ]


@pytest.mark.parametrize(
    ("burst", "query"),
    [
        (["so I finally signed the offer today", "at Stripe", "starting March 3"], "which offer did I sign?"),
        (["终于把合同签了", "是字节", "三月入职"], "合同签了吗"),
    ],
)
def test_the_parts_of_a_burst_are_found_together_but_its_filler_is_not_raised(deployment, burst, query):
    memory = deployment.memory()
    start = datetime(2025, 1, 5, tzinfo=UTC)
    for second, text in enumerate([*burst, "lol"]):
        memory.observe(text, session="chat", at=start + timedelta(seconds=second))
    memory.observe("at Wimbledon", session="chat", at=start + timedelta(hours=3))
    deployment.fold()

    assert texts(memory.recall(query)) == burst


@pytest.mark.parametrize(
    ("links", "burst", "others", "question"),
    [
        (
            ["my boss is priya btw", "priyas husband is tomek"],
            ["tomek got a job", "at siemens"],
            [
                "dana works at lidl",
                "olu works at the council",
                "my friend kai works for a bank",
                "ivo works at nokia",
            ],
            "where does my boss's husband work?",
        ),
        (
            ["我老板叫王芳", "王芳的老公是李强"],
            ["李强跳槽了", "去了华为"],
            ["赵敏在银行工作", "孙磊在腾讯上班", "我朋友周杰在学校工作", "吴静在医院工作"],
            "我老板的老公在哪工作？",
        ),
    ],
)
def test_a_chain_starts_from_a_role_and_ends_in_a_burst(memory, links, burst, others, question):
    tell(memory, [*links, *others])
    for text in burst:
        memory.observe(text, session="news")
    memory.settle()

    assert {*links, *burst} <= set(texts(memory.recall(question, 7)))


def test_what_was_done_yesterday_comes_before_the_rest_of_the_month(memory):
    # A query's days are UTC days, so the test waits out a midnight that is near.
    now = until(lambda: (moment := datetime.now(UTC)).day == (moment + timedelta(seconds=50)).day and moment)
    events = {
        1: "Painted the fence",
        4: "Went to the zoo",
        9: "Did my taxes",
        15: "Saw a play",
        22: "Ran a 10k",
    }
    for days, text in sorted(events.items(), reverse=True):
        memory.observe(text, session=text, at=now - timedelta(days=days))
    memory.settle()

    assert memory.recall("what did I do yesterday?")[0].text == "Painted the fence"


def test_a_node_that_is_asked_for_by_its_key_does_not_pass_its_lead_on(memory):
    memory.remember("the invoice was sent to Bruno", key="k5")
    memory.remember("the invoice was late")
    memory.remember("Bruno likes golf")
    memory.settle()

    first, *others = memory.recall("k5")

    assert first.text == "the invoice was sent to Bruno" and first.score > 100
    assert all(hit.score < 20 for hit in others)
