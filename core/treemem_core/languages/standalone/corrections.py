"""Applies a bare correction, such as "sorry, it's 27" or 是周四, to the statement that it corrects."""

import re

from treemem_core.languages.assertions import caseless
from treemem_core.languages.chinese import rules as chinese
from treemem_core.languages.english import rules as english
from treemem_core.languages.standalone.context import Context

_MONTHS = "january|february|march|april|(?-i:May)|june|july|august|september|october|november|december"
# A value of a kind that people correct. A lone 一 counts only before a unit, as it mostly means "a".
_VALUE = caseless(
    r"(?P<weekday>\b(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:周|週|星期|礼拜|禮拜)[一二三四五六日天])"
    rf"|(?P<month>\b(?:{_MONTHS})\b(?: [0-9]{{1,2}}(?:st|nd|rd|th)?\b)?)"
    r"|(?P<ordinal>\b[0-9]{1,2}(?:st|nd|rd|th)\b)"
    r"|(?P<number>(?<![a-z0-9])[0-9]+(?:[ .,:-][0-9]+)*[万千萬]?"
    r"|(?!一[^一二两三四五六七八九十百千万岁号年点楼])[一二两兩三四五六七八九十][一二两三四五六七八九十百千万萬零]*)"
)
_LEAD_UP = caseless(
    r"(?P<copula>(?:it|that)(?:['’]?s| is| was| should be) |make (?:it|that) |i meant? |(?:应该|其实)?是)?"
)
_TAIL = caseless(r"(?: (?:i meant?|sorry|actually)|,? not .*|才对|[，, ].{0,2}[错记说嘴].*|[了啦啊吧的])$")
_UNIT = caseless(r" ?[a-z%]{1,10}|[\u4e00-\u9fff]{1,2}|s|")
_CLAUSE_END = caseless(
    r"[;!?\n，。；！？]|[,.](?![0-9])|(?<=[\u4e00-\u9fff]) (?=[\u4e00-\u9fff])| (?:and|but|so|because) "
)
_SENTENCE_END = re.compile(r"[。！？!?\n]")
_MAX_LEAD_IN_CHARS = 50
_MAX_BARE_HEAD_CHARS = 3


def corrected_statement(text: str, context: Context) -> str | None:
    """Returns the speaker's previous statement with the value that this span gives, or else None.

    The span must be only a value, and the speaker's previous turn must have exactly one value like it.
    """
    lead_up = _LEAD_UP.match(text)
    new = _VALUE.match(text, lead_up.end()) if lead_up else None
    if not (lead_up and new) or len(context.before) > _MAX_LEAD_IN_CHARS:
        return None
    unit = _TAIL.sub("", text[new.end() :])
    previous = next((passage for passage in context.earlier[:2] if passage.voice == "own"), None)
    if not previous or not _UNIT.fullmatch(unit):
        return None
    says_so = any(
        language.announces_correction(words)
        for language in (english, chinese)
        for words in (context.before, context.after, text[new.end() :])
    )
    # After someone else's turn, a bare value is more often an answer.
    follows_own_turn = previous is context.earlier[0]
    if not (says_so or (follows_own_turn and lead_up["copula"])):
        return None
    candidates = [
        (clause, old)
        for clause in _CLAUSE_END.split(previous.text)
        for old in _VALUE.finditer(clause)
        if old.lastgroup == new.lastgroup and clause.lower().startswith(unit.lower(), old.end())
    ]
    if len(candidates) != 1:
        return None
    clause, old = candidates[0]
    if old[0] == new[0] or not re.search(r"\w\w", clause[: old.start()] + clause[old.end() + len(unit) :]):
        return None
    context.take_from(previous)
    head = clause[: old.start()]
    if not clause.isascii() and len(head) <= _MAX_BARE_HEAD_CHARS:  # 一天5毫克 needs the clause before it too
        head = _SENTENCE_END.split(previous.text.partition(clause)[0])[-1] + head
    return (head + new[0] + clause[old.end() :]).strip()
