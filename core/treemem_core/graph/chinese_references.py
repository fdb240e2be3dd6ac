"""Reads the phrases by which Chinese points at an entity, such as 安娜的经理 or 我表哥张伟."""

import re
from typing import NamedTuple

from treemem_core.graph.relation_types import ROLES, role_statement
from treemem_core.graph.statements import ALIAS, Reference, Statement
from treemem_core.graph.voice import Voice
from treemem_core.languages.common_words import is_common
from treemem_core.languages.entities import FAMILIAR_CHINESE_NAME, SURNAMES, tag_chinese

ROLE = "|".join(sorted((word for word in ROLES if not word.isascii()), key=len, reverse=True))
_ROLE_AFTER = re.compile(rf"(?:有一?[个位只条]|家的?|的)?(?:大学|高中|公司的?|新|亲)?(?P<role>{ROLE})")
_BRACKETS = re.compile(r"\s?[(（](?P<inside>[^()（）]{1,30})[)）]\s?")
_PRONOUN = re.compile("我们?|咱们?|[他她](?!们)|用户")
_LATIN_NAME = re.compile(r" ?[A-Za-z][A-Za-z0-9&.+-]*(?: [A-Z][A-Za-z0-9&.+-]*){0,3} ?")
_FAMILIAR_NAME = re.compile(r"[小老阿][\u3400-\u9fff]")
_OWN_ROLE = re.compile(rf"(?:^|我们?(?:有一?[个位]|的)?)(?P<role>{ROLE})")
_SURE_NAME = re.compile(
    rf" ?[A-Z][a-z]+(?: [A-Z][a-z]+)?|{FAMILIAR_CHINESE_NAME}|阿[^姨尔拉]"
    rf"|[{SURNAMES}](?:老师|经理|阿姨|医生|律师|总)"
)
_NAME_CHARACTERS = re.compile(r"(?![叫到回去])[\w·&-]+")
_FUNCTION_WORD = re.compile("[的了我你他她这在是很没也就吗呢吧]|^那|一[家个所]")
COMPANY = re.compile("(?:公司|科技|集团|银行|大学|学院|医院|项目|团队|系统|服务|平台|部门?|组)$")
# Nouns that stand where a name could, and are none.
_NOT_A_NAME = re.compile(
    "家里?|公司|单位|学校|医院|工厂|银行|外[面地企]|国[内外企]|宿舍|酒店|老家|项目|团队|办公室"
    "|幼儿园|出版社|超市|餐厅|.*宿舍|.{1,2}楼|孙[子女]"
)
# The segmenter's tags for particles, pronouns, numbers, times, prepositions, conjunctions and the like.
_GRAMMAR_TAGS = ("u", "r", "m", "t", "p", "c", "y", "f", "s")
_MAX_NAME_CHARS = 14
_MAX_OWNERS = 3


class Found(NamedTuple):
    """A reference, and the statements that the phrase itself makes."""

    reference: Reference
    statements: list[Statement]


def roles_inside(text: str, voice: Voice) -> list[Reference]:
    """Finds phrases such as 我表哥张伟 where no known verb shows at which character the name ends."""
    found = []
    for role in _OWN_ROLE.finditer(text) if voice.speaker else ():
        if name := _leading_name(text[role.end() : role.end() + _MAX_NAME_CHARS]):
            found.append(Reference(name, role["role"], voice.speaker))
    return found


def _leading_name(text: str) -> str:
    """Returns the person's name with which a text surely begins, or "" if there is none."""
    if match := _SURE_NAME.match(text):
        return match[0].strip()
    word, tag = tag_chinese(text)[0] if text else ("", "")
    if tag.startswith("nr") and len(word) <= 3 and word[0] in SURNAMES:
        return word
    before, verb, _ = text.partition("是")
    return as_name(before, is_person=True) if verb and tag.startswith("nr") else ""


def give_name(subject: Reference, name: str) -> Statement:
    """Returns the statement that a role's holder has a name, or that a named entity has another."""
    if subject.owner and not subject.name:
        return role_statement(subject._replace(name=name), subject.role, subject.owner)
    return Statement(subject, ALIAS, Reference(name))


