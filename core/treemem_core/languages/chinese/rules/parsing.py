"""Parses one Chinese clause into a subject, an attribute and a value."""

import re
from collections.abc import Iterable
from datetime import date
from itertools import pairwise

from treemem_core.languages.assertions import ParsedClause, StatementRule, Tense, Trait, Words
from treemem_core.languages.chinese.dates import parse_number
from treemem_core.languages.chinese.rules import patterns
from treemem_core.languages.entities import leading_chinese_name
from treemem_core.languages.statement_dates import first_period, with_date_placeholders
from treemem_core.languages.terms import normalize

_MARKS_CHANGE = re.compile(
    r"现在|如今|已经|再也|不再|又|重新|其实|新的?(?=手机|地址|邮箱|电话|号码)|不.+了[\W啦啊]*$"
)
_MARKS_ENDING = re.compile(r"(?:现在|已经|如今|再也)不.+了|不再")
_TIME_OF_HABIT = re.compile(rf"{patterns.RECURRING}|早上|中午|下午|晚上|周末")
_MARKS_ADDITION = re.compile(r"(?<!再)也|还(?!是)|另一|同时")
_FINAL_PARTICLES = re.compile(r"[了啦啊呀哦呢哈嘛哟咯喔\W]+$")
# Words that change nothing in what a clause states, once its traits have been noted.
_ADVERBS = re.compile(
    r"(?:现在|如今|目前|最近|已经?|刚刚?|终于|其实|是?真的|确实|一直|还是|仍然|依然|从小|个人|本人|也|还|就"
    r"|又|都|可|正式|彻底|完全|是?真|特别|非常|超级?|很|挺|蛮|比较|十分|有点儿?|一点儿?[也都]|根本|实在"
    r"|基本上?|最(?=讨厌|不|怕|受不了)|平时(?=[很挺特比不最]|喜欢|爱))+"
)
_FORMERLY = re.compile(r"(?:以前|之前|原来|曾经|过去)")
# A date's placeholder, with the words that belong to it.
_DATE_PHRASE = re.compile(
    r"截至\0的[^\0]{1,4}?[天周期拜月年]|(?:自从|直到|截至|^到|(?<=我)到|[从自于])?\0(?:至\0)?"
    r"(?:之间)?(?:开始(?=[不我每在住])|以来|[起底初]|份|早上|上午|中午|下午|晚上)?"
)
# The speaker or a relative. The group `before` is a part of the predicate that precedes the subject, as
# in 每天我….
_SUBJECT = re.compile(
    rf"(?P<before>{patterns.RECURRING}[^我]{{0,4}}|比起[^我]+)?(?:我们?|咱们?|本人|用户)"
    rf"(?:的?(?P<relative>{patterns.RELATIVE}))?"
)
# A clause that begins with its object, as in 咖啡我戒了.
_TOPIC_FIRST = re.compile(
    r"(?P<value>[^我你他她]{1,6})我(?P<rest>.*(?:戒掉?|不[吃喝玩打]|喜欢|不?爱[吃喝]|[吃喝看玩听]腻"
    r"|[吃喝]不[了来惯]))"
)
# A deadline, as in 论文要在周五前提交.
_DUE = re.compile(
    r"(?:我们?的?)?(?P<thing>[^，]{2,8}?)(?:要|得|是|改[到成]|需要)在?(?P<value>[^，]+?)之?前?"
    r"(?:交付|提交|截止|到期|交)"
)
# 我的…是…, for a thing that is in none of the lists.
_MY_THING_IS_VALUE = re.compile(
    rf"(?P<speaker>我们?的)(?P<thing>(?!意思|问题|想法|看法|感觉)[^是，]{{1,8}}?)(?:现在|其实)?"
    rf"(?:(?P<changed>{patterns.BECAME})|是|叫|在)(?P<value>[^，]+)"
)
# A value that means nothing outside its conversation, such as 这个.
_VAGUE_VALUE = re.compile(r"[吃喝用看]?(?:[这那你您他她它]|的|死|第.[个种]|上$)|.*[你您]")
_THING = (
    rf"(?P<thing>[^是，]{{0,10}}?(?:(?P<limit>{patterns.LIMITS})|(?P<single>{patterns.SINGLE_VALUED})"
    rf"|(?P<appointment>{patterns.APPOINTMENTS})|目标))"
)
# 预算是500 and 会议从三点改到四点.
_THING_IS_VALUE = re.compile(
    rf"(?:请?把)?(?P<speaker>(?:我们?|用户)的?)?{_THING}(?:现在|已经|目前|其实|最终|要|得)*"
    rf"(?:(?:从(?P<was>.+?))?(?P<changed>{patterns.BECAME})|{patterns.IS}) ?(?P<value>[^，]+?)"
    rf"(?:，?不是(?P<old>.+))?"
)
# The shapes of a value. The first that matches wins.
_SHAPES = [
    ("time", re.compile(rf"{patterns.NUMBER}[点:：]")),
    ("day", re.compile(rf"\0|(?:周|星期|礼拜)[一二三四五六日天]|^{patterns.NUMBER}[号日]$|月底")),
    ("number", re.compile(r"[0-9二两三四五六七八九十百千万]")),
]
# The start of a predicate that tells of something that the speaker will do.
_FUTURE = re.compile(r"(?:要|会|将|打算|计划|准备|得|约了|有[个一场])|[^了]*[去飞到回搬参考].")
# Particles, verbs and units that do not tell one value from another.
_LIGHT_WORDS = re.compile(
    r"[的了着过都会要去在个吃喝打踢弹拉吹玩用抽吸做听元块钱市]|一[只条个名杯]|人民币|东西|食物|坚持"
)
# A whole numeral from 2 to 99. 一 is left alone, since it mostly means "a".
_NUMERAL = re.compile(
    "(?<![一二两三四五六七八九十百千万])(?:[二三四五六七八九]?十[一二三四五六七八九]?|[二两三四五六七八九])(?![十百千万])"
)
# A word in Latin letters or digits, or a run of other letters.
_RUN = re.compile(r"[a-z0-9@+#]+(?:[-.:/][a-z0-9@]+)*|[^\W\d_a-z]+")


