"""Tells when a Chinese clause says less than its verb suggests, and writes out what it leaves unsaid."""

import re

from treemem_core.languages.entities import tag_chinese

_BRIEFLY = (
    r"[今明昨][天晚早]|[上中下]午|[早晚]上|这[两几]天|[这本]个?(?:周|星期|礼拜)|周末|(?:周|星期|礼拜)[一二三四五六日天]"
    r"|临时|暂时|提前|刚才|[\d一二三四五六七八九十两]{1,2}点"
)
TIME = re.compile(rf"(?:{_BRIEFLY})+")
_STAY_OR_LEAVING = re.compile(
    rf"(?:{_BRIEFLY})[^，,]{{0,6}}?(?:(?P<job>离开|[在去到](?:[^，,]{{1,20}}?)(?:工作|上班|办公))|住)"
)
_FROM_THEN_ON = re.compile("开始|起|正式|第一天|入职|辞职|离职|搬")
_MOVED_TO_A_TIME = re.compile(rf"搬[到去]了?(?:下个?)?(?:{_BRIEFLY}|[\d一二三四五六七八九十]{{1,2}}月|周|月)")
_MOVED_FOR_A_USE = re.compile("搬[到去]了? ?[A-Za-z][A-Za-z0-9 ]{0,30}[上里]?[记写做管存]")
_THEN_AND_NOW = re.compile(
    r"(?:以前|之前|原来|曾经?)(?:在[^，,]{1,20}(?P<job>工作|上班)|住在?[^，,]{1,20})[，,](?:但是?|不过)?"
    r"(?:现在|目前|如今)(?P<at>在)(?P<place>[^，,。！!]{2,14}?)(?=了?(?:[，,。！!]|$))"
)
_ACTIVITY = re.compile("工作|上班|[创待失就]业|^[读考休养带找做当搞]")


def unchanged_relation(clause: str) -> str | None:
    """Returns the type of relation that a visit, an errand, a date or a tool only seems to change."""
    if _MOVED_TO_A_TIME.search(clause) or _MOVED_FOR_A_USE.search(clause):
        return "lives_in"
    match = None if _FROM_THEN_ON.search(clause) else _STAY_OR_LEAVING.search(clause)
    return ("works_at" if match["job"] else "lives_in") if match else None


def with_verb_repeated(sentence: str) -> str:
    """Writes out the second verb of 以前在小米工作，现在在字节, if a workplace or a home stands there."""
    match = _THEN_AND_NOW.search(sentence)
    if not match:
        return sentence
    tagged = tag_chinese(match["place"])
    is_place = all(tag == "ns" for _, tag in tagged)
    if not match["job"]:
        return f"{sentence[: match.start('at')]}住{sentence[match.start('at') :]}" if is_place else sentence
    if is_place or tagged[0][1][0] not in "nje" or _ACTIVITY.search(match["place"]):
        return sentence
    return sentence[: match.end()] + match["job"] + sentence[match.end() :]
