"""Finds the relations that a Chinese clause states, from the words that join its subject and its object."""

import re
from typing import NamedTuple

from treemem_core.graph.chinese_references import (
    COMPANY,
    ROLE,
    Found,
    as_name,
    give_name,
    read_phrase,
    roles_inside,
)
from treemem_core.graph.chinese_senses import TIME, unchanged_relation
from treemem_core.graph.relation_types import ROLES, SYMMETRIC, kinds_of, role_statement, type_of
from treemem_core.graph.statements import ALIAS, DESCRIPTION, Reference, Statement, no_change
from treemem_core.graph.voice import Voice
from treemem_core.languages.entities import tag_chinese


class _Pattern(NamedTuple):
    """One way to state a relation. The pattern matches what follows the subject, and `o` is the object."""

    relation: str
    pattern: re.Pattern[str]
    ends: bool = False
    is_passive: bool = False


_OBJECT = r"(?P<o>[^，,]{1,30}?)"
_ENDING = r"[了啦的呢啊呀哦嘛]*$"
# Adverbs and times, which stand between a subject and its verb.
_ADVERB = (
    r"现在|目前|如今|已经|一直|刚刚?|最近|后来|其实|确实|终于|正式|直接|平时|[也还都就又正]"
    r"|[上这本]个?(?:月|周|星期)|[去今前]年|[昨今前]天|\d{1,4}[年月日号]|[一二三四五六七八九十两\d]{1,3}个?[年月周天]前"
    r"|[一二三四五六七八九十]{1,3}月份?"
)
_LEADING_ADVERBS = re.compile(rf"(?:{_ADVERB}|\s)*")
_NEGATION = re.compile(r"(?:不再?|以前|之前|原来|曾经?|没有?)(?:也|一直)?")


def _pattern(relation: str, pattern: str, ends: bool = False, is_passive: bool = False) -> _Pattern:
    return _Pattern(
        relation, re.compile(pattern.replace("{o}", _OBJECT).replace("$", _ENDING)), ends, is_passive
    )


_PATTERNS = [
    _pattern("studies_at", "在{o}(?:读书|上学|念书|读[研博本硕]|上大学|留学)"),
    _pattern("studies_at", "就读于{o}$"),
    _pattern("works_on", "在{o}项目组?(?:工作|上班)"),
    _pattern(
        "works_at",
        "[在去到]了?{o}(?:工作|上班|任职|就职|实习|担任|当.{1,8}$|做.{1,6}[师理员管监售发品营计]$)",
    ),
    _pattern("works_at", "(?:从.{1,20})?(?:就职于|任职于|供职于|入职了?|加入了?|跳槽[到去]?了?){o}$"),
    _pattern("works_at", "是{o}的(?:员工|.{0,6}(?:工程师|设计师|分析师|程序员))$"),
    _pattern("works_at", "从{o}(?:离职|辞职|退休)", ends=True),
    _pattern("works_at", "离开了?{o}$", ends=True),
    _pattern(
        "lives_in", "(?:从.{1,20})?(?:家?住在?|居住[在于]|定居[在于]?|搬家?[到去来回]了?){o}(?:住|去)?$"
    ),
    _pattern("lives_in", "在{o}(?:住|生活|定居)$"),
    _pattern("reports_to", "[向跟给]{o}汇报(?:工作)?$"),
    _pattern("reports_to", "汇报给{o}$"),
    _pattern("married_to", rf"[和跟与]{{o}}(?:{_ADVERB})*(?:结了?婚|是夫妻|是两口子|领证)$"),
    _pattern("married_to", "(?:嫁给了?|娶了){o}$"),
    _pattern("married_to", rf"[和跟与]{{o}}(?:{_ADVERB})*离了?婚$", ends=True),
    _pattern("partner_of", "[和跟与]{o}(?:在谈恋爱|在交往|是情侣|订婚)$"),
    _pattern("partner_of", rf"[和跟与]{{o}}(?:{_ADVERB})*分手$", ends=True),
    _pattern("graduated_from", "毕业于{o}$"),
    _pattern("graduated_from", "[从是]{o}毕业$"),
    _pattern("born_in", "(?:出生[在于]|生于){o}$"),
    _pattern("born_in", "在{o}出生$"),
    _pattern("comes_from", "(?:来自|的?老家[在是]){o}$"),
    _pattern("located_in", "(?:的?总部)?(?:位于|坐落[在于]|设在){o}$"),
    _pattern("located_in", "的?总部在{o}$"),
    _pattern("founded", "是?由{o}(?:创办|创立|创建)$", is_passive=True),
    _pattern("founded", "(?:创办|创立|创建)了?{o}$"),
    _pattern("leads", "是?由{o}(?:负责|带领|主导)$", is_passive=True),
    _pattern("leads", "的负责人是{o}$", is_passive=True),
    _pattern("leads", "(?:负责|带领|主导){o}$"),
    _pattern("leads", "是{o}的负责人$"),
    _pattern("works_on", "(?:参与了?|在做){o}$"),
    _pattern("part_of", "隶?属于{o}$"),
    _pattern("depends_on", "依赖于?{o}$"),
    _pattern("uses", "在?使?用{o}$"),
    _pattern("knows", "认识{o}$"),
    _pattern("likes", "[很最挺]?喜欢{o}$"),
    _pattern(
        ALIAS,
        "(?:的?(?:英文名|中文名|小名|外号|昵称|绰号|全名|名)字?[是叫]做?|又名|人称|简称|叫做?|就是(?=[^的我他她]+$)){o}$",
    ),
]
_MUTUAL_ROLE = re.compile(rf"[和跟与]{_OBJECT}是(?:大学|高中|老)?(?P<role>{ROLE}){_ENDING}")
_IS = re.compile(rf"(?:的?名字)?(?:是|叫做?){_OBJECT}{_ENDING}")
_ATTRIBUTE = re.compile(rf"的(?P<noun>[\u3400-\u9fff]{{2,4}})是{_OBJECT}{_ENDING}")
_HAS_ATTRIBUTE = re.compile(rf"是{_OBJECT}的(?P<noun>[\u3400-\u9fff]{{2,4}}?){_ENDING}")
_OUR_THING = re.compile(rf"是我们?的{_OBJECT}{_ENDING}")
_ANY_VERB = re.compile(rf"(?P<verb>[\u3400-\u9fff]{{2}})了?{_OBJECT}{_ENDING}")
_CALLS = re.compile(
    rf"(?:大家|我们|朋友们?|同事们?|你可以|请)?都?(?:叫|管|喊)(?P<who>[我他她])叫?{_OBJECT}(?:就[行好])?{_ENDING}"
)
_NOT_IN_A_SUBJECT = re.compile("[了你这在是很没也就还都不要想]")
_BOTH = re.compile(
    r"(?P<subjects>[^，,]{1,20}[和跟与、][^，,]{1,20}?)(?:俩|两个人?)?(?P<rest>(?:现在|目前)?都.+)"
)
# At the start of a sentence, these are the speaker's own.
_OWN_FAMILY = re.compile("老[公婆爸妈]|爸爸|妈妈")
_GUESSED_VERB = re.compile("搬[到去来回]|加入")
_MAX_SUBJECT_CHARS = 24