def parse(text: str, today: date) -> ParsedClause | None:
    """Returns the parts of a clause, or None if it has none of the known forms."""
    simplified = _FINAL_PARTICLES.sub("", text)
    undated = _without_dates(simplified, today)
    parsed = (
        _parse_predicate(undated, has_ended=bool(_MARKS_ENDING.search(text)))
        or _parse_thing_is_value(_strip_adverbs(simplified), today)
        or _apply_first_rule(patterns.INSTRUCTIONS, undated)
    )
    if not parsed:
        return None
    traits = parsed.traits
    if _MARKS_CHANGE.search(text):
        traits |= Trait.CHANGE
    if _MARKS_ADDITION.search(text):
        traits |= Trait.ADDITION
    return parsed._replace(traits=traits)


def tense_of(text: str, today: date) -> Tense | None:
    """Returns whether a clause tells what the speaker did or will do, or None if it tells neither.

    Chinese verbs have no tense, so the clause's date decides if it can.
    """
    undated = _strip_adverbs(_without_dates(text, today))
    subject = _SUBJECT.match(undated)
    predicate = undated[subject.end() :] if subject else undated
    is_no_action = len(predicate) < 2 or re.search("[你您]|觉得|感觉|心情|^[想不没的]", predicate)
    is_speakers = not subject["relative"] if subject else re.match("[去跟和刚]|.了", predicate)
    if is_no_action or not is_speakers:
        return None
    period = first_period(text, today, future=False)
    if period and not period.yearly and not period.first <= today.toordinal() < period.end:
        return "past" if period.end <= today.toordinal() else "future"
    if _FUTURE.match(predicate):
        return "future"
    return "past" if re.search("[了过]", predicate) else None


def shape_of(value: str, today: date) -> str:
    """Returns whether a value is a "time", a "day" or a "number". Anything else is a "name"."""
    marked = with_date_placeholders(value, today)
    return next((shape for shape, pattern in _SHAPES if pattern.search(marked)), "name")


def value_words(value: str) -> Words:
    """Returns what tells one value from another: its characters, and pairs of them to keep their order."""
    value = _NUMERAL.sub(lambda numeral: f" {parse_number(numeral[0])} ", value)
    # A time may come before the subject or after it, so it must form no pair with its neighbours.
    value = normalize(_TIME_OF_HABIT.sub(r" \g<0> ", value))
    runs = _RUN.findall(_LIGHT_WORDS.sub(" ", value.replace(",", ""))) or _RUN.findall(value)
    words: set[str] = set()
    for run in runs:
        words.update([run] if run.isascii() else [*run, *(left + right for left, right in pairwise(run))])
    return frozenset(words)


def _without_dates(text: str, today: date) -> str:
    return _DATE_PHRASE.sub("", with_date_placeholders(text, today))


def _strip_adverbs(text: str) -> str:
    """Returns the text without its leading adverbs. At the very start, 本人 is the subject and stays."""
    adverbs = _ADVERBS.match(text)
    return text[adverbs.end() :] if adverbs and not text.startswith("本人") else text


