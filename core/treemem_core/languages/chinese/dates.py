"""The Chinese ways to name a date.

`RULES` pairs each pattern with the function that turns its match into a period. Where two matches overlap,
the earlier rule wins, so the more specific rules come first.
"""

import re
from bisect import bisect_left
from datetime import date
from functools import cached_property
from itertools import accumulate

from treemem_core.languages import periods
from treemem_core.languages.periods import DateRule, Period
from treemem_core.languages.terms import segment_chinese

_DIGITS = {character: value for value, character in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_YEAR_OFFSETS = {"大前年": -3, "前年": -2, "去年": -1, "今年": 0, "明年": 1, "后年": 2}
_DAY_OFFSETS = {"大前": -3, "前": -2, "昨": -1, "今": 0, "明": 1, "后": 2, "大后": 3}
_OFFSETS = {"上上": -2, "上": -1, "这": 0, "本": 0, "下": 1, "下下": 2}
_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}

# The parts from which the patterns are built.
_NUMBER = r"(?:[0-9]{1,3}|[一二三四五六七八九]?十[一二三四五六七八九]?|[一二两三四五六七八九])"
_NOT_AFTER_A_DIGIT = r"(?<![0-9一二三四五六七八九十百千万])"
_FOUR_DIGITS = r"(?:(?:19|20)[0-9]{2}|[一二][九〇零][〇零一二三四五六七八九]{2})"
_YEAR = rf"(?P<year>{_NOT_AFTER_A_DIGIT}{_FOUR_DIGITS} ?年|{'|'.join(_YEAR_OFFSETS)})"
_MONTH = rf"{_NOT_AFTER_A_DIGIT}(?P<month>{_NUMBER}) ?月份?"
_DAY = rf"(?: ?(?P<day>{_NUMBER}) ?[日号])"
_OFFSET = r"(?P<offset>上上|下下|上|下|这|本)一?个?"
_COUNT = rf"{_NOT_AFTER_A_DIGIT}(?P<count>{_NUMBER}|几) ?个?(?P<unit>{'|'.join(_UNITS)})"

# A text that contains none of these characters names no date.
CUE = re.compile("[年月天晚早周期拜日季]")
# A table for `str.translate` that turns full-width digits into ASCII ones.
NARROW_DIGITS = str.maketrans("０１２３４５６７８９", "0123456789")
# What may follow a date within one word, as in 昨天晚上 and 去年底.
_TIME_SUFFIX = re.compile("[早晚上中下午夜里底初末份间到至]*")
Match = re.Match[str]


