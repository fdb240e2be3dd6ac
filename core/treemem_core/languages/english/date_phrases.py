"""Reads what the words around an English date make of it, and writes a date so that they keep their meaning.

This module implements the `DatePhrases` protocol.
"""

import re

from treemem_core.languages.assertions import Tense, caseless
from treemem_core.languages.date_context import DateInContext, DateRole, describe
from treemem_core.languages.lexicon import IRREGULAR_FORMS

_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
# The names match in ASCII only, since "ſunday" would otherwise match and then not be found in the list.
_WEEKDAY = caseless(r"\b(?a:mon|tues|wednes|thurs|fri|satur|sun)day(?P<plural>s)?\b")
_BEFORE_A_WEEKDAY = caseless(r"\b(?:(?P<on>on)|by|for|since|until|till) $")
_RECURS = caseless(
    r"\b(?:every|each|always|usually|normally|never|often|daily|weekly|monthly|yearly|annual(?:ly)?"
    r"|(?:once|twice|times|days|nights) (?:a|per) \w+)\b"
)
_PAST_FORMS = "|".join(sorted(IRREGULAR_FORMS.keys() - {"goes", "children", "feet", "men", "teeth", "women"}))
_PAST = caseless(rf"\b(?:was|were|had|did|left|quit|split|been|ago|\w+[^e\W]ed|{_PAST_FORMS})\b")
_FUTURE = caseless(
    r"\b(?:will|won['’]?t|going to|gonna|about to|due)\b|['’]ll\b"
    r"|(?:\b(?:am|is|are|im)|['’](?:m|re|s)) (?:off to|\w+ing)\b"
)
# Before "in three weeks", these make it a length of time: "I haven't smoked in…", "I can do it in…".
_TAKES_TIME = caseless(
    r"\b(?:can|could|not|never|first|\w{3,}est|most|times|twice|once|weeks|days|want to)\b|n['’]t\b"
)
_FOR_AN_OCCASION = caseless(r"\bfor (?:\w+day['’]s|the (?:[\w'’]+ ){1,3}on \w+day\b)")
_BARE_TODAY = caseless(r"(?<!\bof )(?<!from )(?<!since )(?<!until )(?<!for )\btoday\b(?!['’])")
_DETERMINER = caseless(r"\b(?:the|every|each|my|our|your|his|her|their) $")
_ORDINAL_USE = caseless(r"(?:last|next|previous) (?!\w+ (?:day|week|month|quarter|year|weekend)s)")
# "The last three weeks" and "the past month", which run up to the day on which they are said.
_UP_TO_TODAY = caseless(
    r"(?P<article>the |this )(?:last|past) (?P<unit>day|week|month|quarter|year)|(?:last|past) (?P<units>.+s)"
)
_STARTS = caseless(r"\b(?:since|from|after|(?:starting|beginning|effective)(?: on| in)?) (?:early |late )?$")
_ENDS = caseless(r"\b(?:until|till|til|through) (?:the end of |early |late |mid-)?$")
_AS_OF = caseless(r"\b(?:as of|up to) $")
_NOWADAYS = caseless(r"\b(?:still|even|used to)\b")
# The beginning or the end of a state, or a day that comes round each year.
_OUTLASTS = caseless(
    r"\b(?:start|begin|beginn|becom|turn|mov|relocat|join|switch|retir|quit|quitt|stop|stopp)(?:e|s|es|ing)?\b"
    r"|\b(?:birthday|bday|anniversary|born)\b(?! (?:party|dinner))"
)
_NEEDS_NO_PREPOSITION = caseless(
    r"\b(?:on|in|since|by|until|till|til|from|for|before|after|of|to|is|are|was|be|than|early|late|not|all"
    r"|over|through|throughout|during|about|around|starting|between|spent|spend|spending) $"
)
_IS_THE_SUBJECT = caseless(r" (?:is|was|will be|has been)\b")
_PART_OF_DAY = caseless(r"night|morning|afternoon|evening")
_SEASON = caseless(r"spring|summer|autumn|fall|winter")


