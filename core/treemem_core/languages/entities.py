"""Finds the people, places, organisations and identifiers that a text names."""

import re
from itertools import dropwhile

from treemem_core.languages.lexicon import STOP_WORDS

_MAX_ENTITIES = 16
# With the capital first, and the start of a word checked after it, the search skips all other letters.
_CAPITALISED_WORDS = re.compile(
    r"[A-Z](?<!\w.)[A-Za-z&]*[A-Za-z](?:[ -][A-Z][A-Za-z&]*[A-Za-z])*(?![A-Za-z]|[-_]?[0-9])"
)
# Letters followed by digits, such as HZ-20419.
_IDENTIFIER = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]+[-_]?[0-9][A-Za-z0-9_-]*", re.ASCII)
_DIGIT = re.compile("[0-9]")
# What people do or have, as in "Ana works". Only this shows that the first word of a sentence is a name.
_FOLLOWS_A_NAME = re.compile(
    r"['’]s\b| (?:and [A-Z]|(?:work|live|like|love|hate|prefer|own|manage|lead|play|report|know|speak)s\b"
    r"|(?:left|joined|moved|married|met|founded)\b|is (?:my|our|an?|the|based|located|married|allergic)\b)"
)
# Words that are often capitalised without being names.
_NOT_NAMES = STOP_WORDS | frozenset(
    """
    monday tuesday wednesday thursday friday saturday sunday january february march april may june july august
    september october november december ok user today tomorrow yesterday
    """.split()  # noqa: SIM905
)
_HAN = re.compile(r"[\u3400-\u9fff]")
_COMMON_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许邓韩冯曹彭曾肖"
    "田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢姚沈钟姜崔谭陆范汪廖石金贾夏"
)
SURNAMES = f"{_COMMON_SURNAMES}韦付方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔汤"
FAMILIAR_CHINESE_NAME = rf"[小老阿][{_COMMON_SURNAMES}明红丽华强刚芳美杰伟]"
# A familiar name (小王), a surname and given name, or a name in Latin letters, before what is said of a
# person.
_CHINESE_PERSON = re.compile(
    rf"(?:{FAMILIAR_CHINESE_NAME}|[{_COMMON_SURNAMES}][\u4e00-\u9fff]{{1,2}}?|[A-Z][a-z]+ ?)"
    r"(?=(?:现在|已经|也|很|不|最|特别)*(?:在|从|住|搬|喜欢|爱|讨厌|对|是|离|跳槽|入职|的|和|跟))"
)
# The segmenter's tags for people, places, organisations and other proper nouns.
_PROPER_NOUN_TAGS = ("nr", "ns", "nt", "nz")


def entities(text: str, limit: int = _MAX_ENTITIES) -> list[str]:
    """Returns up to `limit` distinct names: the English ones, then identifiers, then the Chinese ones."""
    names = [_english_name(text, match) for match in _CAPITALISED_WORDS.finditer(text)]
    names += identifiers(text)
    if not text.isascii() and _HAN.search(text):
        person = leading_chinese_name(text)
        tagged = tag_chinese(text[len(person) :])
        names += [person, *(word for word, tag in tagged if tag[:2] in _PROPER_NOUN_TAGS and len(word) > 1)]
    return list(dict.fromkeys(name for name in names if name))[:limit]


def identifiers(text: str) -> list[str]:
    """Returns the codes in a text that have letters and then digits, such as the number of an order."""
    return _IDENTIFIER.findall(text) if _DIGIT.search(text) else []


def leading_chinese_name(text: str) -> str:
    """Returns the person's name with which a Chinese clause begins, or "" if there is none."""
    match = _CHINESE_PERSON.match(text)
    if not match:
        return ""
    name = match[0].strip()
    is_certain = name.isascii() or name[0] in "小老阿"
    return name if is_certain or tag_chinese(name)[0][1].startswith("nr") else ""


def _english_name(text: str, match: re.Match[str]) -> str:
    """Returns the name in a run of capitalised words, or "" if the capitals do not show that there is one."""
    name = " ".join(dropwhile(_is_common_word, match[0].split(" ")))
    is_lone_word = name == match[0] and " " not in name
    if is_lone_word and text.isascii() and _starts_sentence(text, match.start()):
        return name if _FOLLOWS_A_NAME.match(text, match.end()) else ""
    return name


def _is_common_word(word: str) -> bool:
    return (lower := word.lower()) in _NOT_NAMES or lower.removesuffix("s") in _NOT_NAMES


def _starts_sentence(text: str, position: int) -> bool:
    while position and text[position - 1].isspace():
        position -= 1
    return position == 0 or text[position - 1] in ".!?:"


def tag_chinese(text: str) -> list[tuple[str, str]]:
    """Splits Chinese text into words, each with the tag of its part of speech."""
    import rjieba  # loads a dictionary, which a deployment with no Chinese never needs

    tagged: list[tuple[str, str]] = rjieba.tag(text)
    return tagged
