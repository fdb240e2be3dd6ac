"""Decides from a statement's date when it became true, and when it expires."""

import re
from datetime import UTC, date, datetime

from treemem_core.languages.assertions import ParsedClause, Tense, Trait
from treemem_core.languages.date_context import DatePhrases, DateRole
from treemem_core.languages.periods import Period
from treemem_core.languages.statement_dates import StatementDate, first_period, midnight, statement_date

_WEEK_DAYS = 7
_LENGTH_OF_STAY = re.compile(
    r"\b(?:for|stay\w*) \w+ (?:day|night|week|month|year)s?\b"
    r"|[住待呆陪去][一二两兩三四五六七八九十半]+个?[天周星月年]"
)
_CLOCK_TIME = re.compile(r"\bat [0-9]|[0-9一两三四五六七八九十]点")
# After one of these, a date belongs to another clause than the first.
_NEW_CLAUSE = re.compile(
    r"\b(?:who|which|that|when|because|but|so|and (?:i|we|he|she|my))\b|;", re.IGNORECASE
)
# "I don't start until May" gives a beginning, although "I can't drive until May" gives an end.
_NOT_UNTIL = re.compile(r"\b(?:do|does|wo|will|is|are)(?: not|n['’]?t)\b", re.IGNORECASE)


def place_clause(
    parsed: ParsedClause | None, text: str, tense: Tense | None, said_at: datetime, phrases: DatePhrases
) -> tuple[ParsedClause | None, datetime, datetime | None]:
    """Returns a clause as its date changes it, the time at which it became true, and when it expires.

    A date can turn a clause that no rule matched into a plan or an event. It can also show that a clause held
    for one day only, so that it is dropped.
    """
    today = said_at.toordinal()
    is_goal = parsed is not None and parsed.type == "goal"
    found = statement_date(text, said_at.date(), tense or ("future" if is_goal else None), phrases)
    if not found or (parsed and _NEW_CLAUSE.search(text, 0, found.start)):
        return parsed, said_at, None
    period, role = found.period, found.role
    is_ahead, is_over = period.first > today, period.end <= today
    expiry = None if is_over else _end_of(period, said_at)
    event = unstructured("event", text) if tense == "past" else None
    plan = unstructured("plan", text) if tense == "future" else None

    if parsed and first_period(parsed.value, said_at.date(), future=False):
        return parsed, said_at, expiry if _is_appointment(parsed, period) else None
    if role is DateRole.START and is_ahead:  # as a plan, it replaces nothing before its time
        return unstructured("plan", text) if parsed and not is_goal else parsed or plan, said_at, None
    if role is DateRole.START:
        return parsed or event or plan, _start_of(period, said_at), None
    if role is DateRole.END:
        has_ended = is_over and not (parsed and Trait.NEGATED in parsed.traits)
        return event if has_ended else parsed or plan, said_at, None if _NOT_UNTIL.search(text) else expiry
    if is_goal or (parsed and parsed.type == "constraint" and Trait.TASK_SCOPED in parsed.traits):
        return parsed, said_at, expiry
    lasts = parsed is not None and (
        Trait.CHANGE in parsed.traits or tense == "past" or parsed.attribute == "is"
    )
    if is_ahead or (plan and not is_over and not lasts):
        return plan, said_at, None if phrases.outlasts_its_date(text) else expiry
    if parsed and Trait.SINGLE in parsed.traits and not is_over:
        return parsed, said_at, None  # a home or a job outlasts the week in which it is mentioned
    if not lasts and not (parsed and period.end - period.first > 1):
        parsed = event
    is_brief = parsed is not None and parsed.is_structured and not lasts and _is_brief(period)
    return parsed, _start_of(period, said_at), _end_of(period, said_at) if is_brief else None


def place_statement(
    parsed: ParsedClause | None, text: str, said_at: datetime, phrases: DatePhrases
) -> tuple[datetime, datetime | None]:
    """Returns when a statement that is known to be worth keeping became true, and when it expires.

    It need not have a form that the rules know, and then `parsed` is None. In doubt, it never expires.
    """
    tense, today = phrases.marked_tense(text), said_at.toordinal()
    is_goal = parsed is not None and parsed.type == "goal"
    found = statement_date(text, said_at.date(), tense or ("future" if is_goal else None), phrases)
    if not found or _NEW_CLAUSE.search(text, 0, found.start):
        return said_at, None
    period = found.period
    if period.end <= today:
        has_begun = found.role is DateRole.START or (tense == "past" and found.role is DateRole.OCCASION)
        return _start_of(period, said_at) if has_begun else said_at, None
    if parsed and not is_goal and first_period(parsed.value, said_at.date(), future=False):
        expires = _is_appointment(parsed, period)
    else:
        expires = _expires(parsed, text, tense, found, today, phrases)
    return said_at, _end_of(period, said_at) if expires else None


def is_standing_state(parsed: ParsedClause, today: date) -> bool:
    """Returns whether a clause tells of something, such as a home or a job, that nobody has for one day."""
    is_single = parsed.traits & (Trait.SINGLE | Trait.CHANGE | Trait.TASK_SCOPED) == Trait.SINGLE
    is_one_clause = " and " not in parsed.value
    return is_single and is_one_clause and not first_period(parsed.value, today, future=False)


def unstructured(attribute: str, text: str) -> ParsedClause:
    """Returns an "event", a "plan" or a "note", whose value is its whole text."""
    traits = Trait.NONE if attribute == "event" else Trait.TASK_SCOPED
    return ParsedClause("", attribute, "goal" if attribute == "plan" else "fact", text, "", traits)


def _expires(
    parsed: ParsedClause | None,
    text: str,
    tense: Tense | None,
    found: StatementDate,
    today: int,
    phrases: DatePhrases,
) -> bool:
    """Returns whether a statement stops being true once its date, which is not over yet, has passed."""
    if found.role is DateRole.END:
        return not _NOT_UNTIL.search(text)
    if found.role is DateRole.START:
        return False
    if parsed and Trait.TASK_SCOPED in parsed.traits:
        return parsed.type != "preference"
    if _LENGTH_OF_STAY.search(text):
        return False  # the date is only its first day
    if phrases.outlasts_its_date(text) or (parsed and Trait.SINGLE in parsed.traits):
        return False
    # "Today" or "this year" often dates a piece of news, whose effect lasts.
    is_planned = tense == "future" or (tense is None and _CLOCK_TIME.search(text) is not None)
    return found.period.first > today or (is_planned and _is_brief(found.period))


def _is_appointment(parsed: ParsedClause, period: Period) -> bool:
    """Returns whether a clause whose value is a date expires, as "the meeting is on 3 May 2030" does."""
    return parsed.type == "fact" and Trait.TASK_SCOPED in parsed.traits and not period.yearly


def _is_brief(period: Period) -> bool:
    return period.end - period.first <= _WEEK_DAYS


def _start_of(period: Period, said_at: datetime) -> datetime:
    """Returns the start of a period that is over. Within one that is not, only `said_at` is certain."""
    return midnight(period.first, said_at.tzinfo) if period.end <= said_at.toordinal() else said_at


def _end_of(period: Period, said_at: datetime) -> datetime:
    """Returns the end of a period. UTC may stand for an unknown zone, so there it is a day later."""
    return midnight(period.end + 1 if said_at.tzinfo == UTC else period.end, said_at.tzinfo)
