"""Reads one clause."""

import re
from collections.abc import Iterable
from datetime import date

from treemem_core.languages import dating
from treemem_core.languages.assertions import Reading, Rule, Trait, Words
from treemem_core.languages.chinese.dates import number
from treemem_core.languages.chinese.rules import patterns
from treemem_core.languages.dates import Period
from treemem_core.languages.entities import chinese_person
from treemem_core.languages.terms import normalize
from treemem_schemas.fields import NodeType

_CHANGE = re.compile(
    r"现在|如今|已经|再也|不再|又|重新|其实|新的?(?=手机|地址|邮箱|电话|号码)|不.+了[\W啦啊]*$"
)
_NO_MORE = re.compile(r"(?:现在|已经|如今|再也)不.+了|不再")
_WHEN = re.compile(rf"{patterns.EVERY}|早上|中午|下午|晚上|周末")
_ADDED = re.compile(r"(?<!再)也|还(?!是)|另一|同时")
_PARTICLES = re.compile(r"[了啦啊呀哦呢哈嘛哟咯喔\W]+$")
_ADVERBS = re.compile(
    r"(?:现在|如今|目前|最近|已经?|刚刚?|终于|其实|是?真的|确实|一直|还是|仍然|依然|从小|个人|本人|也|还|就"
    r"|又|都|可|正式|彻底|完全|是?真|特别|非常|超级?|很|挺|蛮|比较|十分|有点儿?|一点儿?[也都]|根本|实在"
    r"|基本上?|最(?=讨厌|不|怕|受不了)|平时(?=[很挺特比不最]|喜欢|爱))+"
)
_FORMERLY = re.compile(r"(?:以前|之前|原来|曾经|过去)")
_LEFT_BY_A_DATE = re.compile(r"[从自于]?\0(?:至\0)?(?:开始(?=不)|[起底初]|份|早上|上午|中午|下午|晚上)?")
_SUBJECT = re.compile(
    rf"(?P<before>{patterns.EVERY}[^我]{{0,4}}|比起[^我]+)?(?:我们?|咱们?|本人|用户)"
    rf"(?:的?(?P<kin>{patterns.KIN}))?"
)
_TOPIC_FIRST = re.compile(
    r"(?P<value>[^我你他她]{1,6})我(?P<rest>.*(?:戒掉?|不[吃喝玩打]|喜欢|不?爱[吃喝]|[吃喝看玩听]腻"
    r"|[吃喝]不[了来惯]))"
)
_DUE = re.compile(
    r"(?:我们?的?)?(?P<thing>[^，]{2,8}?)(?:要|得|是|改[到成]|需要)在?(?P<value>[^，]+?)之?前?"
    r"(?:交付|提交|截止|到期|交)"
)
_OWN_THING = re.compile(
    rf"(?P<own>我们?的)(?P<thing>(?!意思|问题|想法|看法|感觉)[^是，]{{1,8}}?)(?:现在|其实)?"
    rf"(?:(?P<changed>{patterns.BECAME})|是|叫|在)(?P<value>[^，]+)"
)
_VAGUE = re.compile(r"[吃喝用看]?(?:[这那你您他她它]|的|死|第.[个种]|上$)|.*[你您]")
_THING = (
    rf"(?P<thing>[^是，]{{0,10}}?(?:(?P<limit>{patterns.LIMITS})|(?P<single>{patterns.SINGLES})"
    rf"|(?P<appointment>{patterns.APPOINTMENTS})|目标))"
)
_ATTRIBUTE = re.compile(
    rf"(?:请?把)?(?P<own>(?:我们?|用户)的?)?{_THING}(?:现在|已经|目前|其实|最终|要|得)*"
    rf"(?:(?:从(?P<was>.+?))?(?P<changed>{patterns.BECAME})|{patterns.IS}) ?(?P<value>[^，]+?)"
    rf"(?:，?不是(?P<old>.+))?"
)
_SHAPES = [
    ("time", re.compile(rf"{patterns.NUMBER}[点:：]")),
    ("day", re.compile(rf"\0|(?:周|星期|礼拜)[一二三四五六日天]|^{patterns.NUMBER}[号日]$|月底")),
    ("number", re.compile(r"[0-9二两三四五六七八九十百千万]")),
]
_AHEAD = re.compile(r"(?:要|会|将|打算|计划|准备|得|约了|有[个一场])|[^了]*[去飞到回搬参考].")
_LIGHT = re.compile(
    r"[的了着过都会要去在个吃喝打踢弹拉吹玩用抽吸做听元块钱市]|一[只条个名杯]|人民币|东西|食物|坚持"
)
_NUMERAL = re.compile(
    "(?<![一二两三四五六七八九十百千万])(?:[二三四五六七八九]?十[一二三四五六七八九]?|[二两三四五六七八九])(?![十百千万])"
)
_RUNS = re.compile(r"[a-z0-9@+#]+(?:[-.:/][a-z0-9@]+)*|[^\W\d_a-z]+")


