"""English ways to name a time."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import lru_cache
from string import ascii_lowercase

from treemem_core.languages.periods import Period, Rule, away, days, months, named, past, season, unit

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAMES = "January February March April June July August September October November December".split()  # noqa: SIM905
_WEEKDAY_STEMS = ["mon", "tues", "wednes", "thurs", "fri", "satur", "sun"]
_MONTH_ENDINGS = ["uary", "march", "april", "may", "june", "july", "august", "ber"]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_SEASONS = {"spring": 0, "summer": 1, "autumn": 2, "fall": 2, "winter": 3}
_STEPS = {"last": -1, "past": -1, "this past": -1, "previous": -1, "this": 0, "next": 1, "this coming": 1}
_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_DAYS = {
    "day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "tomorrow": 1,
    "day after tomorrow": 2,
}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = (
    r"(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day|tues?|thu(?:rs)?|fri|(?-i:Mon|Wed|Sat|Sun))"
)
_DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)[0-9]{2})"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
_STEP = r"(?P<step>this past|this coming|last|past|previous|this|next)"
_UNIT = r"(?P<unit>day|weekend|week|month|quarter|year)"
_COUNT = rf"(?P<count>[0-9]{{1,3}}|(?:a )?(?:couple(?: of)?|few)|several|an?|{'|'.join(_NUMBERS)})"
_AFTER_A_PREPOSITION = "|".join(
    rf"(?<=\b{word} )"
    for word in "in of during since before after until from between early late".split()  # noqa: SIM905
)
_AFTER_A_MONTH = "|".join(rf"(?<={name} {word} )" for name in _MONTH_ENDINGS for word in ("to", "and"))
_NOT_OF = r"(?! (?:of|in|before)\b)"
_NOT_IN_A_NAME = r"(?<![_#/])(?:(?<![a-z]-)|(?<=mid-))"  # as in INV-2024-03

_NEAR = ["yesterday", "night", "tomorrow", "today", "tonight", "morning", "afternoon", "evening"]
_UNITS = ["day", "weekend", "week", "month", "quarter", "year"]
_DIGIT = "0"

# A part of a pattern -> the words of which a text must have one to match it. Most rules need not be tried.
_CUES: dict[str, set[str]] = {
    _MONTH: {*_MONTHS, "sept", *(name.lower() for name in _MONTH_NAMES)},
    _WEEKDAY: {*_WEEKDAYS, "tues", "thurs", *(f"{day}day" for day in _WEEKDAY_STEMS)},
    _SEASON: {*_SEASONS},
    _STEP: {"this", "last", "past", "previous", "next"},
    "(?P<unit>": {*_UNITS, *(f"{name}s" for name in _UNITS)},
    _YEAR: {_DIGIT},
    "(?P<day>": {_DIGIT},
    "(?P<month>may)": {"may"},
    " ago": {"ago"},
    "tonight": {*_NEAR},
}
_ANY_CUE = set().union(*_CUES.values())
_ONLY_WORDS = bytes(c if chr(c) in ascii_lowercase else 32 for c in range(256))
_A_DIGIT = re.compile("[0-9]")
_RULES: list[tuple[set[str], Rule]] = []
Match = re.Match[str]
_Resolve = Callable[[Match, date], Period]


def rules_for(text: str) -> list[Rule]:
    """Those that could match, the more specific first."""
    words = _ANY_CUE.intersection(
        text.encode(errors="replace").lower().translate(_ONLY_WORDS).decode().split()
    )
    return _rules_cued_by(frozenset([*words, _DIGIT] if _A_DIGIT.search(text) else words))


@lru_cache(maxsize=4096)
def _rules_cued_by(words: frozenset[str]) -> list[Rule]:
    present = {part for part, cues in _CUES.items() if cues & words}
    return [rule for parts, rule in _RULES if parts <= present]


def _rule(*patterns: str) -> Callable[[_Resolve], _Resolve]:
    """A part that has cues must not be optional in a pattern, unless another with the same cues is not."""

    def add(resolve: _Resolve) -> _Resolve:
        for pattern in patterns:
            whole = re.compile(rf"\b{_NOT_IN_A_NAME}(?:{pattern})\b(?![-_][a-z])", re.IGNORECASE | re.ASCII)
            _RULES.append(({part for part in _CUES if part in pattern}, (whole, resolve)))
        return resolve

    return add


def _month(match: Match) -> int:
    text = match["month"]
    return int(text) if text.isdecimal() else _MONTHS.index(text[:3].lower()) + 1


def _count(match: Match) -> tuple[int, bool]:
    """The number, and whether it is vague."""
    text = match["count"].lower()
    if text.isdecimal() or text in _NUMBERS:
        return int(text) if text.isdecimal() else _NUMBERS.index(text) + 1, False
    return (1, False) if text in ("a", "an") else (2 if "couple" in text else 3, True)


@_rule(rf"{_MONTH}\.? {_DAY} ?[-–] ?(?P<last>[0-3]?[0-9])(?:st|nd|rd|th)?(?:,? {_YEAR})?")
def _days_of_a_month(match: Match, today: date) -> Period:
    first = named(today, int(match["year"]) if match["year"] else None, _month(match), int(match["day"]))
    return replace(first, end=first.end + max(0, int(match["last"]) - int(match["day"])))


@_rule(rf"Q(?P<number>[1-4]),? (?:of )?{_YEAR}", rf"{_YEAR} Q(?P<number>[1-4])")
def _quarter(match: Match, _: date) -> Period:
    return months(int(match["year"]), 3 * int(match["number"]) - 2, 3)


@_rule(
    rf"{_YEAR}[-/.](?P<month>[01]?[0-9])[-/.](?P<day>[0-3]?[0-9])(?:T[0-9]{{2}})?",
    # Only where the day cannot be taken for a month.
    rf"(?P<month>[01]?[0-9])/(?P<day>1[3-9]|[23][0-9])/{_YEAR}",
    rf"(?P<day>1[3-9]|[23][0-9])[/.](?P<month>[01]?[0-9])[/.]{_YEAR}",
    rf"{_DAY} (?:of )?{_MONTH}\.?,? ?{_YEAR}",
    rf"{_MONTH}\.? {_DAY}(?:, ?| ){_YEAR}",
    rf"{_MONTH}\.?,? (?:of )?{_YEAR}",
    rf"{_YEAR}-(?P<month>0[1-9]|1[0-2])(?!-)",
    rf"{_DAY} (?:of )?(?!(?-i:may)){_MONTH}",
    rf"{_MONTH}\.? {_DAY}",
)
def _calendar(match: Match, today: date) -> Period:
    year, day = (int(text) if (text := match.groupdict().get(name)) else None for name in ("year", "day"))
    return named(today, year, _month(match), day)


@_rule(rf"{_MONTH},? (?:of )?{_STEP} year", rf"{_STEP} year,? in {_MONTH}")
def _month_of_a_year(match: Match, today: date) -> Period:
    return named(today, today.year + _STEPS[match["step"].lower()], _month(match))


@_rule(rf"{_SEASON},? (?:of )?{_YEAR}")
def _season_of_a_year(match: Match, _: date) -> Period:
    return season(int(match["year"]), _SEASONS[match["season"].lower()])


@_rule(rf"{_STEP} (?!(?-i:may)){_MONTH}", rf"{_STEP} {_SEASON}")
def _last_or_next(match: Match, today: date) -> Period:
    name = match.groupdict().get("season")
    each = [
        season(year, _SEASONS[name.lower()]) if name else months(year, _month(match))
        for year in range(today.year - 2, today.year + 2)
    ]
    step, now = _STEPS[match["step"].lower()], today.toordinal()
    if step:
        return [p for p in each if p.end <= now][-1] if step < 0 else next(p for p in each if p.first > now)
    return min(each, key=lambda period: abs((period.first + period.end) / 2 - now))


@_rule(rf"{_STEP} {_WEEKDAY}")
def _weekday(match: Match, today: date) -> Period:
    ahead = _WEEKDAYS.index(match["weekday"][:3].lower()) - today.weekday()
    step = _STEPS[match["step"].lower()]
    return days(today.toordinal() + (step * (step * ahead % 7 or 7) if step else ahead))


@_rule(rf"{_COUNT} {_UNIT}s? ago", rf"{_COUNT} {_UNIT}s? from now", rf"in {_COUNT} {_UNIT}s?")
def _counted(match: Match, today: date) -> Period:
    count, vague = _count(match)
    return away(today, match["unit"].lower(), -count if match[0].lower().endswith("ago") else count, vague)


@_rule(
    rf"(?:last|past) {_COUNT} {_UNIT}s",
    rf"(?:the last|the past|this past) (?P<count>){_UNIT}(?<!weekend){_NOT_OF}",
)
def _lately(match: Match, today: date) -> Period:
    return past(today, match["unit"].lower(), _count(match)[0] if match["count"] else 1)


@_rule(rf"(?<!the ){_STEP} (?P<unit>weekend|week|month|quarter|year)(?! of\b| before\b)")
def _stepped(match: Match, today: date) -> Period:
    return unit(today, match["unit"].lower(), _STEPS[match["step"].lower()])


@_rule(rf"(?!(?<=the )last)(?:{'|'.join(_DAYS)}|today|tonight|this (?:morning|afternoon|evening))")
def _near_day(match: Match, today: date) -> Period:
    return unit(today, "day", _DAYS.get(match[0].lower(), 0))


@_rule(
    rf"(?:{_AFTER_A_PREPOSITION}|(?<=mid-))(?!(?-i:may|mar)\b){_MONTH}",
    r"(?<=\bin )(?P<month>may)",
    rf"(?:{_AFTER_A_MONTH}){_MONTH}",
)
def _bare_month(match: Match, today: date) -> Period:
    return named(today, None, _month(match))


@_rule(rf"(?:{_AFTER_A_PREPOSITION}|(?<=[0-9]{{4}} to )|(?<=[0-9]{{4}} and )){_YEAR}(?![-.,][0-9])")
def _bare_year(match: Match, _: date) -> Period:
    return months(int(match["year"]), 1, 12)
