"""Chinese ways to name a time."""

import re
from bisect import bisect_left
from collections.abc import Callable
from datetime import date
from functools import cache
from itertools import accumulate

from treemem_core.languages.periods import Period, Rule, away, days, months, named, past, season, unit
from treemem_core.languages.terms import segmented

_DIGITS = {character: value for value, character in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_YEARS = {"大前年": -3, "前年": -2, "去年": -1, "今年": 0, "明年": 1, "后年": 2}
_DAYS = {"大前": -3, "前": -2, "昨": -1, "今": 0, "明": 1, "后": 2, "大后": 3}
_STEPS = {"上上": -2, "上": -1, "这": 0, "本": 0, "下": 1, "下下": 2}
_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}

_NUMBER = r"(?:[0-9]{1,3}|[一二三四五六七八九]?十[一二三四五六七八九]?|[一二两三四五六七八九])"
_FIRST = r"(?<![0-9一二三四五六七八九十百千万])"
_FOUR_DIGITS = r"(?:(?:19|20)[0-9]{2}|[一二][九〇零][〇零一二三四五六七八九]{2})"
_YEAR = rf"(?P<year>{_FIRST}{_FOUR_DIGITS} ?年|{'|'.join(_YEARS)})"
_MONTH = rf"{_FIRST}(?P<month>{_NUMBER}) ?月份?"
_DAY = rf"(?: ?(?P<day>{_NUMBER}) ?[日号])"
_STEP = r"(?P<step>上上|下下|上|下|这|本)一?个?"
_COUNT = rf"{_FIRST}(?P<count>{_NUMBER}|几) ?个?(?P<unit>{'|'.join(_UNITS)})"

CUE = re.compile("[年月天晚早周期拜日季]")
WIDE_DIGITS = str.maketrans("０１２３４５６７８９", "0123456789")
# What may follow a time within one word, as in 昨天晚上 and 去年底.
_PART_OF_IT = re.compile("[早晚上中下午夜里底初末份间到至]*")
Match = re.Match[str]


def whole_words(text: str) -> Callable[[int, int], bool]:
    """Tells whether a span is made of whole words, as the 前年 in 税前年薪 is not."""

    @cache
    def breaks() -> list[int]:
        return [0, *accumulate(map(len, segmented(text)))]

    def allowed(start: int, stop: int) -> bool:
        if text[start].isdecimal():
            return True
        word_end = breaks()[bisect_left(breaks(), stop)]
        return breaks()[bisect_left(breaks(), start)] == start and bool(
            _PART_OF_IT.fullmatch(text, stop, word_end)
        )

    return allowed


def number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    tens, ten, ones = text.partition("十")
    if ten:
        return 10 * _DIGITS.get(tens, 1) + _DIGITS.get(ones, 0)
    return int("".join(str(_DIGITS[character]) for character in text))


def _year(text: str, today: date) -> int:
    return today.year + _YEARS[text] if text in _YEARS else number(text.rstrip(" 年"))


def _calendar(match: Match, today: date) -> Period:
    year, day = match["year"], match["day"]
    month = number(match["month"])
    return named(today, _year(year, today) if year else None, month, number(day) if day else None)


def _of_a_year(match: Match, today: date) -> Period:
    year = _year(match["year"], today)
    if match["half"]:
        return months(year, 1 if match["half"] == "上" else 7, 6)
    return season(year, "春夏秋冬".index(match["season"])) if match["season"] else months(year, 1, 12)


def _quarter(match: Match, today: date) -> Period:
    return months(_year(match["year"], today), 3 * number(match["quarter"]) - 2, 3)


def _month(match: Match, today: date) -> Period:
    month = unit(today, "month", _STEPS[match["step"]])
    return days(month.first + number(match["day"]) - 1) if match["day"] else month


def _week(match: Match, today: date) -> Period:
    day = match["day"]
    week = unit(today, "weekend" if day == "末" else "week", _STEPS[match["step"]])
    return days(week.first + _DIGITS.get(day, 7) - 1) if day and day != "末" else week


def _count(match: Match) -> int:
    return 3 if match["count"] == "几" else number(match["count"])


def _counted(match: Match, today: date) -> Period:
    count = _count(match) * (-1 if match["side"] == "前" else 1)
    return away(today, _UNITS[match["unit"]], count, match["count"] == "几")


def _lately(match: Match, today: date) -> Period:
    return past(today, _UNITS[match["unit"]], _count(match))


def _near_day(match: Match, today: date) -> Period:
    return unit(today, "day", _DAYS[match["day"]])


RULES: list[Rule] = [
    (re.compile(pattern), resolve)
    for pattern, resolve in [
        (rf"{_STEP}月{_DAY}?", _month),
        (rf"{_STEP}季度", lambda match, today: unit(today, "quarter", _STEPS[match["step"]])),
        (rf"{_YEAR}第?(?P<quarter>[一二三四1-4])季度", _quarter),
        ("半年[以之]?前", lambda _, today: away(today, "month", -6, vague=True)),
        (rf"(?:{_YEAR}的? ?)?{_MONTH}{_DAY}?", _calendar),
        (rf"{_YEAR}(?:的?(?P<season>[春夏秋冬])[天季]|(?P<half>[上下])半年)?", _of_a_year),
        (rf"{_STEP}(?:周|星期|礼拜)(?P<day>[一二三四五六日天末](?![起直定些个次]))?", _week),
        (rf"{_COUNT}[以之]?(?P<side>[前后])", _counted),
        (rf"(?:最近|过去的?|近|前(?=[几两]天)|这){_COUNT}", _lately),
        (r"(?P<day>大前|大后|前|后|昨|今|明)(?:天|(?<=[昨今明])[晚早日])", _near_day),
    ]
]