def _parse_predicate(text: str, has_ended: bool) -> ParsedClause | None:
    """Parses a clause that says something of a person. `has_ended` is set by words such as 不再."""
    formerly = _FORMERLY.match(text)
    text = _strip_adverbs(text[formerly.end() :] if formerly else text)
    if match := _SUBJECT.match(text):
        subject = _canonical_relative(match["relative"]) if match["relative"] else ""
        predicate = (match["before"] or "") + _strip_adverbs(text[match.end() :])
    elif match := _TOPIC_FIRST.fullmatch(text):
        subject, predicate = "", _strip_adverbs(match["rest"]).replace("腻", "腻了") + match["value"]
    elif name := leading_chinese_name(text):
        subject, predicate = name, _strip_adverbs(text[len(name) :])
    else:
        # People drop the 我 before a short piece of news, and before 倾向. Some verbs are more often orders.
        if len(text) > 12 or text.startswith(("换成", "停止", "开始", "去", "到", "成", "改")):
            return None
        parsed = _apply_first_rule(patterns.PREDICATES, "以前" + text if formerly else text)
        is_news = parsed and parsed.traits & (Trait.CHANGE | Trait.TASK_SCOPED) and parsed.attribute != "aim"
        return parsed if is_news else None
    if formerly or _FORMERLY.match(predicate):
        predicate = "以前" + _strip_adverbs(_FORMERLY.sub("", predicate, count=1))
    if subject:
        parsed = _apply_first_rule(patterns.PREDICATES, predicate, subject)
        return parsed and parsed._replace(type="fact")  # another person's preference does not bind the agent
    given_up = patterns.GIVEN_UP if has_ended else []
    return _apply_first_rule([*patterns.PREDICATES, *patterns.HABITS, *given_up], predicate)


def _canonical_relative(word: str) -> str:
    """Returns a subject that is the same for 妈 and 妈妈, or for 男友 and 男朋友."""
    word = word.removeprefix("家")
    return f"我{word[0]}{word[-1]}"


def _apply_first_rule(rules: Iterable[StatementRule], text: str, subject: str = "") -> ParsedClause | None:
    """Parses a clause by the first rule that matches. Returns None if none does, or its value is useless."""
    for rule in rules:
        match = rule.pattern.fullmatch(text)
        if not match:
            continue
        value, old = match["value"] or "", match.groupdict().get("old") or ""
        attribute = rule.attribute or f"{rule.type} {match['attribute']}"
        if value.isspace() or (attribute != "order" and _VAGUE_VALUE.match(value)):
            return None
        if attribute == "home" and re.search("工位|座位|办公室|酒店|宾馆|医院|^在?院", value):
            return None  # a desk, a hotel or a hospital is no home
        shape = _place_shape(value) if attribute == "home" else ""
        return ParsedClause(subject, attribute, rule.type, value, old, rule.traits, shape)
    return None


def _place_shape(place: str) -> str:
    """Returns how narrow a place is: "0" for a country, "1" for a town, and "2" for a street or a house."""
    if re.search(r"[区路街楼号室层家房舍]$|附近|旁边|公寓|[0-9]", place):
        return "2"
    return "0" if re.fullmatch(patterns.COUNTRIES, place) else "1"


def _parse_thing_is_value(text: str, today: date) -> ParsedClause | None:
    """Parses a clause such as 预算是500.

    For most things, only a specific value is kept: a time, a day or a number.
    """
    if (due := _DUE.fullmatch(text)) and shape_of(due["value"], today) == "day":
        text = f"{due['thing']}截止日期是{due['value']}"
    match = _THING_IS_VALUE.fullmatch(text) or _MY_THING_IS_VALUE.fullmatch(text)
    if not match or _VAGUE_VALUE.match(match["value"]) or "你" in match["thing"]:
        return None
    groups = match.groupdict()
    thing = re.sub("^(?:新|现在|正确|这次)的?|的", "", _without_dates(match["thing"], today))
    value, old = match["value"], groups.get("old") or groups.get("was") or ""
    is_speakers, verb = bool(match["speaker"]), text[match.start("value") - 1]
    if thing.endswith("目标"):
        return ParsedClause("", "aim", "goal", value, "", Trait.TASK_SCOPED) if is_speakers else None

    shape = shape_of(value, today)
    noun = groups.get("limit") or groups.get("single") or groups.get("appointment")
    takes_a_name = verb == "叫" or (noun and (is_speakers or match["changed"] or "地" in thing))
    if shape == "name" and (not takes_a_name or re.search("[很太挺不]|有点|问题|的$", value)):
        return None  # a remark about the thing, and not its value

    is_relatives = bool(re.match(patterns.RELATIVE + ".", thing))
    is_constraint = bool(groups.get("limit")) and not is_relatives
    traits = Trait.NONE
    if groups.get("limit") or (groups.get("single") and is_speakers):
        traits |= Trait.SINGLE
    if match["changed"] or old:
        traits |= Trait.CHANGE
    if is_constraint or not is_speakers:
        traits |= Trait.TASK_SCOPED

    if noun == "公司" and verb == "在":  # says where the company is, and not which it is
        thing, noun = f"{thing}地址", "地址"
    attribute, about = thing, ""
    if noun and noun != "名字" and thing not in patterns.SYNONYMS and not is_relatives:
        attribute, about = noun, thing.removesuffix(noun)
    attribute = patterns.SYNONYMS.get(attribute, attribute)
    if shape == "name" and verb == "在" and groups.get("single") and not attribute.endswith("地址"):
        attribute += " whereabouts"  # 我的经理在休假 does not say who the manager is
    if re.search("不低于|不少于|至少|最少|最低|以上", value):
        attribute += " at least"  # a floor and a ceiling can both hold
    return ParsedClause(
        "", attribute, "constraint" if is_constraint else "fact", value, old, traits, shape, about
    )
