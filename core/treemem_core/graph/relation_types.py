"""Gives the common relations and roles one type each, however they are spelled, in English or Chinese.

A relation that is not listed here is its own type. It has any number of values, and a direction.
"""

import re
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from treemem_core.graph.statements import ALIAS, Reference, Statement
from treemem_core.languages.terms import normalize

Kind = Literal["person", "place", "organisation", "thing"]


class Role(NamedTuple):
    """What someone can be to another, such as a cousin."""

    relation: str
    circle: str
    """Two people of one name are taken to differ if they are in different circles of the same person."""
    variant: str = ""
    """Tells apart the roles that share a relation, such as an elder and a younger brother."""


ONE_VALUED = frozenset(["works_at", "lives_in", "reports_to", "married_to", "partner_of", "located_in"])
"""The relations of which a later one ends the earlier."""
SYMMETRIC = frozenset(
    """married_to partner_of colleague_of friend_of cousin_of neighbour_of roommate_of classmate_of
    sibling_of""".split()  # noqa: SIM905
)
# What the subject and the object of a relation are, where that is known. Both ends of a role are people.
_KINDS: dict[str, tuple[Kind | None, Kind | None]] = {
    "works_at": ("person", "organisation"),
    "studies_at": ("person", "organisation"),
    "graduated_from": ("person", "organisation"),
    "founded": ("person", "organisation"),
    "lives_in": ("person", "place"),
    "born_in": ("person", "place"),
    "comes_from": (None, "place"),
    "located_in": (None, "place"),
    "works_on": ("person", "thing"),
    "leads": ("person", "thing"),
    "member_of": ("person", "thing"),
    "knows": ("person", None),
    "part_of": ("thing", "thing"),
    "depends_on": ("thing", "thing"),
}
# Each line has a type, and its other spellings.
_SPELLINGS = f"""
works_at: works works_for working_at working_for employed_by employed_at employer
works_at: 工作 工作于 就职于 任职于 上班
lives_in: lives lives_at living_in resides_in residence 住 住在 居住 居住在 居住于
reports_to: reporting_to 汇报 汇报给
married_to: married 结婚 嫁给 已婚
studies_at: studying_at attends 就读 就读于
graduated_from: 毕业于
born_in: 出生于 出生在
comes_from: from 来自
located_in: based_in headquartered_in 位于
founded: 创办 创立
leads: in_charge_of responsible_for 负责
works_on: working_on 参与
owns: 拥有
knows: 认识
likes: 喜欢
uses: 使用
manages: 管理
part_of: belongs_to 属于
depends_on: 依赖 依赖于
friend_of: friends_with
colleague_of: works_with
{ALIAS}: alias aka same_as nickname 又名 别名
"""
# Each line has a relation, a circle, perhaps a variant, and the words for the role.
_ROLES = """
reports_to work: manager boss supervisor 经理 老板 上司 领导 主管 上级
colleague_of work: colleague coworker co-worker teammate workmate 同事 同僚
assistant_of work: assistant secretary 助理 秘书
mentor_of work: mentor advisor adviser 导师 师傅
client_of client: client customer 客户
married_to partner wife: wife 妻子 老婆 太太 夫人 媳妇
married_to partner husband: husband hubby 丈夫 老公 先生
married_to partner: spouse 爱人 配偶
partner_of partner: partner girlfriend boyfriend gf bf fiance fiancee 女朋友 男朋友 女友 男友 未婚妻 未婚夫
mother_of mother: mother mom mum mommy mummy 妈妈 母亲 老妈 妈
father_of father: father dad daddy 爸爸 父亲 老爸 爸
son_of son: son 儿子
daughter_of daughter: daughter 女儿 闺女
brother_of brother: brother bro
brother_of brother elder: 哥哥 哥
brother_of brother younger: 弟弟 弟
sister_of sister: sister sis
sister_of sister elder: 姐姐 姐
sister_of sister younger: 妹妹 妹
sibling_of friend: sibling twin
cousin_of cousin: cousin 表亲
cousin_of cousin elder_brother: 表哥 堂哥
cousin_of cousin younger_brother: 表弟 堂弟
cousin_of cousin elder_sister: 表姐 堂姐
cousin_of cousin younger_sister: 表妹 堂妹
uncle_of uncle: uncle 叔叔 舅舅 伯伯
aunt_of aunt: aunt auntie 姑姑 姨妈 小姨
nephew_of nephew: nephew 侄子 外甥
niece_of niece: niece 侄女 外甥女
grandmother_of grandmother: grandmother grandma granny 奶奶 外婆 姥姥
grandfather_of grandfather: grandfather grandpa granddad 爷爷 外公 姥爷
in_law_of in_law: brother-in-law sister-in-law mother-in-law father-in-law 岳父 岳母 婆婆 公公 嫂子 姐夫
friend_of friend: friend buddy pal mate bestie 朋友 好朋友 好友 闺蜜 哥们 发小
classmate_of classmate: classmate 同学
roommate_of roommate: roommate flatmate housemate 室友 舍友
neighbour_of neighbour: neighbour neighbor 邻居
landlord_of landlord: landlord landlady 房东
teacher_of teacher: teacher tutor professor 老师
student_of student: student 学生
coach_of coach: coach trainer 教练
doctor_of doctor: doctor gp 医生
dentist_of dentist: dentist 牙医
therapist_of therapist: therapist
lawyer_of lawyer: lawyer solicitor 律师
accountant_of accountant: accountant 会计
dog_of dog: dog puppy 狗 狗狗
cat_of cat: cat kitten 猫 猫咪
"""
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SEPARATOR = re.compile(r"[\s_-]+")
_FILLER = re.compile(r"^(?:(?:is|am|are|has|have|the|an?)_)+|^是|^的|(?<=.)是$")
_NO_LONGER = re.compile(r"(?:is_)?no_longer_|不再")


