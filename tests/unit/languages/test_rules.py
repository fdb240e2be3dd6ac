from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treemem_core.extraction.tool_failures import failed
from treemem_core.languages import rules
from treemem_core.languages.assertions import relation
from treemem_core.languages.entities import entities
from treemem_core.search.readable import readable

NOW = datetime(2022, 3, 10, 12, tzinfo=UTC)


def found(text):
    return [(one.type, one.text) for one in rules.assertions(text, NOW)]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("我每天早上喝豆浆", [("fact", "我每天早上喝豆浆")]),
        ("I'm vegan, what should I cook?", [("preference", "I'm vegan")]),
        ("btw I live in Oslo and play oboe", [("fact", "I live in Oslo"), ("fact", "I play oboe")]),
        ("我住在北京，喜欢爬山。", [("fact", "我住在北京"), ("preference", "我喜欢爬山")]),
        ("请记住：我对花生过敏", [("constraint", "我对花生过敏")]),
        ("Remember that the gate sticks, so push it", [("fact", "The gate sticks, so push it")]),
        ("Never book red-eye flights.", [("constraint", "Never book red-eye flights")]),
        ("I want to run a marathon by next June", [("goal", "I want to run a marathon by 2022-06")]),
        ("I saw the dentist on Monday", [("fact", "I saw the dentist on 2022-03-07")]),
        ("I'm flying to Paris on Monday", [("goal", "I'm flying to Paris on 2022-03-14")]),
        ("I have a meeting tomorrow at 3pm", [("goal", "I have a meeting on 2022-03-11 at 3pm")]),
        ("我昨天跑步了", [("fact", "我2022年3月9日跑步了")]),
        ("My sister hates cats", [("fact", "My sister hates cats")]),
        ("我妹妹讨厌猫", [("fact", "我妹妹讨厌猫")]),
    ],
)
def test_a_plain_statement_is_kept_in_its_own_words_and_stands_by_itself(text, kept):
    assert found(text) == kept


@pytest.mark.parametrize(
    "text",
    """Do I like sushi?|do i like sushi|If I were vegan…|I wish I lived in Paris|I'd like a coffee|I like it
    He said "I hate cats"|My friend says I like drama|Translate this: I love Paris|I don't think I like olives
    Sounds like a plan|It must have been amazing|I'm over the moon|I hate to ask, but can you help|Never mind
    I don't have the ID right now|I'm 5 minutes late|Do you remember that I like tea?|ok thanks|I'm done
    我喜欢寿司吗|如果我是素食者|我要是住在巴黎就好了|他喜欢喝茶|我不是不喜欢猫|我喜欢这个方案|我是不是对花生过敏|我今天好累
    I live in fear of spiders|My name is hard to spell|我搬到了新工位|我住在酒店|我的车是电动的
    你还记得我喜欢什么吗|有时候人们不得不搬家|树叶在秋天会变成金黄色|好的谢谢""".replace("\n    ", "|").split(
        "|"
    ),
)
def test_what_is_asked_supposed_quoted_or_passing_is_not_kept(text):
    assert found(text) == []


@pytest.mark.parametrize(
    ("earlier", "later", "bearing"),
    [
        ("I love tea", "i really like tea!", "repeats"),
        ("I'm allergic to peanuts", "I have a peanut allergy", "repeats"),
        ("我的生日是八月十六号", "我生日是8月16日", "repeats"),
        ("I drink coffee every morning", "I gave up coffee last week", "replaces"),
        ("I prefer tea to coffee", "I prefer coffee to tea", "replaces"),
        ("I work at Acme", "I left Acme", "replaces"),
        ("Always answer in English", "From now on, answer in French", "replaces"),
        ("The deadline for my thesis is May 12", "Sorry, the deadline is May 21", "replaces"),
        ("预算5000元以内", "预算改成4500", "replaces"),
        ("我在阿里工作", "我跳槽到腾讯了", "replaces"),
        ("My balance is 50", "Correction: my balance is -50", "replaces"),
        ("Budget is $500", "Budget is €500", "replaces"),
        ("My password is AbC1", "My password is abc1", "replaces"),
        ("Remember that Ana owes Ben 50", "Remember that Ben owes Ana 50", None),
        (
            "Remember that the flight is from Oslo to Lima",
            "Remember that the flight is from Lima to Oslo",
            None,
        ),
        ("Remember that the offset is 5", "Remember that the offset is -5", None),
        ("Budget is at least 500", "Budget is at most 800", None),
        ("预算不低于500元", "预算不超过800元", None),
        ("I run every day", "I hate running", None),
        ("I like dogs", "I don't like hot dogs any more", None),
        ("I live in Oslo", "I'm moving to Lima next month", None),
        ("I live in Oslo", "I moved to the window seat", None),
        ("My hotel budget is 500", "My flight budget is 800", None),
        ("My order number is 12", "My order number is 21", None),
        ("我住在北京", "我住在朝阳区", None),
    ],
)
def test_a_later_statement_repeats_or_replaces_an_earlier_one_only_beyond_doubt(earlier, later, bearing):
    (old,), (new,) = rules.assertions(earlier, NOW), rules.assertions(later, NOW)

    assert relation(new, old) == bearing


