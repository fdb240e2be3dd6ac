"""Reads an agent's remarks on its progress, such as "2.1 is done".

It finds each mention of a step, and takes the status from the words of the clause around it.
"""

import re
from collections.abc import Iterator

from treemem_events.plans.lists import CHINESE_NUMBER, to_number
from treemem_events.plans.sentences import plain, statements
from treemem_schemas.events import StepMark
from treemem_schemas.fields import StepStatus

_MAX_RANGE = 50
_MAX_CLAUSE_CHARS = 100
_CARDINALS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_SPELLED = re.compile(
    rf"\b(?:steps? (?P<cardinal>{'|'.join(_CARDINALS)})|(?:the )?(?P<ordinal>{'|'.join(_ORDINALS)}) step"
    rf"|(?:the )?first (?P<count>{'|'.join(_CARDINALS)}|[2-9]) steps)\b"
    r"|前 ?(?P<chinese>[两2-9三四五六七八九]) ?步",
    re.IGNORECASE,
)
_NUMBER = rf"(?:[1-9][0-9]{{0,2}}(?:\.[1-9][0-9]?){{0,7}}(?!\.?[0-9])|{CHINESE_NUMBER})"
_RANGE = r" ?(?:[-–~到至]|to|through) ?"
_NAME = r"(?:(?:sub-?)?(?:step|phase|item|task)s? ?#?|步骤 ?|阶段 ?|第 ?|#)"
_ONE = rf"{_NAME}?{_NUMBER}(?: ?步)?"
_MORE = rf"(?:{_RANGE}|,? and | ?[&、和与及] ?){_ONE}|, {_NUMBER}(?=,| and )"
_MENTION = re.compile(rf"(?<![A-Za-z0-9.]){_ONE}(?:{_MORE}){{0,20}}", re.IGNORECASE)
_IS_NAMED = re.compile(r"step|phase|item|task|步骤|阶段|第.+步", re.IGNORECASE)

# The first of these that a clause has decides. None stands for work that is not done yet, or only imagined.
_CUES: list[tuple[StepStatus | None, str]] = [
    (None, r"\b(?:(?:will|would|should|must|can|to) be|depends?|requires?|hold(?:ing)? off)\b"
        r"|(?:完成|做完|结束)(?:之?后|再|前|时)"),
    ("skipped", r"\bskip(?!\w* (?:ahead |straight )?to\b)"
        r"|\bdropp|(?:\bnot|n['’]t|no longer) (?:needed|necessary|required)|unnecessary|⏭"
        r"|(?<![不能要])(?:跳过|略过)|不[用需必]|无需"),
    ("failed", r"\b(?:fail(?:ed|s|ing)|blocked|stuck|errored|timed out|crashed|broke"
        r"|(?:hit|got|gave|threw) an? error|unsuccessful|unable to"
        r"|could(?: not|n['’]t)|did(?: not|n['’]t) (?:work|pass|go through))\b|[❌✗]"
        r"|失败|受阻|卡[在住]|报错|出错|挂了|[没未]能?(?:跑通|通过|成功)|无法|不通"),
    (None, r"\b(?:not|never|yet|almost|nearly|half)\b|n['’]t\b|[没未不]|一半|部分|快要?(?:完成|做完)"),
    ("done", r"\b(?:done|completed|(?:is|are|now|['’]s) complete|complete$|finished|succeeded|passed"
        r"|wrapped up|out of the way|(?:takes?|took|taken) care of|sorted|checked off|in place|ok)\b|[✅✔✓]"
        r"|完成|完毕|[做跑弄改写搞]?完[了啦]|做完|搞定|结束|成功|通过|[做弄改]好"),
    ("doing", r"\b(?:in progress|underway|next|now|on ?to|on$"
        r"|(?:mov|go|skip|skipp|jump)(?:e|ing)?(?: \w+)? (?:to|into)|doing"
        r"|start|begin|kick(?:ing)? off|work(?:ing)? (?:on|through)|proceed|continu|tackl|retry|resum"
        r"|running)"
        r"|[🔄⏳]|进行|正在|接下来|下一步|下面|现在|开始|继续|进入|着手|重试|转到|接着"),
]  # fmt: skip
_COMPILED_CUES = [(status, re.compile(pattern, re.IGNORECASE)) for status, pattern in _CUES]
_CLAUSE_BREAK = re.compile(r"[,;，；🎉🙌🚀👍]|\b(?:and|but|so|since|because|while)\b", re.IGNORECASE)
_ASIDE = re.compile(r"^ ?[(（](?!done|已完成)[^()（）]{1,100}[)）]")
_STARTS_A_TITLE = re.compile(r" ?(?:[:：—–]|- )")
_CONDITION = re.compile(
    r"\b(?:if|once|when|after|until|before|unless|then|later|suppose|whether|thought|assumed?|logs?|says|shows)\b"
    r"|是否|以为|日志|如果|一旦|等到?|假如|然后|之后|稍后",
    re.IGNORECASE,
)
# A number without the word "step" must stand alone beside its cue, or "Starting 3 workers" would be a mark.
_BEFORE_A_BARE_NUMBER = re.compile(
    r"(?:^|\b(?:is|to|on|with|up|next|now|finished|completed|skipping|starting|start|doing)"
    r"|[:：]|[^\x00-\x7f]) ?$",
    re.IGNORECASE,
)
_AFTER_A_BARE_NUMBER = re.compile(
    r"(?:['’]s| ?(?:is|are|was|has been|now|also|all|both|[-–—:：]|已经?|都|也|执行)){0,4} ?"
    r"(?:done|completed?|finished|failed|skipped|blocked|next|in progress|完成|做完|搞定|失败|跳过|进行中)?"
    r"(?: now| too| as well|[了啦])?(?:\W*$| ?[(（:：—–])",
    re.IGNORECASE,
)