def statements_in(
    clause: str, voice: Voice, subject: Reference | None
) -> tuple[list[Statement], Reference | None]:
    """Returns what a clause in simplified Chinese states, and its subject.

    Args:
        subject: The subject of the clause before, which this one may leave out.
    """
    text = clause[_skip(_LEADING_ADVERBS, clause, 0) :].strip()
    if not subject and voice.speaker and _OWN_FAMILY.match(text):
        text = f"我{text}"
    if relation := unchanged_relation(clause):
        found = _leading_phrase(TIME.split(text)[0], voice)
        subject = found.reference if found else subject or voice.user
        implied = found.statements if found else []
        return ([*implied, no_change(subject, relation)] if subject else []), subject
    if said := _said_of_each(text, voice):
        return said, None
    if (called := _CALLS.fullmatch(text)) and (who := read_phrase(called["who"], voice)):
        name = as_name(called["o"], is_person=True)
        return ([give_name(who.reference, name)] if name else []), who.reference
    # After 我养了一只狗, the name that follows is not the speaker's.
    is_carried = subject and not (subject == voice.speaker and "叫" in text[:3])
    if subject and is_carried and (said := _predicate(subject, text, voice, "也" in clause[:3])):
        return said, _named(subject, said)
    longest = None
    for stop in range(1, min(len(text), _MAX_SUBJECT_CHARS) + 1):
        if text[stop - 1 : stop + 1].isascii() and text[stop : stop + 1].isalnum():
            continue
        if not (found := read_phrase(text[:stop], voice)):
            if _NOT_IN_A_SUBJECT.match(text, stop - 1):
                break
            continue
        if said := _predicate(found.reference, text[stop:], voice):
            voice.note_subject(_named(found.reference, said), _other_people(found.reference, said))
            return found.statements + said, _named(found.reference, said)
        if stop == len(text) and text[-1] in ")）":
            return found.statements, found.reference
        if not (found.reference.is_common or found.statements):
            longest = found.reference
    holders = roles_inside(text, voice)
    if longest and longest.role and holders:
        longest = holders[0]
    if longest:
        voice.note_subject(longest, holders)
    return [role_statement(one, one.role, one.owner) for one in holders if one.owner], longest


def _leading_phrase(text: str, voice: Voice) -> Found | None:
    """Returns the longest phrase with which a clause begins that points at someone."""
    starts = (read_phrase(text[:stop], voice) for stop in range(min(len(text), _MAX_SUBJECT_CHARS), 0, -1))
    return next((one for one in starts if one and not one.reference.is_common), None)


