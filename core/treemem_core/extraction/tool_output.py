"""Finds what a tool's result holds besides its wording: an exit code, or text that is only passed on."""

import re
from typing import Any

from treemem_core.extraction.values import parse_json

# How much of the start and of the end of a result, and of a command, is read.
_EDGE_CHARS = 400
_MAX_JSON_DEPTH = 3
_MAX_COMMANDS = 100
_EXIT_CODE = (
    r"(?:exit(?:ed with)?[ _]?(?:code|status)|return[ _]?code|退出码|返回码)[:：=> ]{1,3}(-?\d{1,10})\b"
)
# A harness reports the code on a line of its own above the output, or as the last thing below it.
_EXIT_CODE_ABOVE = re.compile(
    rf"(?:[\w ]{{1,30}}: [^\n]*\n){{0,3}}\W{{0,3}}(?:error: |process |command ){{0,2}}"
    rf"{_EXIT_CODE}[^\n]{{0,20}}\n",
    re.IGNORECASE,
)
_EXIT_CODE_BELOW = re.compile(rf"{_EXIT_CODE}(?:</\w+>)?\W*$", re.IGNORECASE)
_EXIT_CODE_KEYS = ("exitcode", "returncode", "exitstatus")

_SOURCE_CODE = (
    r"(?:export |public |private |static |final |async |pub |abstract ){0,3}"
    r"(?:(?:class|def|function|func|fn|interface|struct|enum) [\w$]+(?:[(:<]| [{=]| extends| implements|\s*$)"
    r"|(?:const|let|var) [\w$]+(?: =|:))",
    r"import [\w.{*\"(]+(?:[;,\n]| (?:as|from) |$)|from [\w.]+ import |package [\w.]+;?\n|#include|#!/",
    r"(?:raise|throw new|except|catch) \(?[\w.]+(?:[(:)]| as )|try:|if [^\n]*[:{]\n|[A-Za-z_][\w.]* = \S",
    r'"""|/\*|// |diff --git |--- a/|@@ -\d',
)
# Lines as `cat -n` and `grep -n` print them. A compiler's message has a column or the word "error" too.
_NUMBERED_LINE = r"(?![45]\d\d:)\d+(?:\t|→|: |\| )|[\w./-]+\.\w+:\d+:(?!\d+:| (?:fatal )?error)"
_DATE = r"(?:\d{4}[-/]\d\d[-/]\d\d|[A-Z][a-z]{2} [ \d]\d)"
_LOG_LEVEL = r"\[?(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL|CRITICAL)\]?"
_LOG_LINE = (
    rf"(?:{_LOG_LEVEL} +)?\[?(?:{_DATE}[ T])?\d\d:\d\d:\d\d",
    rf"{_LOG_LEVEL} +\[?{_DATE}|\[?{_DATE}(?: \d\d:\d\d)?\]? +{_LOG_LEVEL}",
    r"\[?(?:INFO|DEBUG|TRACE)\b|==> \S+ <==|(?:time|ts|level)=",
)
_QUOTED = re.compile(rf"\s*(?:{'|'.join([*_SOURCE_CODE, _NUMBERED_LINE, *_LOG_LINE])})")

_READING_PROGRAMS = r"cat|tail|head|less|more|nl|bat|[ez]?grep|rg|journalctl|dmesg"
_READING_TOOL = re.compile(
    rf"{_READING_PROGRAMS}|read|view"
    r"|.*(?:read|view|open|show|get|fetch|search|tail|grep)[\w.-]*?(?:file|log|code|document)(?:s|_contents?)?",
    re.IGNORECASE,
)
# The command may end in a pipe, but runs nothing else.
_READING_COMMAND = re.compile(
    rf"(?:cd \S+ && )?(?:sudo )?(?:{_READING_PROGRAMS}|sed -n|git (?:log|diff|show|blame)|\w+ logs)"
    rf"(?: [^;&|\n>]*)?(?:\| *(?:{_READING_PROGRAMS})\b[^;&|\n>]*)*"
)


def only_reads(tool: str, arguments: str) -> bool:
    """Returns whether a call shows a file or a log, as `read_file` or the shell command `tail` does."""
    data = parse_json(arguments)
    command = data.get("command", data.get("cmd")) if isinstance(data, dict) else arguments
    if isinstance(command, str) and _READING_COMMAND.fullmatch(command[:_EDGE_CHARS].strip()):
        return True
    return bool(_READING_TOOL.fullmatch(tool[:_EDGE_CHARS]))


def is_quoted(text: str) -> bool:
    """Returns whether a text begins as source code, a diff, numbered lines or a log does."""
    return bool(_QUOTED.match(text[:_EDGE_CHARS]))


def exit_code_in_text(text: str) -> int | None:
    """Returns the exit code that stands above or below a command's output, or None."""
    report = _EXIT_CODE_ABOVE.match(text[:_EDGE_CHARS])
    end = text[-_EDGE_CHARS:].rstrip()
    if not report and not is_quoted(end.rpartition("\n")[2]):
        report = _EXIT_CODE_BELOW.search(end)
    return int(report[1]) if report else None


def exit_code_in_json(data: Any, depth_left: int = _MAX_JSON_DEPTH) -> int | None:
    """Returns the exit code in the report of a command, or None. Of several commands, a failure counts."""
    match data:
        case [{"stdout": _}, *_] if depth_left:
            inner = data[:_MAX_COMMANDS]
        case dict() if depth_left:
            for key, value in data.items():
                if key.lower().replace("_", "") in _EXIT_CODE_KEYS and type(value) is int:
                    return value
            inner = [data.get("metadata"), data.get("outcome"), data.get("content")]
        case _:
            return None
    codes = [code for item in inner if (code := exit_code_in_json(item, depth_left - 1)) is not None]
    return max(codes, key=abs, default=None)
