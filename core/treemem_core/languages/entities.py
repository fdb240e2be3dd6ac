"""The people, places, organisations and identifiers that a text names."""

import re

from treemem_core.languages.lexicon import STOP_WORDS

MOST = 16
_NAME = re.compile(r"\b[A-Z][A-Za-z&]*[A-Za-z](?:[ -][A-Z][A-Za-z&]*[A-Za-z])*(?![A-Za-z]|[-_]?[0-9])")
_IDENTIFIER = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]+[-_]?[0-9][A-Za-z0-9_-]*", re.ASCII)
# A capital says nothing at the start of a sentence, unless what follows is what people do or have.
_OF_A_PERSON = re.compile(
    r"['’]s\b| (?:and [A-Z]|(?:work|live|like|love|hate|prefer|own|manage|lead|play|report|know|speak)s\b"
    r"|(?:left|joined|moved|married|met|founded)\b|is (?:my|our|an?|the|based|located|married|allergic)\b)"
)
_COMMON = STOP_WORDS | frozenset(
    """
    monday tuesday wednesday thursday friday saturday sunday january february march april may june july august
    september october november december ok user today tomorrow yesterday
    """.split()  # noqa: SIM905
)
_HAN = re.compile(r"[\u3400-\u9fff]")
_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许邓韩冯曹彭曾肖"
    "田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢姚沈钟姜崔谭陆范汪廖石金贾夏"
)
_PERSON = re.compile(
    rf"(?:[小老阿][{_SURNAMES}明红丽华强刚芳美杰伟]|[{_SURNAMES}][\u4e00-\u9fff]{{1,2}}?|[A-Z][a-z]+ ?)"
    r"(?=(?:现在|已经|也|很|不|最|特别)*(?:在|从|住|搬|喜欢|爱|讨厌|对|是|离|跳槽|入职|的|和|跟))"
)


def entities(text: str) -> list[str]:
    found = [name for match in _NAME.finditer(text) if (name := _name(text, match))]
    found += _IDENTIFIER.findall(text)
    if not text.isascii() and _HAN.search(text):
        person = chinese_person(text)
        tagged = _tagged(text[len(person) :])
        found += [person, *(word for word, tag in tagged if tag[:2] in ("nr", "ns", "nt", "nz") and word[1:])]
    return list(dict.fromkeys(filter(None, found)))[:MOST]


def chinese_person(text: str) -> str:
    """The name with which a Chinese clause begins, if it does."""
    if not (match := _PERSON.match(text)):
        return ""
    name = match[0].strip()
    familiar = name.isascii() or name[0] in "小老阿"
    return name if familiar or _tagged(name)[0][1].startswith("nr") else ""


def _name(text: str, match: re.Match[str]) -> str:
    words = match[0].split(" ")
    while words and {words[0].lower(), words[0].lower().removesuffix("s")} & _COMMON:
        words.pop(0)
    opens = text[: match.start()].rstrip()[-1:] in ("", ".", "!", "?", ":") and text.isascii()
    if opens and len(words) == 1 and words[0] == match[0] and not _OF_A_PERSON.match(text, match.end()):
        return ""
    return " ".join(words)


def _tagged(text: str) -> list[tuple[str, str]]:
    import rjieba  # loads a dictionary, which a deployment with no Chinese never needs

    tagged: list[tuple[str, str]] = rjieba.tag(text)
    return tagged