def marks_in(lines: list[str]) -> Iterator[StepMark]:
    """Yields the status that each remark gives a step, in order. Questions and conditions give none."""
    for line in map(plain, lines):
        for sentence in statements(_SPELLED.sub(_in_digits, line)):
            for mention in _MENTION.finditer(sentence):
                if status := _status_of(mention):
                    numbers = _numbers_in(mention[0])
                    for number in numbers[:1] if status == "doing" else numbers:
                        yield StepMark(step=number, status=status)


def _in_digits(match: re.Match[str]) -> str:
    """Rewrites "the second step" as "step 2", and "the first three steps" as "steps 1-3"."""
    word = (match[match.lastgroup or 0]).lower().replace("两", "二")
    words = _ORDINALS if match["ordinal"] else _CARDINALS
    number = words.index(word) + 1 if word in words else to_number(word)
    return f"steps 1-{number} " if match["count"] or match["chinese"] else f"step {number}"


def _status_of(mention: re.Match[str]) -> StepStatus | None:
    """Returns the status that the clause around a mention gives its steps."""
    sentence, start, end = mention.string, mention.start(), mention.end()
    before = _CLAUSE_BREAK.split(sentence[max(0, start - _MAX_CLAUSE_CHARS) : start])[-1].strip()
    rest = _ASIDE.sub("", sentence[end : end + 2 * _MAX_CLAUSE_CHARS])
    after = _CLAUSE_BREAK.split(rest)[0]
    if re.match("/[0-9]", rest):  # a program's own count, such as "Step 2/7"
        return None
    is_named = bool(_IS_NAMED.search(mention[0]))
    if not (is_named or _may_be_a_step(mention[0], before, after)):
        return None
    if _CONDITION.search(sentence, max(0, start - _MAX_CLAUSE_CHARS), start):
        return None
    is_title = bool(_STARTS_A_TITLE.match(after)) and len(after.split()) > 3
    # What a title says, as in "Step 2: Fix the failed build", is no status. Only a sign at its end is.
    said_after = after[-2:] if is_title else after.rstrip(" .!。！")
    (early, has_early_cue), (late, has_late_cue) = _cue_in(before), _cue_in(said_after)
    if has_early_cue and (early != "doing" or not has_late_cue):
        return early
    if has_late_cue:  # it decides in "Now step 2 is done"
        return late
    is_heading = is_named and not any(map(str.isalpha, sentence[:start])) and _STARTS_A_TITLE.match(after)
    return "doing" if is_heading else None


def _may_be_a_step(number: str, before: str, after: str) -> bool:
    """Returns whether a bare number names a step, and does not count something, as in "3 failed"."""
    if not (number[0].isdecimal() or number[0] == "#") or "步" in number:
        return False
    if not (_BEFORE_A_BARE_NUMBER.search(before) and _AFTER_A_BARE_NUMBER.match(after)):
        return False
    return "." in number or "#" in number or not re.match(r" ?(?:failed|skipped|completed|失败|跳过)", after)


def _cue_in(words: str) -> tuple[StepStatus | None, bool]:
    """Returns the status that some words give, and whether they have any cue at all."""
    return next(((status, True) for status, cue in _COMPILED_CUES if cue.search(words)), (None, False))


def _numbers_in(mention: str) -> list[str]:
    """Returns the numbers that a mention names, with those in between for a range such as "2.1 to 2.3"."""
    numbers: list[str] = []
    for match in re.finditer(rf"(?P<range>{_RANGE})?{_NAME}?(?P<number>{_NUMBER})", mention, re.IGNORECASE):
        parent, dot, last = match["number"].rpartition(".")
        first = stop = to_number(last)
        if match["range"] and numbers and numbers[-1].rpartition(".")[0] == parent:
            first = max(int(numbers[-1].rpartition(".")[2]) + 1, stop - _MAX_RANGE)
        numbers += [f"{parent}{dot}{part}" for part in range(first, stop + 1) if part]
    return numbers
