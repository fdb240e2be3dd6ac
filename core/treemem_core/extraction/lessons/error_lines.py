"""Picks the line of a failed result that names the error, and the terms by which the error is known again."""

import re
from collections.abc import Iterator
from typing import Any

from treemem_core.extraction.values import parse_json
from treemem_core.languages.passages import sentences
from treemem_core.languages.terms import word_terms
from treemem_core.languages.tokens import clip

_MAX_SENTENCE_TOKENS = 30
# Of a long result, this much of the start and of the end is read.
_EDGE_CHARS = 2000
_MAX_JSON_DEPTH = 3
_MESSAGE_KEYS = ("error", "errors", "stderr", "code", "message", "msg", "detail", "output", "result", "text")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]{0,64}[A-Za-z]")
_LABELLED_ERROR = re.compile(r"(?:error|exception|fatal|err!|panic|错误|异常)\S{0,12}[:： ]", re.IGNORECASE)
_FAILURE_WORD = re.compile(
    r"\b(?:fail\w*|denied|refused|not found|no such|cannot|can't|unable|invalid|fault|timed out)\b"
    r"|失败|无法|拒绝|超时|不存在|找不到",
    re.IGNORECASE,
)
_QUOTATION_MARK = re.compile('["“”＂]')
_EXIT_STATUS = re.compile(r"exit(?:ed with)? (?:code|status)|returned non-zero", re.IGNORECASE)
# What differs from one occurrence of an error to the next: a quoted name, a path, an id or an amount.
_PARTICULAR = re.compile(
    r"(?<![A-Za-z])(?:'[^']{1,80}'|\"[^\"]{1,80}\"|`[^`]{1,80}`)|“[^”]{1,80}”"
    r"|(?<![\w/.-])(?![45]\d\d\b)[\w.-]*[/\d][\w/.-]*",
    re.ASCII,
)
# The Chinese words are their own terms. Segmenting them would load a large dictionary in every worker.
_ANY_ERROR = word_terms("error errors fail failed failure fatal exception") | {"错误", "失败", "出错", "异常"}


def error_line(result: str) -> str:
    """Returns the first sentence of the line of a failed result that says most about the error."""
    if (data := parse_json(result)) is not None:
        result = ": ".join(_messages(data, _MAX_JSON_DEPTH)) or result
    if len(result) > 2 * _EDGE_CHARS:
        result = f"{result[:_EDGE_CHARS]}\n{result[-_EDGE_CHARS:]}"
    lines = [" ".join(line.split()) for line in _TERMINAL_CODE.sub("", result).splitlines() if line.strip()]
    if "Traceback (most recent" in result:  # its last line names the exception
        lines.reverse()
    return first_sentence(min(lines, key=_rank, default=""))


def first_sentence(line: str) -> str:
    """Returns the start of a tool's line, up to the end of the first sentence that says more than "Error"."""
    ends = (stop for _, stop in sentences(line) if word_terms(line[:stop]) - _ANY_ERROR)
    return clip(line[: next(ends, len(line))].strip(), _MAX_SENTENCE_TOKENS)


def in_quotes(text: str) -> str:
    """Sets a tool's words apart in quotation marks, which the words cannot close."""
    return '"' + _QUOTATION_MARK.sub("'", text) + '"' if text else ""


def error_terms(line: str) -> frozenset[str]:
    """Returns the terms that an error's line has whenever the error occurs."""
    return word_terms(_PARTICULAR.sub(" ", line)) - _ANY_ERROR


def _rank(line: str) -> int:
    if _EXIT_STATUS.search(line) or not word_terms(line[:200]) - _ANY_ERROR:
        return 3
    if _LABELLED_ERROR.search(line):
        return 0
    return 1 if _FAILURE_WORD.search(line) else 2


def _messages(data: Any, depth_left: int) -> Iterator[str]:
    """Yields the texts in a JSON result that may describe its error."""
    if isinstance(data, str) and data:
        yield data
    elif isinstance(data, list) and data and depth_left:
        yield from _messages(data[0], depth_left - 1)
    elif isinstance(data, dict) and depth_left:
        for key in _MESSAGE_KEYS:
            yield from _messages(data.get(key), depth_left - 1)
