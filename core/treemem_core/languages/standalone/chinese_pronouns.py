"""Finds whom and what a Chinese passage mentions, and replaces the pronouns that a span does not explain."""

import re
from collections.abc import Iterator

from treemem_core.languages.entities import FAMILIAR_CHINESE_NAME, tag_chinese
from treemem_core.languages.standalone.context import Context, Kind, Passage, Referent

# Chinese marks gender only on a closed set of nouns, mostly those of kinship.
_FEMALE = (
    r"老婆|妻子|太太|媳[妇婦]儿?|前妻|女朋友|女友|[老阿]?[妈媽]{1,2}|母[亲親]|老娘|奶奶|外婆|姥姥|婆婆|岳母|丈母娘"
    r"|[表堂]?(?:姐姐?|妹妹?)|[大小]?女[儿兒]|[闺閨][女蜜]|姑娘|丫头|外?[孙孫]女|侄女|外甥女|阿姨|小姨|姑姑|嫂子|儿媳"
)
_MALE = (
    r"老公|丈夫|先生|前夫|男朋友|男友|[老阿]?爸爸?|父[亲親]|[爷爺]{2}|外公|姥爷|公公|岳父|老丈人|[姐妹]夫|小舅子"
    r"|[表堂]?(?:哥哥?|弟弟?)|[大小]?[儿兒]子|[孙孫][子仔]|外[孙孫]|侄子|外甥|舅舅|叔叔|女婿|老头子?"
)
_EITHER = (
    r"老伴儿?|爱人|对象|孩子|小孩|娃儿?|[宝寶]{2}|小?朋友|同事|同学|同桌|室友|[邻鄰]居|老[板闆]|领导|经理|[老导][师師]"
    r"|师[傅父]|徒弟|教练|[医醫]生|大夫|房[东東]|客户"
)
_PERSON = re.compile(
    r"(?P<owner>(?:[我俺咱你您妳他她]|(?<=[\u4e00-\u9fff])的)[们們]?[的家]?)?"
    rf"(?P<noun>(?P<group>父母|爸[妈媽]|公婆|[孩同朋][子事友][们們])|(?P<male>{_MALE})|(?P<female>{_FEMALE})|{_EITHER}"
    r"|(?<=[我你的家])(?P<pet>[猫狗貓]))"
    rf"(?P<name>{FAMILIAR_CHINESE_NAME}|[A-Z][a-z]+)?|(?P<lone_name>{FAMILIAR_CHINESE_NAME})"
)
_PRONOUNS = {
    Kind.THEY: re.compile("(?<!其)[他她][们們俩]|佢哋"),
    Kind.SHE: re.compile("她(?![们們俩])"),
    Kind.HE: re.compile("(?<![其吉维司利排])他(?![们們俩人汀克莫达])"),
    Kind.IT: re.compile("(?<!其)[它牠][们們]?|[这那][个些](?=$|的)"),
    Kind.THERE: re.compile("那[里裡儿边邊]"),
}
_ANY_PERSONAL_PRONOUN = re.compile("[他她佢]")
_COUNTED = re.compile("[一两那这][只条台个辆部把本盆件套款双支]$|^[只条台个辆部把本盆件套款双支]$")


def people(passage: Passage) -> Iterator[Referent]:
    """Yields the people and pets that a passage mentions."""
    previous: Referent | None = None
    for match in _PERSON.finditer(passage.text):
        if match["group"]:
            kind = Kind.THEY
        elif match["male"] or match["female"]:
            kind = Kind.HE if match["male"] else Kind.SHE
        else:
            kind = Kind.HE | Kind.SHE | (Kind.IT if match["pet"] else Kind(0))
        words = match["lone_name"] or _person_words(match, passage)
        if previous and previous.stop == match.start() and match["owner"] in (None, "的"):  # 我同事的女儿
            words = previous.words and previous.words + match[0]
        previous = Referent(words, kind, *match.span())
        yield previous


def with_referents(text: str, context: Context) -> str:
    """Returns the text with the first pronoun of each kind replaced, where its antecedent is clear."""

    def keeps_the_subject(passage: Passage) -> bool:
        is_own_turn = passage.turn_index is None
        return is_own_turn or passage.voice != "own" or bool(_ANY_PERSONAL_PRONOUN.search(passage.text))

    def is_own_turn(passage: Passage) -> bool:
        return passage.turn_index is None

    for kind, pattern in _PRONOUNS.items():
        pronoun = pattern.search(text)
        if not pronoun:
            continue
        referents_in = {Kind.IT: _things, Kind.THERE: _places}.get(kind, people)
        before = Passage(text[: pronoun.start()], "own", None, None)
        if any(kind in found.kind for found in referents_in(before)) or _explains(before.text, kind):
            continue
        continues = keeps_the_subject if kind in (Kind.HE, Kind.SHE) else is_own_turn
        if words := context.antecedent(kind, referents_in, continues):
            relative = _PERSON.match(text, pronoun.start())
            joint = "的" if relative and relative["owner"] == pronoun[0] else ""  # 她爸 is 女儿的爸
            text = before.text + words + joint + text[pronoun.end() :]
        else:
            context.unresolved = True
    return text


def _explains(before: str, kind: Kind) -> bool:
    """Returns whether the span's own words before a pronoun may name it, in a way that no pattern finds."""
    tags = [tag for _, tag in tag_chinese(before)]
    if kind is Kind.THERE:  # 我妈那边 is "my mother's place"
        return bool(tags) and tags[-1][0] in "nrsj"
    return any(tag.startswith(("nr", "eng") if kind in (Kind.HE, Kind.SHE) else ("n", "eng")) for tag in tags)


def _person_words(match: re.Match[str], passage: Passage) -> str | None:
    """Returns what the span's speaker would call a person, or None if that is unknown."""
    owner, noun = match["owner"] or "", match["noun"] + (match["name"] or "")
    if not owner:
        # One character alone, such as 哥, is more often a form of address or a part of another word.
        surname = passage.text[match.start() - 1 : match.start()]
        has_surname = noun.endswith(("师", "師", "生", "理")) and surname.isalpha()
        return noun if len(noun) > 1 and not has_surname else None
    if owner[0] in "他她的":
        return None
    if passage.voice == "own":
        return owner + noun
    if owner[0] in "你您妳":
        return f"我{owner[1:]}{noun}"
    return f"{passage.speaker}的{noun}" if passage.voice == "other" and passage.speaker else None


def _things(passage: Passage) -> Iterator[Referent]:
    """Yields a passage's pets and nouns. A noun that is not counted, as 一台咖啡机 is, is only a rival."""
    persons = list(people(passage))
    yield from persons
    start, previous = 0, ""
    for word, tag in tag_chinese(passage.text):
        stop = start + len(word)
        if tag[0] == "n" and not any(found.start < stop and start < found.stop for found in persons):
            yield Referent(word if _COUNTED.search(previous) else None, Kind.IT, start, stop)
        start, previous = stop, word


def _places(passage: Passage) -> Iterator[Referent]:
    """Yields the named places in a passage. One that no word such as 在 or 去 leads up to is only a rival."""
    start = 0
    for word, tag in tag_chinese(passage.text):
        if tag == "ns" and len(word) > 1:
            is_place = passage.text.endswith(tuple("在去到回来了过"), 0, start)
            yield Referent(word if is_place else None, Kind.THERE, start, start + len(word))
        start += len(word)
