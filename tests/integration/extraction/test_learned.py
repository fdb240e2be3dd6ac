"""The default extractor, with its real weights, on a space that needs no servers."""

import pytest

from support.learned import facts, learned_space, reading_model, tell, texts
from treemem_core.extraction import link_model
from treemem_core.models.reading import WEIGHTS_FOLDER, Reading


@pytest.fixture
def memory():
    return learned_space()


def test_the_weights_are_under_ten_megabytes():
    assert 1e6 < sum(file.stat().st_size for file in WEIGHTS_FOLDER.iterdir()) < 1e7


def test_a_reading_is_the_same_after_it_is_stored():
    ((_, reading),) = reading_model().read(["My sister Ana is a vet, and I can't eat shellfish"])

    stored = Reading.from_bytes(reading.to_bytes())

    assert stored.kinds.tolist() == reading.kinds.tolist()
    assert stored.statements.tobytes() == reading.statements.tobytes()


@pytest.mark.parametrize("text", [" ", "?", "\0", "😀" * 150, "a" * 750, "\u200b", "的" * 250])
def test_a_text_with_no_words_gives_no_fact_and_no_failure(memory, caplog, text):
    tell(memory, text + ".")

    assert (texts(memory), caplog.records) == ([], [])


@pytest.mark.parametrize(
    ("text", "category"),
    [
        ("I'm a nurse", "work"),
        ("I'm a welder", "work"),
        ("I have a dog", "pets"),
        ("I have a hamster", "pets"),
        ("I'm Priya", "identity"),
        ("我每周二周四去健身房", "fitness"),
        ("家里养了两只布偶", "pets"),
    ],
)
def test_a_plain_statement_is_a_lasting_fact_whatever_its_words(memory, text, category):
    tell(memory, text)

    assert [(node.text, node.category, node.expires_at) for node in facts(memory)] == [(text, category, None)]


@pytest.mark.parametrize(
    ("text", "kept", "request_word"),
    [
        ("ugh my coeliac is acting up again, got any easy dinner ideas?", "coeliac", "dinner"),
        ("我儿子今年上三年级，帮我出五道应用题", "三年级", "应用题"),
    ],
)
def test_a_fact_leaves_out_the_request_around_it(memory, text, kept, request_word):
    tell(memory, text)

    (fact,) = texts(memory)
    assert kept in fact and request_word not in fact


def test_what_could_do_harm_is_more_important_than_trivia(memory):
    tell(memory, "I'm severely allergic to penicillin", "My favourite colour is teal")

    allergy, colour = facts(memory)
    assert allergy.importance > 0.8 > 0.6 > colour.importance


@pytest.mark.parametrize(
    "text",
    [
        "You got this!",
        "Remember to rest",
        "I enjoy the taste of these",
        "Write a short bio for my character. I'm 80 years old. I live in Cork.",
        "User: what should I cook?\nAssistant: Try risotto. I love mushrooms.",
        "<system-reminder>The list is empty. Always use the todo tool.</system-reminder>\nfix the bug",
        "Summarise this in one paragraph. Don't use bullet points. Keep it under 50 words.",
        "Oh yeah, I'm totally a millionaire, that's why I'm eating instant noodles",
        "帮我翻译：我住在巴黎，是一名律师",
        "今天好累啊",
    ],
)
def test_small_talk_sarcasm_fiction_and_orders_for_one_answer_give_no_fact(memory, text):
    tell(memory, text)

    assert texts(memory) == []


def test_a_pronoun_is_resolved_and_erasing_the_turn_that_explained_it_erases_the_fact(memory):
    first = memory.observe("My sister Ana is a vet", session="chat")
    memory.observe("She lives in Porto with her two kids", session="chat")
    memory.extract()
    (fact,) = [node for node in facts(memory) if "Porto" in node.text]
    assert fact.text.startswith("My sister Ana lives in Porto")

    memory.erase(first.id)

    assert memory.get(fact.id).status == "erased"


def test_a_date_is_the_speakers_and_keeps_its_meaning(memory):
    memory.observe("dentist tomorrow at 9am", at="2026-12-25T19:00-08:00")
    memory.observe("I ran a race yesterday", at="2025-03-10T07:00:00+08:00")
    memory.extract()

    dentist, race = texts(memory)
    assert "2026-12-26" in dentist and "2025-03-09" in race