WORDS = """I my the is not like live in to moved from budget 500 yesterday next week on Monday , . : ?
    " remember that actually make it Ana 's favourite prefer used
    我 的 是 不 了 喜欢 住在 预算 改成 明天 周五 记住 ， 最喜欢的 把 戒 \0""".split()  # noqa: SIM905


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(WORDS) | st.text(max_size=2), max_size=9),
    st.sampled_from([" ", ""]),
    st.sampled_from([NOW, datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)]),
)
def test_no_text_said_at_any_time_makes_the_rules_raise_and_what_they_keep_can_be_read_again(
    words, joint, said
):
    text = joint.join(words)

    for one in rules.assertions(text, said, before=lambda: "My budget is 500"):
        assert one.text.strip()
        assert rules.assertion_or_note(one.text, said).text
    assert rules.assertion_or_note(text or "x", said).topic
    assert all(entities(text))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Ana works at Acme Labs on Mondays", ["Ana", "Acme Labs"]),
        ("Order HZ-20419 went to New York", ["New York", "HZ-20419"]),
        ("张三在杭州上班", ["张三", "杭州"]),
    ],
)
def test_entities_are_the_names_and_identifiers(text, names):
    assert sorted(entities(text)) == sorted(names)


@pytest.mark.parametrize(
    "text",
    [
        "Error: no seat",
        "ValueError: bad date",
        "Traceback (most recent call last):",
        "HTTP 503",
        "Payment failed",
        "请求超时",
        "库存不够，下单未成功",
        "Command exited with code 1",
        "Insufficient funds",
        "ECONNREFUSED 127.0.0.1:80",
        "The payment failed because the card was declined. " + "Ask the bank. " * 20,
        "building\n" * 50 + "exit code 1",
        '{"status": "failed", "id": "p1", "amount": 5, "currency": "usd", "reason": "card"}',
        '{"data": {"error": "no"}}',
        '[{"type": "text", "text": "Error: no seats"}]',
        '{"detail": "Not Found"}',
        '{"success": "false"}',
        '{"code": 40001, "msg": "余额不足"}',
        '{"success": false}',
        '{"status": "error", "message": "x"}',
        '{"exit_code": 2, "output": ""}',
    ],
)
def test_a_failure_is_told_by_its_result(text):
    assert failed(text)


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        "503",
        "12 passed, 0 failed",
        "Booked. You cannot cancel this fare.",
        '[{"id": "p1", "status": "failed"}]',
        "Error rate is 2%",
        '{"error": null, "id": 404}',
        "How launches failed. " * 20,
    ],
)
def test_a_result_that_only_speaks_of_failure_is_a_success(text):
    assert not failed(text)


@pytest.mark.parametrize(
    "text",
    [
        "Why does <div>a</div> wrap?",
        "## Goals\n- Learn French",
        "a < b > c",
        "<div>hello</div> why does <style> break my page?",
        "<html><body> my page is blank after I add <script> to it",
        "```html\n<html><p>x</p></html>```",
    ],
)
def test_markup_that_a_user_merely_writes_about_is_left_alone(text):
    assert readable(text, "observation") == text


def test_a_run_of_blank_lines_hides_no_request_to_remember():
    assert rules.asks_to_remember("Hi" + "\n" * 900 + "remember that the gate sticks")
    assert not rules.asks_to_remember("Hi" + "\n" * 1000 + "x")


def test_a_bare_correction_in_chinese_replaces_the_number_and_keeps_its_unit():
    (corrected,) = rules.assertions("改成800", NOW, before=lambda: "我的预算是500元")

    assert (corrected.text, corrected.shape) == ("我的预算是800元", "number")