def _table(text: str) -> list[tuple[list[str], list[str]]]:
    """Returns the words before and after the colon of each line."""
    return [(head.split(), tail.split()) for head, tail in re.findall("(.+):(.+)", text)]


_TYPES = {word: name for (name,), words in _table(_SPELLINGS) for word in [name, *words]}
ROLES = {word: Role(*fields) for fields, words in _table(_ROLES) for word in words}
"""The roles, by each word for them."""
_ROLE_RELATIONS = frozenset(role.relation for role in ROLES.values())


def kinds_of(relation: str) -> tuple[Kind | None, Kind | None]:
    """Returns what the subject and the object of a type of relation are, where that is known."""
    return ("person", "person") if is_role(relation) else _KINDS.get(relation, (None, None))


def is_role(relation: str) -> bool:
    """Returns whether a type of relation gives one of its ends a role towards the other."""
    return relation in _ROLE_RELATIONS


@cache
def variants_of(relation: str, role: str) -> frozenset[str]:
    """Returns the variants of a relation's roles that fit someone who was called `role`, which may be ""."""
    if role and ROLES[role].relation == relation and ROLES[role].variant:
        return frozenset(["", ROLES[role].variant])
    return frozenset(one.variant for one in ROLES.values() if one.relation == relation)


def holder_is_object(relation: str) -> bool:
    """Returns whether the one who has a role is the object. A manager is the object of `reports_to`."""
    return not relation.endswith("_of")


def role_statement(holder: Reference, role: str, owner: Reference) -> Statement:
    """Returns the statement that `holder` has one of the `ROLES` towards `owner`."""
    relation = ROLES[role].relation
    holder = holder._replace(role=role, owner=owner) if holder.name and not holder.role else holder
    if holder_is_object(relation):
        return Statement(owner, relation, holder)
    return Statement(holder, relation, owner)


def statement_of(subject: Reference, relation: str, other: Reference) -> Statement:
    """Returns the statement that a triple makes, in which the relation is spelled in any way.

    "Ana, manager, Bruno" and "Bruno, manager of, Ana" both say that Ana reports to Bruno.
    """
    spelling = _spelling(relation)
    if ends := _NO_LONGER.match(spelling):
        spelling = _FILLER.sub("", spelling[ends.end() :]) or spelling
    role = spelling.removesuffix("_of")
    if role not in ROLES:
        return Statement(subject, type_of(spelling), other, ends=bool(ends))
    subject_holds = role != spelling
    statement = (
        role_statement(subject, role, other) if subject_holds else role_statement(other, role, subject)
    )
    return statement._replace(
        ends=bool(ends), is_reversed=subject_holds == holder_is_object(statement.relation)
    )


@lru_cache(maxsize=10_000)
def type_of(relation: str) -> str:
    """Returns the type of a relation. "Works for", "worksAt" and "work at" are all `works_at`."""
    spelling = _spelling(relation)
    if role := ROLES.get(spelling.removesuffix("_of")):
        return role.relation
    verb, separator, rest = spelling.partition("_")
    return _TYPES.get(spelling) or _TYPES.get(f"{verb}s{separator}{rest}") or spelling


def is_of_type(relation: str, wanted: str) -> bool:
    """Returns whether a type is the one that a caller spelled as `wanted`, with or without a verb's "s"."""
    verb, separator, rest = type_of(wanted).partition("_")
    return relation in (f"{verb}{ending}{separator}{rest}" for ending in ("", "s", "es"))


def _spelling(relation: str) -> str:
    """Returns a relation in lower case, with underscores between its words, and without a leading "is"."""
    words = _SEPARATOR.sub("_", normalize(_WORD_BREAK.sub(" ", relation))).strip("_")
    return _FILLER.sub("", words) or words or relation
