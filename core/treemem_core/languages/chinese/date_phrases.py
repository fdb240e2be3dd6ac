"""Reads what the words around a Chinese date make of it, and writes a date so that they keep their meaning.

This module implements the `DatePhrases` protocol.
"""

import re
from datetime import date

from treemem_core.languages.assertions import Tense
from treemem_core.languages.date_context import DateInContext, DateRole, describe

# A weekday, or a list of them such as 周一三五. 一周三次 counts times, and 上周三 is a date already.
_WEEKDAY = re.compile(r"(?<![上下这本个一两])(?:周|星期|礼拜)(?P<days>[一二三四五六日天]+)(?![次回趟遍])")
_RECURS = re.compile("每|逢|天天|年年|经常|常常|总是|通常|一般|平时|固定|照例|习惯|隔周|[单双]周")
_FUTURE = re.compile("(?<![不只主需重])要|将|打算|计划|准备")
_PAST = re.compile("(?<![为除])了|[去来做学住吃看得]过|刚|已经")
# 这两年 and 这几天 mean "these days", and name no period.
_THESE_DAYS = re.compile("[这近][两几]个?[天周月年]")
_UP_TO_TODAY = re.compile("(?:最近|过去的?|近|这(?!一个?[周星礼月季]))[0-9一二两三四五六七八九十几].+")
_STARTS_AFTER = re.compile("[底初]?(?:起(?![床飞])|开始|以来|[以之]后)")
_STARTS_BEFORE = re.compile("(?:自从?|从)$")
# 到 means "until" after these, and "to" after a verb of moving, as in 改到.
_ENDS_BEFORE = re.compile("(?:直|[住休待呆用假租签续干忙])到$|截止到$")
_NOWADAYS_BEFORE = re.compile("[到至]$")
# The beginning or the end of a state, or a day that comes round each year.
_OUTLASTS = re.compile(
    "开始|搬|[入离辞]职|[转调][到去行]|[去到上]一家|跳槽|退休|戒|生日(?![会宴聚派])|纪念日|出生|岁"
)
_SEASON = re.compile("[春夏秋冬][天季]|[上下]半年")
_PARTS_OF_DAY = {"晚": "晚上", "早": "早上"}


def role_of(found: DateInContext) -> DateRole:
    """Returns what a date says about its statement."""
    before, words, after, period = found
    if _THESE_DAYS.fullmatch(words) or before.endswith(("每", "每个", "每隔")):
        return DateRole.NOT_A_DATE
    if words.endswith(("前", "后")) and (_RECURS.search(before) or before.endswith(("提", "后"))):
        return DateRole.NOT_A_DATE  # counted from some other day, as in 每次吃药三天后
    if words.endswith("后") and _PAST.search(after) and not _FUTURE.search(after) and "就" not in after:
        return DateRole.NOT_A_DATE  # "three days later", in a story about the past
    if _UP_TO_TODAY.fullmatch(words) or before.endswith("截至"):
        return DateRole.AS_OF
    if words == "今天" and _NOWADAYS_BEFORE.search(before) and after.startswith(tuple("还仍依都为")):
        return DateRole.AS_OF
    if _STARTS_AFTER.match(after) or (_STARTS_BEFORE.search(before) and not after.startswith(("到", "至"))):
        return DateRole.START
    if _ENDS_BEFORE.search(before) or after.startswith("为止"):
        return DateRole.END
    if period.yearly and (_RECURS.search(before) or before.endswith(("农历", "阴历"))):
        return DateRole.NOT_A_DATE
    return DateRole.OCCASION


def write_date(found: DateInContext) -> str:
    """Returns the absolute date to put in place of a relative one."""
    words = found.words
    kind, first, last = describe(found.period)
    if _UP_TO_TODAY.fullmatch(words):
        return f"截至{_day(last)}的{words.lstrip('最近过去的这')}"
    if season := _SEASON.search(words):
        return f"{first.year}年{season[0]}"
    if words.endswith("季度"):
        return f"{first.year}年第{(first.month + 2) // 3}季度"
    between = "" if found.after.startswith(("之间", "起", "开始", "以", "之")) else "之间"
    return {
        "day": _day(first) + ("" if found.after.startswith("上") else _PARTS_OF_DAY.get(words[-1], "")),
        "weekend": f"{_day(first)}那个周末",
        "week": f"{_day(first)}那周",
        "month": f"{first.year}年{first.month}月",
        "year": f"{first.year}年",
        "months": f"{first.year}年{first.month}月至{last.year}年{last.month}月{between}",
        "days": f"{_day(first)}至{_day(last)}{between}",
    }[kind]


def lone_weekday(text: str) -> tuple[int, int, int] | None:
    """Returns the start, the stop and the number (0 for Monday) of a weekday that names one day.

    That is 周一 or 星期一, in a text that has no other weekday and tells of no habit.
    """
    found = list(_WEEKDAY.finditer(text))
    if len(found) != 1 or _RECURS.search(text):
        return None
    (start, stop), days = found[0].span(), found[0]["days"]
    if text.startswith(("点", "起", "直", "定"), stop):  # the last numeral begins a word: 周五三点
        stop, days = stop - (len(days) > 1), days[:-1] or days
    if len(days) > 1 or re.match("[、到至]|.{0,2}都", text[stop : stop + 3]):
        return None
    return start, stop, min("一二三四五六日天".index(days), 6)  # 日 and 天 are both Sunday


def marked_tense(text: str) -> Tense | None:
    """Returns the tense that a text's particles show, whoever it is about, or None if they show neither."""
    # With a weekday, 要 more often tells of a weekly duty than of a plan.
    if _FUTURE.search(text.replace("要", "") if _WEEKDAY.search(text) else text):
        return "future"
    # A final 了 marks any change, as in 改成周五了, and 改到 or 定在 leads up to a day still to come.
    return "past" if _PAST.search(text.removesuffix("了")) and not re.search("[改挪定约报]", text) else None


def with_today_as_nowadays(text: str) -> str:
    """Returns the text with 今天 reworded to say "as things stand today"."""
    return re.sub("(?<![到至从自])今天", "截至今天", text)


def outlasts_its_date(text: str) -> bool:
    """Returns whether a dated statement stays true afterwards, as a move or a birthday does."""
    return bool(_OUTLASTS.search(text))


def _day(day: date) -> str:
    return f"{day.year}年{day.month}月{day.day}日"
