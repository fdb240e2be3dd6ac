"""Reads an agent's remarks on its progress, such as "2.1 is done", and on what it has found out."""

import re
from collections.abc import Iterator

from treemem_events.plans.lists import CHINESE_NUMBER, to_number
from treemem_schemas.events import StepMark
from treemem_schemas.fields import StepStatus

_MAX_FINDING_CHARS = 600
_MAX_LINE_CHARS = 4000
_MAX_RANGE = 50
_NUMBER = rf"(?:[1-9][0-9]{{0,2}}(?:\.[1-9][0-9]?){{0,7}}(?!\.?[0-9])|{CHINESE_NUMBER})"
_RANGE = r" ?(?:[-–~到至]|to|through) ?"
_ONE = rf"(?:(?:(?:sub-?)?steps?|phases?|items?|tasks?|步骤|第) ?#?)?{_NUMBER}(?: ?步)?"
_STEPS = rf"(?P<steps>{_ONE}(?:(?:{_RANGE}|, (?:and )?| and | ?[&、和与及] ?){_ONE}){{0,20}})"
_NAMED = re.compile("step|phase|item|task|步", re.IGNORECASE)
_ASIDE = r"(?: ?[(（][^()（）]{1,100}[)）])?"
_LINK = (
    r"(?: ?(?:is|are|was|were|has|have|been|now|all|both|also|already|finally|[-–—:：]|已经?|都|均|也|全部))"
    r"{0,6} ?"
)
_SPEAKER = (
    r"(?:(?:I|we)(?:['’](?:ve|m|ll|re)| have| am| will| are)? |let(?: me|['’]s) |我们?)?(?:now |just |also )?"
)
# What is said after a step's number, and what is said before it.
_AFTER: dict[StepStatus, str] = {
    "done": r"(?:done|completed?|finished)\b|[✅✔✓]|(?:完成|做完|搞定|结束)(?![后之再的时度])",
    "failed": r"(?:failed|blocked|did(?: not|n['’]t) work)\b|❌|失败(?![后的时])|受阻",
    "skipped": r"(?:skipped|not needed|unnecessary)\b|跳过|不需要",
    "doing": r"(?:in progress|underway|(?:up )?next)\b|(?:正在)?进行中|正在进行",
}
_BEFORE: dict[StepStatus, str] = {
    "done": r"(?:finished|completed|done)(?: with|:)?|[✅✔✓]\ufe0f?"
    r"|(?:已经?|刚刚?)?(?:完成|做完|搞定)了?[:：]?",
    "failed": r"failed(?: at| on|:)|(?:stuck|blocked) (?:at|on)|卡在",
    "skipped": r"skip(?:ping|ped)?:?|(?:已经?|先)?跳过了?",
    "doing": r"(?:up )?next(?: up| step)?(?: is|[:,])?|now(?: on| for|[:,])?|on ?to|retry(?:ing)?"
    r"|(?:mov(?:e|ing)|go(?:ing)?)(?: on)? ?to|(?:start|begin)(?:n?ing|ed)?(?: on| with)?|work(?:ing)? on"
    r"|(?:proceed|continu)(?:e|ing)? (?:to|with)|do(?:ing)?|tackl(?:e|ing)"
    r"|(?:接下来|下一步|下面|现在|正在|开始|继续|进入)(?:我们?|是|要|来|做|进行|执行|开始|处理|进入|[:：，]){0,4}",
}
_CLAUSE_START = r"(?:^|(?<=[,;，；—–])|(?<= -)|(?<=\band|\bbut|\bnow)|(?<=\bso)|(?<=\bnext|\bwith)) ?"
_REMARKS = [
    *((s, re.compile(rf"{_CLAUSE_START}{_STEPS}{_ASIDE}{_LINK}(?:{w})", re.I)) for s, w in _AFTER.items()),
    *((s, re.compile(rf"{_CLAUSE_START}{_SPEAKER}(?:{w}) ?{_STEPS}", re.I)) for s, w in _BEFORE.items()),
]
_HEADING = re.compile(rf"(?P<steps>{_ONE}) ?[:：–—-] ?\S", re.IGNORECASE)
# Without the word "step", a number must end its clause, or "Starting 3 workers" would start step 3.
_ENDS_A_BARE_NUMBER = re.compile(r" ?(?:$|[.,;:!(—–。，；：！（了]|- |now\b|next\b|and\b)", re.IGNORECASE)
_NOT_A_REPORT = re.compile(
    r"\b(?:if|once|when|after|until|before|unless|then|later|suppose)\b"
    r"|如果|一旦|等到?|假如|然后|之后|稍后",
    re.I,
)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_DECORATION = re.compile(r"\*\*|^[\s#>*+•-]+")