def read(text: str, today: date) -> Reading | None:
    traits = Trait.CHANGE if _CHANGE.search(text) else Trait.NONE
    traits |= Trait.ADDED if _ADDED.search(text) else Trait.NONE
    plain = _PARTICLES.sub("", text)
    undated = _undated(plain, today)
    found = (
        _predicate(undated, bool(_NO_MORE.search(text)))
        or _attribute(_bare(plain), today)
        or _first(patterns.ORDERS, undated, "")
    )
    return found and found._replace(traits=found.traits | traits)


def tense(text: str, today: date) -> str | None:
    """`past` or `ahead`, if it tells what the speaker did or will do. Verbs have no tense; dates do."""
    undated = _bare(_undated(text, today))
    subject = _SUBJECT.match(undated)
    rest = undated[subject.end() :] if subject else undated
    if (subject and subject["kin"]) or len(rest) < 2 or re.search("[你您]|觉得|感觉|心情|^[想不没的]", rest):
        return None
    if not subject and not re.match("[去跟和刚]|.了", rest):
        return None
    period, now = dating.period_of(text, today, ahead=False), today.toordinal()
    if period and not period.yearly and not period.first <= now < period.end:
        return "past" if period.end <= now else "ahead"
    return "ahead" if _AHEAD.match(rest) else "past" if re.search("[了过]", rest) else None


def words(value: str) -> Words:
    """What tells one value from another: characters, and pairs of them, which keep their order."""
    value = _NUMERAL.sub(lambda numeral: f" {number(numeral[0])} ", value)
    value = _WHEN.sub(r" \g<0> ", value)  # which may come before the subject or after it
    runs = _RUNS.findall(_LIGHT.sub(" ", normalize(value).replace(",", ""))) or _RUNS.findall(
        normalize(value)
    )
    found: set[str] = set()
    for run in runs:
        found.update([run] if run.isascii() else [*run, *map(str.__add__, run, run[1:])])
    return frozenset(found)


def spell(before: str, period: Period) -> str:
    kind, first, last = dating.span(period)
    day = f"{first.year}年{first.month}月{first.day}日"
    if kind == "days":
        return f"{day}至{last.year}年{last.month}月{last.day}日"
    return day if kind == "day" else day[: day.index("月" if kind == "month" else "年") + 1]


def shape_of(value: str, today: date) -> str:
    undated = dating.without_dates(value, today)
    return next((name for name, pattern in _SHAPES if pattern.search(undated)), "name")


def _undated(text: str, today: date) -> str:
    return _LEFT_BY_A_DATE.sub("", dating.without_dates(text, today))


def _bare(text: str) -> str:
    adverbs = _ADVERBS.match(text)
    return text[adverbs.end() :] if adverbs and not text.startswith("本人") else text