def read_phrase(text: str, voice: Voice, is_expected: bool = False, depth: int = 0) -> Found | None:
    """Reads the whole of a text as a pronoun, a name, or an owner with a role and perhaps a name.

    With `is_expected`, the verb calls for a name, so any noun passes for one.
    """
    text = text.strip()
    if _PRONOUN.fullmatch(text):
        who = {"我": voice.speaker, "咱": voice.speaker, "用": voice.user}.get(text[0], voice.topic)
        return Found(who, []) if who else None
    if (brackets := _BRACKETS.search(text)) and brackets.end() == len(text):
        found = read_phrase(text[: brackets.start()], voice, is_expected, depth)
        return found and _with_brackets(found, brackets["inside"], voice)
    for role in list(_ROLE_AFTER.finditer(text))[::-1] if depth < _MAX_OWNERS else ():
        if found := _role_phrase(text, role, voice, depth):
            return found
    if not (name := as_name(text, is_expected=True)):
        return None
    is_everyday_word = name.isascii() and name.islower() and is_common(name)
    return Found(Reference(name, is_common=is_everyday_word or not (is_expected or as_name(text))), [])


def _role_phrase(text: str, role: re.Match[str], voice: Voice, depth: int) -> Found | None:
    """Reads 我表哥, 安娜的经理张伟 or 同事小王, given where the role is."""
    before, after = text[: role.start()], text[role.end() :]
    name = as_name(after, is_person=True) if after else ""
    if before:
        # Without 的, 王经理 and 张老师 are titles.
        is_possessive = role[0].startswith(("的", "有")) or _PRONOUN.fullmatch(before) or len(before) > 1
        owner = read_phrase(before, voice, depth=depth + 1) if is_possessive else None
    else:
        owner = Found(voice.speaker, []) if voice.speaker and name else None
    if not owner or owner.reference.is_common or (after and not name):
        return None
    reference = Reference(name, role["role"], owner.reference)
    stated = [role_statement(reference, reference.role, owner.reference)] if name else []
    return Found(reference, owner.statements + stated)


def _with_brackets(found: Found, inside: str, voice: Voice) -> Found:
    """Adds the name in the other script, or the role, that stands in brackets after a name."""
    name, other = found.reference.name, read_phrase(inside, voice, is_expected=True)
    if other and other.reference.owner and not other.reference.name:
        holder = other.reference._replace(name=name)
        return Found(holder, [*found.statements, role_statement(holder, holder.role, other.reference.owner)])
    if other and (other.reference.name.isascii() != name.isascii() or _FAMILIAR_NAME.fullmatch(inside)):
        return Found(found.reference, [*found.statements, give_name(found.reference, other.reference.name)])
    return found


def _is_surname_and_given_name(text: str, tags: list[str]) -> bool:
    """Returns whether a text is a person's name that the segmenter does not know as one."""
    is_a_word = len(tags) == 1 and tags[0] in ("n", "v", "vn", "a", "l", "i")
    is_name_and_word = len(tags) > 1 and tags[0].startswith("nr") and tags[-1] in ("v", "d", "a")
    return text[0] in SURNAMES and len(text) <= 3 and not (is_a_word or is_name_and_word)


def as_name(text: str, is_expected: bool = False, is_person: bool = False) -> str:
    """Returns the text if all of it is a name, and otherwise ""."""
    text = text.strip(' “”"「」《》')
    if _LATIN_NAME.fullmatch(text):
        return text
    if (
        not 1 < len(text) <= _MAX_NAME_CHARS
        or _NOT_A_NAME.fullmatch(text)
        or not _NAME_CHARACTERS.fullmatch(text)
    ):
        return ""
    if _FUNCTION_WORD.search(text) or text in ROLES:
        return ""
    tagged = tag_chinese(text)
    tags = [tag for word, tag in tagged if word not in " ·"]
    if _FAMILIAR_NAME.fullmatch(text) and (len(tags) > 1 or tags[0][:2] in ("nr", "ns") or is_expected):
        return text if not tags[-1].startswith(_GRAMMAR_TAGS) else ""
    if len(tags) <= 2 and all(tag[:2] in ("nr", "ns", "nt", "nz") for tag in tags):
        return text if not is_person or len(text) <= 4 or len(tags) == 1 else ""
    if any(tag.startswith(_GRAMMAR_TAGS) for tag in tags) and not COMPANY.search(text):
        return ""
    is_foreign = ("·" in text and tags[-1] != "v") or (
        tags[0] == "nrt" and len(text) <= 4 and text[-1] in "拉斯特尔"
    )
    if is_foreign or _is_surname_and_given_name(text, tags):
        return text
    is_noun = tags[-1][0] in "njexl" or tags[-1] == "vn" or (len(tags) > 1 and len(text) <= 4)
    is_noun &= (len(tagged[0][0]), tags[0]) != (1, "v")
    is_company = (
        bool(COMPANY.search(text)) and len(text) > 3 and not any(tag in ("v", "d") for tag in tags[1:])
    )
    return text if not is_person and ((is_expected and is_noun) or is_company) else ""