class WordBoundaries:
    """Tells whether a match is made of whole words. The 前年 in 税前年薪 is not, and so is no date."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _boundaries(self) -> list[int]:
        """Returns the positions between words. The text is segment_chinese only once a rule has matched."""
        return [0, *accumulate(map(len, segment_chinese(self._text)))]

    def allow(self, start: int, stop: int) -> bool:
        """Returns whether the span begins with a digit, or else begins and ends with a word."""
        if self._text[start].isdecimal():
            return True
        word_start, word_end = (self._boundaries[bisect_left(self._boundaries, at)] for at in (start, stop))
        return word_start == start and bool(_TIME_SUFFIX.fullmatch(self._text, stop, word_end))


def parse_number(text: str) -> int:
    """Returns the value of digits, of a numeral under 100 (二十三), or of a row of numerals (二〇二四)."""
    if text.isdecimal():
        return int(text)
    tens, ten, ones = text.partition("十")
    if ten:
        return 10 * _DIGITS.get(tens, 1) + _DIGITS.get(ones, 0)
    return int("".join(str(_DIGITS[character]) for character in text))


def _year(text: str, today: date) -> int:
    """Returns the number of a year such as 2024年 or 去年."""
    return today.year + _YEAR_OFFSETS[text] if text in _YEAR_OFFSETS else parse_number(text.rstrip(" 年"))


def _calendar_date(match: Match, today: date) -> Period:
    """Resolves 2024年5月3日, 去年5月 and 5月3号."""
    year, day = match["year"], match["day"]
    month = parse_number(match["month"])
    return periods.calendar_date(
        today, _year(year, today) if year else None, month, parse_number(day) if day else None
    )


def _week_of_a_date(match: Match, today: date) -> Period:
    """Resolves 2024年5月6日那周 and 2024年5月11日那个周末."""
    day = date.fromordinal(_calendar_date(match, today).first)
    return periods.calendar_unit(day, "weekend" if match["weekend"] else "week", 0)


def _part_of_a_year(match: Match, today: date) -> Period:
    """Resolves 去年, 去年夏天 and 2024年上半年."""
    year = _year(match["year"], today)
    if match["half"]:
        return periods.months(year, 1 if match["half"] == "上" else 7, 6)
    return (
        periods.season(year, "春夏秋冬".index(match["season"]))
        if match["season"]
        else periods.months(year, 1, 12)
    )


def _quarter(match: Match, today: date) -> Period:
    """Resolves 2024年第二季度."""
    return periods.months(_year(match["year"], today), 3 * parse_number(match["quarter"]) - 2, 3)


def _offset_month(match: Match, today: date) -> Period:
    """Resolves 上个月 and 下个月3号."""
    month = periods.calendar_unit(today, "month", _OFFSETS[match["offset"]])
    return periods.days(month.first + parse_number(match["day"]) - 1) if match["day"] else month


def _offset_week(match: Match, today: date) -> Period:
    """Resolves 上周, 下周五 and 这周末."""
    day = match["day"]
    week = periods.calendar_unit(today, "weekend" if day == "末" else "week", _OFFSETS[match["offset"]])
    return periods.days(week.first + _DIGITS.get(day, 7) - 1) if day and day != "末" else week


def _count(match: Match) -> int:
    """Returns the count in a match. 几, a few, counts as three."""
    return 3 if match["count"] == "几" else parse_number(match["count"])


def _counted_units(match: Match, today: date) -> Period:
    """Resolves 三天前 and 几个月后."""
    count = _count(match) * (-1 if match["side"] == "前" else 1)
    return periods.units_away(today, _UNITS[match["unit"]], count, match["count"] == "几")


def _last_units(match: Match, today: date) -> Period:
    """Resolves 最近三天 and 过去两周, which run up to today."""
    return periods.last_units(today, _UNITS[match["unit"]], _count(match))


def _near_day(match: Match, today: date) -> Period:
    """Resolves 昨天, 今晚 and 大后天."""
    return periods.calendar_unit(today, "day", _DAY_OFFSETS[match["day"]])


RULES: list[DateRule] = [
    (re.compile(pattern), resolve)
    for pattern, resolve in [
        (rf"{_OFFSET}月{_DAY}?", _offset_month),
        (
            rf"{_OFFSET}季度",
            lambda match, today: periods.calendar_unit(today, "quarter", _OFFSETS[match["offset"]]),
        ),
        (rf"{_YEAR}第?(?P<quarter>[一二三四1-4])季度", _quarter),
        ("半年[以之]?前", lambda _, today: periods.units_away(today, "month", -6, vague=True)),
        (rf"{_YEAR}{_MONTH}{_DAY}那(?:(?P<weekend>个周末)|周)", _week_of_a_date),
        (rf"(?:{_YEAR}的? ?)?{_MONTH}{_DAY}?", _calendar_date),
        (rf"{_YEAR}(?:的?(?P<season>[春夏秋冬])[天季]|(?P<half>[上下])半年)?", _part_of_a_year),
        (rf"{_OFFSET}(?:周|星期|礼拜)(?P<day>[一二三四五六日天末](?![起直定些个次]))?", _offset_week),
        (rf"{_COUNT}[以之]?(?P<side>[前后])", _counted_units),
        (rf"(?:最近|过去的?|近|前(?=[几两]天)|这){_COUNT}", _last_units),
        (r"(?P<day>大前|大后|前|后|昨|今|明)(?:天|(?<=[昨今明])[晚早日])", _near_day),
    ]
]
