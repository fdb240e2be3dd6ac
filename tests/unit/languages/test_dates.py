from datetime import date

import pytest

from treemem_core.languages import dates

THURSDAY = date(2022, 3, 10)
CASES = [
    ("I ran yesterday", "昨天我跑步了", "2022-03-09"),
    ("last night", "昨晚", "2022-03-09"),
    ("the day before yesterday", "前天", "2022-03-08"),
    ("this morning", "今天早上", "2022-03-10"),
    ("tomorrow", "明天", "2022-03-11"),
    ("three days ago", "三天前", "2022-03-07"),
    ("in 10 days", "10天后", "2022-03-20"),
    ("a few days ago", "几天前", "2022-03-06/2022-03-08"),
    ("last week", "上周", "2022-02-28/2022-03-06"),
    ("next week", "下个星期", "2022-03-14/2022-03-20"),
    ("two weeks ago", "两周前", "2022-02-21/2022-02-27"),
    ("last weekend", "上周末", "2022-03-05/2022-03-06"),
    ("last Friday", "上周五", "2022-03-04"),
    ("next Mon", "下周一", "2022-03-14"),
    ("last month", "上个月", "2022-02-01/2022-02-28"),
    ("4 months ago", "四个月前", "2021-11-01/2021-11-30"),
    ("the last 7 days", "最近七天", "2022-03-03/2022-03-10"),
    ("last year", "去年", "2021-01-01/2021-12-31"),
    ("in March last year", "去年三月", "2021-03-01/2021-03-31"),
    ("last March", "去年3月份", "2021-03-01/2021-03-31"),
    ("last summer", "去年夏天", "2021-06-01/2021-08-31"),
    ("in 2019", "二〇一九年", "2019-01-01/2019-12-31"),
    ("May 2020", "2020年5月", "2020-05-01/2020-05-31"),
    ("on 7 May, 2020", "2020年5月7日", "2020-05-07"),
    ("May 7th, 2020", "2020年五月七号", "2020-05-07"),
    ("2020-05-07T10:00Z", "于2020-05-07发货", "2020-05-07"),
    ("on December 25", "十二月二十五日", "2021-12-25"),
    ("over the last month", "最近一个月", "2022-02-07/2022-03-10"),
    ("last quarter", "上个季度", "2021-10-01/2021-12-31"),
    ("Q1 2020", "２０２０年第一季度", "2020-01-01/2020-03-31"),
    ("last year in March", "去年的三月", "2021-03-01/2021-03-31"),
    ("3 years ago", "大前年", "2019-01-01/2019-12-31"),
    ("12/25/2020", "于2020.12.25发货", "2020-12-25"),
    ("yesterday evening", "我昨天晚上到的", "2022-03-09"),
    ("in April", "四月", "2022-04-01/2022-04-30"),
]


def periods(text, today=THURSDAY):
    return [str(mention.period) for mention in dates.mentions(text, today)]


@pytest.mark.parametrize(("english", "chinese", "period"), CASES)
def test_a_time_is_resolved_from_the_day_it_was_said(english, chinese, period):
    assert (periods(english), periods(chinese)) == ([period], [period])


@pytest.mark.parametrize(
    "text",
    [
        "you may go, and 3 may stay",
        "room 2021 and order HZ-2019",
        "31 February 2020",
        "they march on",
        "目前天气不错",
        "住了三个月",
        "十三月",
        "invoice INV-2024-03",
        "the last night of the trip",
        "I last sat there",
        "talk to April",
        *"我的税前年薪 目前年薪多少 当前年度 税后年薪 基本月薪 成本月报 日本周末 提前三天 出发前一天".split(),  # noqa: SIM905
        *"饭后天天散步 证明日期 说明天气 失去年假 这周围".split(),  # noqa: SIM905
    ],
)
def test_what_only_looks_like_a_time_is_passed_over(text):
    assert periods(text) == []


@pytest.mark.parametrize("today", [date.min, date.max, date(2024, 2, 29)])
def test_no_day_of_the_calendar_makes_resolving_fail(today):
    text = "; ".join(words for case in CASES for words in case[:2])

    asked = list(dates.periods_asked(text, dates.mentions(text, today), today))

    assert "2020-05-07" in map(str, asked)


@pytest.mark.parametrize(
    ("english", "chinese", "period"),
    [
        ("since November", "十一月以来", "2021-11-01/2022-03-10"),
        ("from March to May 2021", "去年三月到五月", "2021-03-01/2021-05-31"),
        ("May 3-7, 2020", "2020年5月3日至5月7日", "2020-05-03/2020-05-07"),
        ("before 2020", "2020年以前", "0001-01-01/2019-12-31"),
        ("between May 2 and May 9, 2020", "2020年5月2日到2020年5月9日", "2020-05-02/2020-05-09"),
    ],
)
def test_a_query_s_period_can_be_open_or_a_span(english, chinese, period):
    for query in (english, chinese):
        assert [*map(str, dates.periods_asked(query, dates.mentions(query, THURSDAY), THURSDAY))] == [period]
