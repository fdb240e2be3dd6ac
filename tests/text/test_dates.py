from datetime import date

import pytest

from treemem_core.text import dates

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
        ("before 2020", "2020年以前", "0001-01-01/2019-12-31"),
        ("between May 2 and May 9, 2020", "2020年5月2日到2020年5月9日", "2020-05-02/2020-05-09"),
    ],
)
def test_a_query_s_period_can_be_open_or_a_span(english, chinese, period):
    for query in (english, chinese):
        assert str(list(dates.periods_asked(query, dates.mentions(query, THURSDAY), THURSDAY))[-1]) == period
