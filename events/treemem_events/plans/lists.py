"""Finds the numbered lists and the checklists in a message, with the status that each line shows."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

from treemem_events.plans.numbering import ListedStep
from treemem_schemas.fields import StepStatus

MAX_TITLE_CHARS = 300
CHINESE_NUMBER = "[一二三四五六七八九十]{1,3}"
_CHINESE_DIGITS = "一二三四五六七八九"
_SIGNS: dict[StepStatus | None, str] = {
    "done": r"\[[xX✓✔√]\]|[✅✔✓☑☒√]",
    "doing": r"\[[~>/]\]|[🔄⏳🚧▶]",
    "failed": r"\[!\]|[❌✗✘]",
    "skipped": r"\[-\]|⏭",
    None: r"\[ ?\]|[☐⬜□🔲]",
}
_WORDS: dict[StepStatus | None, str] = {
    "done": "done|completed?|finished|已?完成|已做完",
    "doing": "doing|in[ -_]progress|ongoing|current|next|进行中|正在进行",
    "failed": "failed|blocked|已?失败",
    "skipped": "skipped|not needed|已?跳过",
    None: "to ?do|pending|not started|待办|待完成|未完成|未开始",
}
_SIGN = "|".join(_SIGNS.values())
_WORD = "|".join(_WORDS.values())
_LINE = re.compile(
    r"(?P<indent> *)(?:#{1,6} (?:[\U0001f300-\U0001faff✍⚙]\ufe0f? (?![ \[]))?|[-*+•] )?\**"
    rf"(?:(?P<first_sign>{_SIGN})\ufe0f? ?\**)?"
    r"(?:(?:(?:step|phase|步骤|阶段) ?|第 ?|[(（])?"
    r"(?:(?P<dotted>[1-9]\d?(?:\.[1-9]\d?)+)(?:[.):：、]|(?=[^\d\x00-\x7f])| )"
    rf"|(?P<number>\d{{1,3}}|{CHINESE_NUMBER})(?: ?步[:：、，. ]|[):：、）．]|\.(?!\d)| [-–—] |\ufe0f?⃣))"
    r"|(?P<circled>[①-⑳])|(?P<letter>[a-h])[.)] )?"
    rf"\** *(?:(?P<sign>{_SIGN})\ufe0f?(?!\())?(?P<title>.*)",
    re.IGNORECASE,
)
_TRAILING_STATUS = re.compile(
    rf"(?:(?P<sign>{_SIGN})\ufe0f? ?(?:{_WORD})?"
    rf"|(?:[(（\[]| [-–—] |——|[:：←→] ?)(?P<word>{_WORD})[)）\]]?)[.。]?$",
    re.IGNORECASE,
)
_INTRODUCTION_LINES = 2


@dataclass
class MessageList:
    """Holds one list, and the lines that lead up to it."""

    introduction: str
    steps: list[ListedStep] = field(default_factory=list)
    line_numbers: list[int] = field(default_factory=list)
    # How many of its lines have a box, a tick or a word that says how far they have got.
    status_count: int = 0
    last_number: int | None = None
    indents: list[int] = field(default_factory=list)


def to_number(text: str) -> int:
    """Returns the value of a number in digits, or in Chinese characters below a hundred."""
    if text.isdecimal():
        return int(text)
    tens, has_ten, ones = text.rpartition("十")
    value = _CHINESE_DIGITS.find(ones[:1]) + 1 if ones else 0
    return value + (10 * (_CHINESE_DIGITS.find(tens[:1]) + 1) if has_ten else 0)


def lists_in(lines: list[str]) -> Iterator[MessageList]:
    """Yields each list. A numbered one starts at 1, and goes on past other text while its numbers do."""
    current: MessageList | None = None
    prose: list[str] = []
    is_interrupted = False
    for line_number, line in enumerate(lines):
        match = _LINE.match(line.expandtabs(4)[: 2 * MAX_TITLE_CHARS])
        if not (match and _is_item(match, current)):
            if line.strip():
                prose = [*prose, line.strip()][-_INTRODUCTION_LINES:]
                is_interrupted = is_interrupted or not line.startswith((" ", "\t", "#", "**"))
            continue
        number = _number_of(match)
        if not (current and _continues(current, match, number, is_interrupted)):
            if match["dotted"] or number not in (None, 1):
                continue
            if current:
                yield current
            current = MessageList("\n".join(prose))
        _add_item(current, match, number)
        current.line_numbers.append(line_number)
        prose, is_interrupted = [], False
    if current:
        yield current


def _is_item(match: re.Match[str], current: MessageList | None) -> bool:
    if match["title"].endswith((":", "：")) and not (match["number"] or match["dotted"] or match["sign"]):
        return False  # a tick may decorate the line that introduces a list
    has_marker = any(match[name] for name in ("first_sign", "dotted", "number", "circled", "sign"))
    is_lettered_child = bool(match["letter"] and current and current.last_number)
    return (has_marker or is_lettered_child) and any(map(str.isalpha, _title_and_status(match)[0]))


def _number_of(match: re.Match[str]) -> int | None:
    if match["circled"]:
        return int(unicodedata.numeric(match["circled"]))
    return to_number(match["number"]) if match["number"] else None


def _is_nested(current: MessageList, match: re.Match[str]) -> bool:
    return bool(match["letter"]) or len(match["indent"]) > current.indents[0] + 1


def _continues(current: MessageList, match: re.Match[str], number: int | None, is_interrupted: bool) -> bool:
    """Returns whether a line belongs to the list that is being read."""
    if match["dotted"]:
        return int(match["dotted"].partition(".")[0]) == current.last_number
    if _is_nested(current, match):
        return True
    if number is None:
        return not is_interrupted
    # Markdown lets every line have the number 1.
    return number - 1 == current.last_number or (number == current.last_number == 1 and not is_interrupted)


def _add_item(current: MessageList, match: re.Match[str], number: int | None) -> None:
    indent, deepest = len(match["indent"]), current.steps[-1].level + 1 if current.steps else 0
    if match["dotted"]:
        level = match["dotted"].count(".")
    elif current.steps and _is_nested(current, match):
        level = max(1, sum(earlier + 1 < indent for earlier in current.indents))
    else:  # a box under a numbered heading is one of its parts
        level = int(number is None and current.last_number is not None)
        current.last_number = number or current.last_number
    level = min(level, deepest)
    current.indents = [*current.indents[:level], indent]
    title, statuses = _title_and_status(match)
    current.steps.append(ListedStep(level, title, statuses[0] if statuses else None))
    current.status_count += bool(statuses)


def _title_and_status(match: re.Match[str]) -> tuple[str, list[StepStatus | None]]:
    """Returns a line's title without markup, and each status that it shows. An empty box shows None."""
    title = " ".join(match["title"].replace("**", "").split())
    shown = [sign for sign in (match["first_sign"], match["sign"]) if sign]
    if trailing := _TRAILING_STATUS.search(title):
        shown.append(trailing["sign"] or trailing["word"])
        title = title[: trailing.start()]
    statuses = [
        status
        for text in reversed(shown)
        for status in _SIGNS
        if re.fullmatch(f"{_SIGNS[status]}|{_WORDS[status]}", text, re.IGNORECASE)
    ]
    if title.startswith("~~") and title.rstrip(" .。").endswith("~~"):
        statuses.append("done")
    return clean_title(title.replace("~~", "")), statuses


def clean_title(title: str) -> str:
    """Returns a title on one line, without the punctuation that ends it, and cut if it is very long."""
    title = " ".join(title.split()).rstrip(" .,;:。，；：-–—")
    return title if len(title) <= MAX_TITLE_CHARS else f"{title[:MAX_TITLE_CHARS]}…"