def _said_of_each(text: str, voice: Voice) -> list[Statement]:
    """Reads a clause with several subjects, such as 张伟和李娜都住在上海."""
    if not (match := _BOTH.fullmatch(text)):
        return []
    statements = []
    for part in re.split("[和跟与、]", match["subjects"]):
        found = read_phrase(part, voice)
        if not found or not (said := _predicate(found.reference, match["rest"], voice)):
            return []
        statements += found.statements + said
    voice.topic = None
    return statements


def reference_in(text: str, voice: Voice) -> Reference | None:
    """Returns what a text points at, if all of it is one phrase such as 安娜的经理."""
    found = read_phrase(text, voice)
    return found.reference if found else None


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _named(subject: Reference, said: list[Statement]) -> Reference:
    """Returns the subject with the name that its clause gave it, as in 我的经理是张伟."""
    ends = [end for statement in said for end in (statement.subject, statement.object)]
    named = (end for end in ends if end.name and end.role and subject.name in ("", end.name))
    return next(named, subject)


def _other_people(subject: Reference, said: list[Statement]) -> list[Reference]:
    if kinds_of(said[-1].relation) != ("person", "person"):
        return []
    return [end for end in (said[-1].subject, said[-1].object) if end != subject]


def _predicate(subject: Reference, text: str, voice: Voice, adds: bool = False) -> list[Statement]:
    """Reads what is said of a subject."""
    start = _skip(_LEADING_ADVERBS, text, 0)
    after_negation = _skip(_NEGATION, text, start)
    # 就职于 and 又名 begin with what looks like an adverb.
    said = _known_predicate(subject, text, voice) if start else []
    rest = text[_skip(_LEADING_ADVERBS, text, after_negation) :]
    said = said or _known_predicate(subject, rest, voice) or _other_predicate(subject, rest, voice)
    if said and after_negation > start:
        *implied, last = said
        return (
            implied
            if last.ends or last.relation in (ALIAS, DESCRIPTION)
            else [*implied, last._replace(ends=True)]
        )
    return [one._replace(adds=adds or "也" in text[:start]) for one in said]


def _known_predicate(subject: Reference, text: str, voice: Voice) -> list[Statement]:
    for relation, pattern, ends, is_passive in _PATTERNS:
        if not (match := pattern.match(text)):
            continue
        if relation == ALIAS:
            name = as_name(match["o"], is_expected=subject.role != "" or "名" in text or "号" in text)
            if text.startswith("就是") and (
                name.isascii() == subject.name.isascii() or subject == voice.speaker
            ):
                continue  # only a name in the other script is surely an alias
            is_order = name[:1] in "我他她"  # 叫我去 tells someone to go
            return [give_name(subject, name)] if not (is_order or subject.is_common) else []
        kind = kinds_of(relation)[0 if is_passive else 1]
        found = read_phrase(match["o"], voice, is_expected=kind is not None)
        if found and not found.reference.is_common:
            if kinds_of(relation) == ("person", "person"):
                subject = subject._replace(is_common=False)
            first, second = (found.reference, subject) if is_passive else (subject, found.reference)
            is_guess = bool(_GUESSED_VERB.search(text))
            return [*found.statements, Statement(first, relation, second, ends, is_guess=is_guess)]
    return []


def _other_predicate(subject: Reference, text: str, voice: Voice) -> list[Statement]:
    """Reads a role, the name of a role's holder, an attribute, a description, or any other verb."""
    if (match := _MUTUAL_ROLE.match(text)) and (found := read_phrase(match["o"], voice, is_expected=True)):
        holder, owner = (found.reference, subject) if subject == voice.speaker else (subject, found.reference)
        is_mutual = ROLES[match["role"]].relation in SYMMETRIC
        return [role_statement(holder, match["role"], owner)] if is_mutual else []
    if (match := _IS.match(text)) and (found := read_phrase(match["o"], voice)):
        other = found.reference
        is_job = subject == voice.speaker and "的" not in text  # 我是滑冰教练
        if other.owner and not (other.name or is_job or text.endswith("的") or subject.is_common):
            holder = other._replace(name=subject.name) if subject.name and not subject.role else subject
            return [*found.statements, role_statement(holder, other.role, other.owner)]
        if not subject.name and other.name and not other.is_common:
            return [*found.statements, give_name(subject, other.name)]
    if subject.name and subject != voice.speaker:
        match = _OUR_THING.match(text) if voice.speaker else None
        # A project is often named by a common noun.
        if match and (name := as_name(match["o"], True)) and (not subject.is_common or COMPANY.search(name)):
            return [Statement(Reference(subject.name), DESCRIPTION, Reference(name, is_common=True))]
        if not subject.is_common and (match := _HAS_ATTRIBUTE.match(text)) and (name := as_name(match["o"])):
            return [Statement(Reference(name), match["noun"], subject)]
    match = _ATTRIBUTE.match(text) or _ANY_VERB.match(text)
    if match and (name := as_name(match["o"])) and match[1] not in ROLES:
        is_expected_word = match.re is _ATTRIBUTE or tag_chinese(match[1])[0][1].startswith("v")
        return [Statement(subject, type_of(match[1]), Reference(name))] if is_expected_word else []
    return []
