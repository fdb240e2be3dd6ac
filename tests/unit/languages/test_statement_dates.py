"""Dates are counted in the speaker's zone, and writing them out keeps what a sentence means."""

from datetime import UTC, datetime

import pytest

from treemem_core.languages import dates, rules
from treemem_core.languages.local_time import said_at

# A Wednesday evening in California, when it is Thursday in UTC.
NOW = said_at(datetime(2023, 6, 8, 2, tzinfo=UTC), None, "America/Los_Angeles")


def local_day(moment):
    if moment is None or moment == NOW:
        return None
    local = moment.astimezone(NOW.tzinfo)
    assert (local.hour, local.minute) == (0, 0)
    return str(local.date())


@pytest.mark.parametrize(
    ("offset", "zone", "local"),
    [
        (-480, "Asia/Shanghai", "2026-12-25T19:00:00-08:00"),
        (0, "Asia/Shanghai", "2026-12-26T03:00:00+00:00"),
        (None, "Asia/Shanghai", "2026-12-26T11:00:00+08:00"),
        (None, None, "2026-12-26T03:00:00+00:00"),
    ],
)
def test_the_writer_s_offset_comes_before_the_policy_s_zone(offset, zone, local):
    assert said_at(datetime(2026, 12, 26, 3, tzinfo=UTC), offset, zone).isoformat() == local


@pytest.mark.parametrize(
    ("said", "text", "type", "at", "expires"),
    [
        ("I ran a race yesterday", "I ran a race on 2023-06-06", "fact", "2023-06-06", None),
        ("I have an exam tomorrow", "I have an exam on 2023-06-08", "goal", None, "2023-06-09"),
        ("I'm flying to Rome on Thursday", "I'm flying to Rome on 2023-06-08", "goal", None, "2023-06-09"),
        ("I had a scare last week", "I had a scare in the week of 2023-05-29", "fact", "2023-05-29", None),
        ("I broke my leg last summer", "I broke my leg in summer 2022", "fact", "2022-06-01", None),
        ("I've been learning Spanish since March", None, "goal", "2023-03-01", None),
        ("I've been vegan for three years", None, "preference", None, None),
        ("I live in Oslo until next March", "I live in Oslo until 2024-03", "fact", None, "2024-04-01"),
        ("From next month I work at Acme", "From 2023-07 I work at Acme", "goal", None, None),
        ("Today I live in Oslo", "As of 2023-06-07 I live in Oslo", "fact", None, None),
        ("I have a class on Monday every week", None, "fact", None, None),
        ("I visit Rome every year on 3 July", None, "fact", None, None),
        ("I got a car until Sunday and I like tea", "I like tea", "preference", None, None),
        ("I moved to Lima this year", "I moved to Lima in 2023", "fact", None, None),
        ("我每周二周四去健身房", None, "fact", None, None),
        ("我每年10月1日回老家", None, "fact", None, None),
        ("我上周生了一场病", "我2023年5月29日那周生了一场病", "fact", "2023-05-29", None),
        ("我这两年一直住在上海", None, "fact", None, None),
        ("我从去年开始吃素", "我从2022年开始吃素", "preference", "2022-01-01", None),
        ("我明晚8点去看电影", "我2023年6月8日晚上8点去看电影", "goal", None, "2023-06-09"),
    ],
)
def test_a_date_decides_when_a_statement_holds(said, text, type, at, expires):
    (found,) = rules.assertions(said, NOW)

    assert (found.text, found.type) == (text or said, type)
    assert (local_day(found.at), local_day(found.expires_at)) == (at, expires)
    assert rules.assertion_or_note(found.text, NOW).topic == found.topic


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("I finished the book in three weeks", None),
        ("I haven't smoked in 12 days", None),
        ("I want to sell 400 in a day", None),
        ("We meet on the last Friday of the month", None),
        ("It was my last week at Acme", None),
        ("I've run for the last three years", "I've run for the three years up to 2023-06-07"),
        ("I fell a few days ago", "I fell sometime between 2023-06-03 and 2023-06-05"),
        ("Last week was rough", "The week of 2023-05-29 was rough"),
        ("I'll host tomorrow's party", "I'll host the 2023-06-08 party"),
        ("I still play chess today", "I still play chess as of 2023-06-07"),
        ("每次吃药三天后复查", None),
    ],
)
def test_words_that_name_no_one_day_are_not_made_into_one(said, text):
    assert rules.with_absolute_dates(said, NOW) == (text or said)


@pytest.mark.parametrize("said", ["last week", "last weekend", "last quarter", "上周", "上周末", "去年夏天"])
def test_search_reads_a_written_period_as_the_same_days(said):
    (before,) = dates.mentions(said, NOW.date())
    (after,) = dates.mentions(rules.with_absolute_dates(said, NOW), NOW.date())

    assert after.period == before.period