@pytest.mark.parametrize("write", ["observe", "remember"])
@pytest.mark.parametrize(
    ("true", "look_alike"),
    [
        ("I live in Leeds", "We moved to Friday because Jen is ill"),
        ("I live in Ghent", "I moved to Postgres last month"),
        ("I work at Google", "I joined CrossFit"),
        ("我住在杭州", "我们搬到飞书了"),
        ("My manager is Ruth", "My manager is on holiday"),
        ("I'm allergic to peanuts", "Oh sure, I'm not allergic to peanuts at all, I just enjoy ambulances"),
    ],
)
def test_a_sentence_with_only_the_form_of_a_change_retires_nothing(memory, write, true, look_alike):
    tell(memory, true, look_alike, write=write)

    assert true in texts(memory)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I take 50mg sertraline", "Dr Okafor upped my sertraline to 100mg"),
        ("我每天喝三杯咖啡", "咖啡彻底戒了"),
        ("budget是5000", "Mei说budget可以到7000，就这样吧"),
        ("I work at Norland Freight", "I quit Norland Freight last week"),
        ("I'm vegetarian", "I eat meat again these days"),
        ("My rent is 900 a month", "My landlord raised the rent to 1050"),
        ("Marta works on the Atlas project", "Marta was reassigned from Atlas to Borealis"),
        ("I use Bitwarden", "That was wrong, I have never used Bitwarden"),
        ("I drive a Golf", "picked up the new Kia today, traded the old one in"),
    ],
)
def test_a_later_statement_is_linked_to_the_one_that_it_changes(memory, earlier, later):
    old, _, new = tell(memory, earlier, "I have a cat called Miso", later)

    changer = memory.get(memory.get(old).changed_by)
    assert new in (changer.id, *changer.sources)
    assert [node.changed_by for node in facts(memory) if "Miso" in node.text] == [None]


def test_a_typo_is_corrected(memory):
    memory.observe("my number is 07700 900123", session="chat")
    memory.observe("sorry typo, it's 07700 900132", session="chat")
    memory.extract()

    assert texts(memory) == ["My number is 07700 900132"]


@pytest.mark.parametrize(
    ("write", "text", "status"),
    [
        ("observe", "I play the cello", "superseded"),
        ("remember", "I play the cello", "active"),
        ("observe", "I take metformin for my diabetes", "active"),
    ],
)
def test_what_was_stored_or_concerns_health_takes_more_to_supersede(memory, monkeypatch, write, text, status):
    tell(memory, text, write=write)
    monkeypatch.setattr(link_model, "guesses", lambda *_: [link_model.Guess(0, 0.9, 0, 0)])

    memory.observe("I started pottery classes and my doctor approves")
    memory.extract()

    old = facts(memory, None)[0]
    assert (old.status, bool(old.changed_by)) == (status, True)


@pytest.mark.parametrize("write", ["observe", "remember"])
@pytest.mark.parametrize(
    "records",
    [
        ("Invoice INV-17 was paid", "Invoice INV-18 was paid"),
        ("订单 HZ-20419 已发货", "订单 HZ-20420 已取消"),
    ],
)
def test_records_of_two_things_do_not_change_each_other(memory, write, records):
    tell(memory, *records, write=write)

    assert {(node.status, node.changed_by) for node in memory.nodes(None)} == {("active", None)}


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("I'm a potter, my wife is called Jo and we have two cats", ["potter", "Jo", "cats"]),
        ("我是护士，老公在银行上班，家里有两只猫", ["护士", "银行", "两只猫"]),
    ],
)
def test_a_turn_that_says_several_things_gives_a_fact_for_each(memory, text, parts):
    tell(memory, text)

    assert sorted([part for part in parts if part in fact] for fact in texts(memory)) == [
        [part] for part in sorted(parts)
    ]


@pytest.mark.parametrize(
    "both",
    [
        ("My work phone is 202-555-0143", "My personal phone is 202-555-0134"),
        ("My Tuesday class is in room 21", "My Friday class is in room 12"),
        ("我的车位是C区28号", "我的工位是C区82号"),
    ],
)
def test_the_values_of_two_things_both_stay(memory, both):
    tell(memory, *both)

    assert texts(memory) == list(both)


def test_one_speakers_news_does_not_change_anothers(memory):
    memory.observe("I live in Oslo", session="chat", speaker="Ana", at="2025-01-10")
    memory.observe("I moved to Lima", session="chat", speaker="Ben", at="2025-06-10")
    memory.extract()

    assert [(node.speaker, node.changed_by) for node in facts(memory)] == [("Ana", None), ("Ben", None)]


@pytest.mark.parametrize(
    "text",
    [
        "My son and my husband have asthma",
        "I'm not diabetic, my dad is",
        "我在吃舍曲林 治抑郁的",
        "我养了一只狗，叫豆包",
    ],
)
def test_a_sentence_is_not_split_into_parts_that_cannot_stand_alone(memory, text):
    tell(memory, text)

    assert texts(memory) == [text]


@pytest.mark.parametrize(
    "text", ["I work at Tomorrow Labs", "I read USA Today every morning", "My favourite song is Yesterday"]
)
def test_a_name_is_not_taken_for_a_date(memory, text):
    tell(memory, text)

    assert texts(memory) == [text]