def role_of(found: DateInContext) -> DateRole:
    """Returns what a date says about its statement."""
    before, words, after, period = found
    if words.lower().startswith("in ") and not _FUTURE.search(before):
        if _PAST.search(before) or _TAKES_TIME.search(before) or _RECURS.search(before):
            return DateRole.NOT_A_DATE
    elif _ORDINAL_USE.match(words) and (_DETERMINER.search(before) or after.startswith(" of ")):
        return DateRole.NOT_A_DATE
    if _UP_TO_TODAY.fullmatch(words):
        return DateRole.AS_OF if not after.startswith(" of ") else DateRole.NOT_A_DATE
    if _AS_OF.search(before):
        return DateRole.AS_OF
    if _STARTS.search(before) and not after.startswith((" to ", " until ")):
        return DateRole.START
    if _ENDS.search(before):
        return DateRole.END
    if period.yearly and _RECURS.search(f"{before} {after}"):
        return DateRole.NOT_A_DATE
    return DateRole.OCCASION


def write_date(found: DateInContext) -> str:
    """Returns the absolute date to put in place of a relative one, with a preposition if it needs one."""
    before, words, after, period = found
    kind, first, last = describe(period)
    if window := _UP_TO_TODAY.fullmatch(words):
        article = "" if _DETERMINER.search(before) else "the "
        return f"{article}{window['unit'] or window['units']} up to {last}"
    preposition, text = {
        "day": ("on", f"{first}"),
        "weekend": ("on", f"the weekend of {first}"),
        "week": ("in", f"the week of {first}"),
        "month": ("in", f"{first:%Y-%m}"),
        "year": ("in", f"{first.year}"),
        "months": ("sometime between", f"{first:%Y-%m} and {last:%Y-%m}"),
        "days": ("sometime between", f"{first} and {last}"),
    }[kind]
    if season := _SEASON.search(words):
        preposition, text = "in", f"{season[0].lower()} {first.year}"
    elif words.lower().endswith("quarter"):
        preposition, text = "in", f"Q{(first.month + 2) // 3} {first.year}"
    elif words.lower() == "today" and _NOWADAYS.search(before):
        preposition = "as of"
    elif (part := _PART_OF_DAY.search(words)) and re.match(r" at \d", after):
        text = f"the {part[0].lower()} of {text}"
    if _NEEDS_NO_PREPOSITION.search(before) or (not before.strip() and _IS_THE_SUBJECT.match(after)):
        text = f"{preposition} {text}" if preposition == "sometime between" else text
    else:
        text = f"{preposition} {text}"
    return text if before.strip() or words[0].islower() else text[0].upper() + text[1:]


def lone_weekday(text: str) -> tuple[int, int, int] | None:
    """Returns the start, the stop and the number (0 for Monday) of a weekday that names one day.

    That is "on Monday" or "by Monday", in a text that has no other weekday and tells of no habit.
    """
    found = list(_WEEKDAY.finditer(text))
    if len(found) != 1 or found[0]["plural"] or _RECURS.search(text):
        return None
    start, stop = found[0].span()
    preposition = _BEFORE_A_WEEKDAY.search(text, max(0, start - len("until ")), start)
    if not preposition or re.match(r" \w+(?:ing|noon|ight)s\b", text[stop : stop + 12]):  # "Monday nights"
        return None
    return preposition.start() if preposition["on"] else start, stop, _WEEKDAYS.index(found[0][0][:3].lower())


def marked_tense(text: str) -> Tense | None:
    """Returns the tense that a text's verbs show, whoever it is about, or None for neither or both."""
    is_future, is_past = _FUTURE.search(text), _PAST.search(text)
    if is_future or is_past:
        return None if is_future and is_past else "future" if is_future else "past"
    return "future" if _FOR_AN_OCCASION.search(text) else None


def with_today_as_nowadays(text: str) -> str:
    """Returns the text with "today" reworded to say "as things stand today"."""
    return _BARE_TODAY.sub(lambda today: "As of today" if today[0].istitle() else "as of today", text)


def outlasts_its_date(text: str) -> bool:
    """Returns whether a dated statement stays true afterwards, as a move or a birthday does."""
    return bool(_OUTLASTS.search(text))