_LABEL = re.compile(
    r"(?:(?:the )?(?:root[ -]cause(?: found| identified)?|(?:likely )?cause|(?:key )?findings?|conclusion"
    r"|diagnosis|decision)|根因|根本原因|(?:问题|失败|故障)?原因|结论|(?:关键)?发现|诊断)(?: ?[:：]|$)",
    re.IGNORECASE,
)
_STATES_A_CAUSE = re.compile(
    r"\b(?:cause (?:is|was|turned out)|(?:problem|issue|bug|culprit|reason) (?:is|was) (?:that|in|an?|the)"
    r"|(?:is|was|are|were) (?:\w+ )?caused by|turn(?:s|ed) out|found (?:it|the (?:bug|cause|problem|issue|root cause)) ?[:—–-]"
    r"|I (?:found|discovered|confirmed) that|(?:fails?|failed|failing|breaks?|crash(?:es|ed)?) because)"
    r"|(?:根因|原因)(?:就?是|在于|找到了[:：，])|问题(?:出在|在于)|是(?:因为|由于?).{1,80}(?:导致|引起|造成)|我发现",
    re.IGNORECASE,
)
_IS_A_GUESS = re.compile(
    r"\b(?:if|whether|let me|let['’]s|I['’]ll|unknown|unclear|not (?:yet|sure))\b"
    r"|是否|如果|不确定|不清楚|未知|什么",
    re.IGNORECASE,
)


def marks_in(lines: list[str]) -> Iterator[StepMark]:
    """Yields the status that each remark gives a step, in order. Questions and conditions give none."""
    for line in map(_plain, lines):
        for sentence in _statements(line):
            found = [
                (match.start("steps"), match["steps"], status)
                for status, pattern in _REMARKS
                for match in pattern.finditer(sentence)
                if _is_about_a_step(match) and not _NOT_A_REPORT.search(sentence, 0, match.start("steps"))
            ]
            if not found and (heading := _HEADING.match(sentence)) and _NAMED.search(heading["steps"]):
                found = [(0, heading["steps"], "doing")]
            # "Now 2 is done" fits two patterns, and what follows the number decides.
            by_place = {start: (steps, status) for start, steps, status in reversed(found)}
            for _, (steps, status) in sorted(by_place.items()):
                numbers = _numbers_in(steps)
                for number in numbers[:1] if status == "doing" else numbers:
                    yield StepMark(step=number, status=status)


def findings_in(lines: list[str]) -> Iterator[str]:
    """Yields each sentence that states a cause, and each passage under a label such as "Root cause:"."""
    label = None
    for line in filter(None, map(_plain, lines)):
        if label:
            yield _clipped(f"{label.rstrip(':： ')}: {line}")
            label = None
            continue
        sentences = _statements(line)
        for index, sentence in enumerate(sentences):
            if (match := _LABEL.match(sentence)) and match.end() == len(line):
                label = line
            elif match:
                yield _clipped(" ".join(sentences[index:]))
                break
            elif _STATES_A_CAUSE.search(sentence) and not _IS_A_GUESS.search(sentence):
                yield _clipped(sentence)


def _plain(line: str) -> str:
    return " ".join(_DECORATION.sub("", line[:_MAX_LINE_CHARS]).split())


def _statements(line: str) -> list[str]:
    return [part for part in _SENTENCE_BREAK.split(line) if part and not part.endswith(("?", "？", "吗"))]


def _clipped(text: str) -> str:
    return text if len(text) <= _MAX_FINDING_CHARS else f"{text[:_MAX_FINDING_CHARS]}…"


def _is_about_a_step(match: re.Match[str]) -> bool:
    """Returns whether a remark's number names a step, and does not count something, as "3 failed" may."""
    steps = match["steps"]
    if _NAMED.search(steps):
        return not re.fullmatch(rf"{_NUMBER} ?步", steps)  # that counts steps
    if match.end("steps") < match.end():
        return "." in steps or bool(re.match(r" (?:is|are) | ?已", match.string[match.end("steps") :]))
    return steps[0].isdecimal() and bool(_ENDS_A_BARE_NUMBER.match(match.string, match.end()))


def _numbers_in(steps: str) -> list[str]:
    """Returns the numbers that a phrase names, with those in between for a range such as "2.1 to 2.3"."""
    numbers: list[str] = []
    for match in re.finditer(rf"(?P<range>{_RANGE})?(?:steps? |第)?(?P<number>{_NUMBER})", steps, re.I):
        parent, dot, last = match["number"].rpartition(".")
        first = stop = to_number(last)
        if match["range"] and numbers and numbers[-1].rpartition(".")[0] == parent:
            first = max(int(numbers[-1].rpartition(".")[2]) + 1, stop - _MAX_RANGE)
        numbers += [f"{parent}{dot}{part}" for part in range(first, stop + 1) if part]
    return numbers
