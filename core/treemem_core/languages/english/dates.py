"""The English ways to name a date.

Each function under `@_rule` turns a match of its patterns into a period. Where two matches overlap, the rule
that comes first in this file wins, so the more specific rules come first.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from string import ascii_lowercase

from treemem_core.languages import periods
from treemem_core.languages.periods import DateRule, Period, Resolver

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAMES = "January February March April June July August September October November December".split()  # noqa: SIM905
_WEEKDAY_STEMS = ["mon", "tues", "wednes", "thurs", "fri", "satur", "sun"]
_MONTH_ENDINGS = ["uary", "march", "april", "may", "june", "july", "august", "ber"]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_SEASONS = {"spring": 0, "summer": 1, "autumn": 2, "fall": 2, "winter": 3}
_OFFSETS = {"last": -1, "past": -1, "this past": -1, "previous": -1, "this": 0, "next": 1, "this coming": 1}
_NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_DAY_OFFSETS = {
    "day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "tomorrow": 1,
    "day after tomorrow": 2,
}

# The parts from which the patterns are built.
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
_OFFSET = r"(?P<offset>this past|this coming|last|past|previous|this|next)"
_UNIT = r"(?P<unit>day|weekend|week|month|quarter|year)"
_COUNT = rf"(?P<count>[0-9]{{1,3}}|(?:a )?(?:couple(?: of)?|few)|several|an?|{'|'.join(_NUMBER_WORDS)})"
# A month or a year that stands alone counts as a date only after such words, as in "in May" or "from May
# to June".
_AFTER_A_PREPOSITION = "|".join(
    rf"(?<=\b{word} )"
    for word in "in of during since before after until from between early late".split()  # noqa: SIM905
)
_AFTER_A_MONTH = "|".join(rf"(?<={name} {word} )" for name in _MONTH_ENDINGS for word in ("to", "and"))
# Rules out "the last week of May".
_NOT_OF = r"(?! (?:of|in|before)\b)"
_NOT_IN_AN_IDENTIFIER = r"(?<![_#/])(?:(?<![a-z]-)|(?<=mid-))"  # as in INV-2024-03

_NEAR_DAY_WORDS = ["yesterday", "night", "tomorrow", "today", "tonight", "morning", "afternoon", "evening"]
_UNITS = ["day", "weekend", "week", "month", "quarter", "year"]
# Stands for any digit among the cues.
_DIGIT_CUE = "0"

# Maps a part of a pattern to its cues: the words of which a text must contain one to match that part.
# Skipping the rules whose cues are absent saves 70% of the time that indexing an English text
# takes.
_CUES: dict[str, set[str]] = {
    _MONTH: {*_MONTHS, "sept", *(name.lower() for name in _MONTH_NAMES)},
    _WEEKDAY: {*_WEEKDAYS, "tues", "thurs", *(f"{day}day" for day in _WEEKDAY_STEMS)},
    _SEASON: {*_SEASONS},
    _OFFSET: {"this", "last", "past", "previous", "next"},
    "(?P<unit>": {*_UNITS, *(f"{name}s" for name in _UNITS)},
    _YEAR: {_DIGIT_CUE},
    "(?P<day>": {_DIGIT_CUE},
    "(?P<month>may)": {"may"},
    " ago": {"ago"},
    "tonight": {*_NEAR_DAY_WORDS},
}
_ANY_CUE = set().union(*_CUES.values())
# A table for `bytes.translate` that turns everything but a to z into a space.
_LETTERS_ONLY = bytes(c if chr(c) in ascii_lowercase else 32 for c in range(256))
_DIGIT = re.compile("[0-9]")
# Each rule, after the parts of its pattern that have cues.
_RULES: list[tuple[set[str], DateRule]] = []
Match = re.Match[str]


def rules_for(text: str) -> list[DateRule]:
    """Returns the rules that could match a text, the more specific first."""
    words = text.encode(errors="replace").lower().translate(_LETTERS_ONLY).decode().split()
    cues = _ANY_CUE.intersection(words)
    if _DIGIT.search(text):
        cues.add(_DIGIT_CUE)
    if not cues:
        return []
    possible_parts = {part for part, part_cues in _CUES.items() if part_cues & cues}
    return [rule for parts, rule in _RULES if parts <= possible_parts]


def _rule(*patterns: str) -> Callable[[Resolver], Resolver]:
    """Returns a decorator that registers a function as the resolver of these patterns.

    A part that has cues must not be optional in a pattern, unless a required part has the same cues.
    """

    def register(resolve: Resolver) -> Resolver:
        for pattern in patterns:
            whole = re.compile(
                rf"\b{_NOT_IN_AN_IDENTIFIER}(?:{pattern})\b(?![-_][a-z])", re.IGNORECASE | re.ASCII
            )
            _RULES.append(({part for part in _CUES if part in pattern}, (whole, resolve)))
        return resolve

    return register


def _month(match: Match) -> int:
    """Returns the number of the month in a match, from 1 to 12."""
    text = match["month"]
    return int(text) if text.isdecimal() else _MONTHS.index(text[:3].lower()) + 1


def _count(match: Match) -> tuple[int, bool]:
    """Returns the count in a match, and whether it is vague, as "a few" is."""
    text = match["count"].lower()
    if text.isdecimal():
        return int(text), False
    if text in _NUMBER_WORDS:
        return _NUMBER_WORDS.index(text) + 1, False
    if text in ("a", "an"):
        return 1, False
    return 2 if "couple" in text else 3, True


@_rule(rf"the (?P<unit>weekend|week) of {_YEAR}-(?P<month>[01][0-9])-(?P<day>[0-3][0-9])")
def _week_of_a_date(match: Match, _: date) -> Period:
    """Resolves "the week of 2024-05-06"."""
    day = date(int(match["year"]), _month(match), int(match["day"]))
    return periods.calendar_unit(day, match["unit"].lower(), 0)


@_rule(rf"{_MONTH}\.? {_DAY} ?[-–] ?(?P<last>[0-3]?[0-9])(?:st|nd|rd|th)?(?:,? {_YEAR})?")
def _days_of_a_month(match: Match, today: date) -> Period:
    """Resolves "May 3-5" and "May 3-5, 2024"."""
    first = periods.calendar_date(
        today, int(match["year"]) if match["year"] else None, _month(match), int(match["day"])
    )
    return replace(first, end=first.end + max(0, int(match["last"]) - int(match["day"])))


@_rule(rf"Q(?P<number>[1-4]),? (?:of )?{_YEAR}", rf"{_YEAR} Q(?P<number>[1-4])")
def _quarter(match: Match, _: date) -> Period:
    """Resolves "Q2 2024"."""
    return periods.months(int(match["year"]), 3 * int(match["number"]) - 2, 3)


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
def _calendar_date(match: Match, today: date) -> Period:
    """Resolves "2024-05-03", "3 May 2024", "May 2024" and "May 3"."""
    year, day = match.groupdict().get("year"), match.groupdict().get("day")
    return periods.calendar_date(today, int(year) if year else None, _month(match), int(day) if day else None)


@_rule(rf"{_MONTH},? (?:of )?{_OFFSET} year", rf"{_OFFSET} year,? in {_MONTH}")
def _month_of_a_year(match: Match, today: date) -> Period:
    """Resolves "May last year"."""
    return periods.calendar_date(today, today.year + _OFFSETS[match["offset"].lower()], _month(match))


@_rule(rf"{_SEASON},? (?:of )?{_YEAR}")
def _season_of_a_year(match: Match, _: date) -> Period:
    """Resolves "summer 2024"."""
    return periods.season(int(match["year"]), _SEASONS[match["season"].lower()])


@_rule(rf"{_OFFSET} (?!(?-i:may)){_MONTH}", rf"{_OFFSET} {_SEASON}")
def _offset_month_or_season(match: Match, today: date) -> Period:
    """Resolves "last May" and "next summer"."""
    name = match.groupdict().get("season")
    candidates = [
        periods.season(year, _SEASONS[name.lower()]) if name else periods.months(year, _month(match))
        for year in range(today.year - 2, today.year + 2)
    ]
    offset, now = _OFFSETS[match["offset"].lower()], today.toordinal()
    if offset < 0:
        return [period for period in candidates if period.end <= now][-1]
    if offset > 0:
        return next(period for period in candidates if period.first > now)
    return min(candidates, key=lambda period: abs((period.first + period.end) / 2 - now))


@_rule(rf"{_OFFSET} {_WEEKDAY}")
def _offset_weekday(match: Match, today: date) -> Period:
    """Resolves "last Friday" and "next Friday". "This Friday" is the one in the current week."""
    days_ahead = _WEEKDAYS.index(match["weekday"][:3].lower()) - today.weekday()
    offset = _OFFSETS[match["offset"].lower()]
    return periods.days(
        today.toordinal() + (offset * (offset * days_ahead % 7 or 7) if offset else days_ahead)
    )


@_rule(rf"{_COUNT} {_UNIT}s? ago", rf"{_COUNT} {_UNIT}s? from now", rf"in {_COUNT} {_UNIT}s?")
def _counted_units(match: Match, today: date) -> Period:
    """Resolves "three weeks ago" and "in a few days"."""
    count, vague = _count(match)
    return periods.units_away(
        today, match["unit"].lower(), -count if match[0].lower().endswith("ago") else count, vague
    )


@_rule(
    rf"(?:last|past) {_COUNT} {_UNIT}s",
    rf"(?:the last|the past|this past) (?P<count>){_UNIT}(?<!weekend){_NOT_OF}",
)
def _last_units(match: Match, today: date) -> Period:
    """Resolves "the last three weeks" and "the past month", which run up to today."""
    return periods.last_units(today, match["unit"].lower(), _count(match)[0] if match["count"] else 1)


@_rule(rf"(?<!the ){_OFFSET} (?P<unit>weekend|week|month|quarter|year)(?! of\b| before\b)")
def _offset_unit(match: Match, today: date) -> Period:
    """Resolves "last week" and "next month", which are whole units of the calendar."""
    return periods.calendar_unit(today, match["unit"].lower(), _OFFSETS[match["offset"].lower()])


@_rule(rf"(?!(?<=the )last)(?:{'|'.join(_DAY_OFFSETS)}|today|tonight|this (?:morning|afternoon|evening))")
def _near_day(match: Match, today: date) -> Period:
    """Resolves "yesterday", "tonight" and "the day after tomorrow"."""
    return periods.calendar_unit(today, "day", _DAY_OFFSETS.get(match[0].lower(), 0))


@_rule(
    rf"(?:{_AFTER_A_PREPOSITION}|(?<=mid-))(?!(?-i:may|mar)\b){_MONTH}",
    r"(?<=\bin )(?P<month>may)",
    rf"(?:{_AFTER_A_MONTH}){_MONTH}",
)
def _bare_month(match: Match, today: date) -> Period:
    """Resolves the month in "in May"."""
    return periods.calendar_date(today, None, _month(match))


@_rule(rf"(?:{_AFTER_A_PREPOSITION}|(?<=[0-9]{{4}} to )|(?<=[0-9]{{4}} and )){_YEAR}(?![-.,][0-9])")
def _bare_year(match: Match, _: date) -> Period:
    """Resolves the year in "since 2019"."""
    return periods.months(int(match["year"]), 1, 12)