def _predicate(text: str, no_more: bool) -> Reading | None:
    formerly = bool(_FORMERLY.match(text))
    text = _bare(_FORMERLY.sub("", text, count=1) if formerly else text)
    if match := _SUBJECT.match(text):
        subject, rest = match["kin"] and _kin(match["kin"]), text[match.end() :]
        rest = (match["before"] or "") + _bare(rest)
    elif match := _TOPIC_FIRST.fullmatch(text):
        subject, rest = "", _bare(match["rest"]).replace("腻", "腻了") + match["value"]
    elif name := chinese_person(text):
        subject, rest = name, _bare(text[len(name) :])
    else:  # people drop the 我 before news, and before 倾向
        found = _first(patterns.PREDICATES, "以前" * formerly + text, "")
        plain = (
            found
            and found.traits & (Trait.CHANGE | Trait.TASK_SCOPED)
            and found.attribute != "aim"
            and len(text) <= 12
        )
        return (
            found if plain and not text.startswith(("换成", "停止", "开始", "去", "到", "成", "改")) else None
        )
    if formerly or _FORMERLY.match(rest):
        rest = "以前" + _bare(_FORMERLY.sub("", rest, count=1))
    if subject:
        found = _first(patterns.PREDICATES, rest, subject)
        return found and found._replace(type="fact")
    return _first([*patterns.PREDICATES, *patterns.HABITS, *patterns.GIVEN_UP * no_more], rest, "")


def _kin(word: str) -> str:
    """The same for 妈 and 妈妈, or 男友 and 男朋友."""
    word = word.removeprefix("家")
    return f"我{word[0]}{word[-1]}"


def _first(rules: Iterable[Rule], text: str, subject: str) -> Reading | None:
    for rule in rules:
        if match := rule.pattern.fullmatch(text):
            given = match.groupdict()
            value, attribute = given["value"] or "", rule.attribute or f"{rule.type} {match['attribute']}"
            if rule.attribute != "order" and _VAGUE.match(value):
                return None
            if attribute == "home" and re.search("工位|座位|办公室|酒店|宾馆|医院|^在?院", value):
                return None
            shape = _reach(value) if attribute == "home" else ""
            return Reading(subject, attribute, rule.type, value, given.get("old") or "", rule.traits, shape)
    return None


def _reach(home: str) -> str:
    """How narrow a place is: 0 for a country, 1 for a town, 2 for a street or a house."""
    if re.search(r"[区路街楼号室层家房舍]$|附近|旁边|公寓|[0-9]", home):
        return "2"
    return "0" if re.fullmatch(patterns.COUNTRIES, home) else "1"


def _attribute(text: str, today: date) -> Reading | None:
    """As in 预算是500. Of things that may have many values, only a specific one is worth keeping."""
    if (due := _DUE.fullmatch(text)) and shape_of(due["value"], today) == "day":
        text = f"{due['thing']}截止日期是{due['value']}"
    match = _ATTRIBUTE.fullmatch(text) or _OWN_THING.fullmatch(text)
    if not match or _VAGUE.match(match["value"]) or "你" in match["thing"]:
        return None
    given = match.groupdict()
    thing = re.sub("^(?:新|现在|正确|这次)的?|的", "", _undated(match["thing"], today))
    value, old, own = match["value"], given.get("old") or given.get("was") or "", bool(match["own"])
    if thing.endswith("目标"):
        return Reading("", "aim", "goal", value, "", Trait.TASK_SCOPED) if own else None
    shape, of_another = shape_of(value, today), bool(re.match(patterns.KIN + ".", thing))
    head = given.get("limit") or given.get("single") or given.get("appointment")
    named = (head and (own or match["changed"] or "地" in thing)) or text[match.start("value") - 1] == "叫"
    if shape == "name" and (not named or re.search("[很太挺不]|有点|问题|的$", value)):
        return None
    limit = bool(given.get("limit")) and not of_another
    traits = Trait.SINGLE if given.get("limit") or (given.get("single") and own) else Trait.NONE
    traits |= Trait.CHANGE if match["changed"] or old else Trait.NONE
    traits |= Trait.TASK_SCOPED if limit or not own else Trait.NONE
    if head == "公司" and text[match.start("value") - 1] == "在":
        thing, head = f"{thing}地址", "地址"
    whole = thing in patterns.SYNONYMS or of_another or not head or head == "名字"
    attribute, about = (thing, "") if whole or not head else (head, thing.removesuffix(head))
    kind: NodeType = "constraint" if limit else "fact"
    # A floor and a ceiling both hold.
    floor = " at least" * bool(re.search("不低于|不少于|至少|最少|最低|以上", value))
    return Reading(
        "", patterns.SYNONYMS.get(attribute, attribute) + floor, kind, value, old, traits, shape, about
    )
