"""Guesses from a tool's result, in prose or JSON, whether the call failed.

An exit code or a status decides, if there is one. Otherwise the wording does, except in text that the tool
only passes on, such as source code or a log.
"""

import re
from typing import Any

from treemem_core.extraction import tool_output
from treemem_core.extraction.values import parse_json

_SHORT_RESULT_CHARS = 200
# How much of the start and of the end of a longer result is read.
_EDGE_CHARS = 400
_MAX_JSON_DEPTH = 3
# An object with more fields than this is a record, whose message need not be about the call.
_MAX_ENVELOPE_FIELDS = 4


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_STARTS_WITH_SUCCESS = _any_of(
    r"\W*(?:ok|done|success\w*|booked|confirmed|created|saved|sent|paid|updated|deleted|completed"
    r"|成功|已)\b(?!.*\bbut\b)"
)
_STARTS_WITH_FAILURE = _any_of(
    r"\W{0,3}(?:\w+[ .]){0,2}\w*(?:error|exception)\b(?=\W*$| ?[:(\[-]| (?:\d|code|\w+ing|while|occurred))",
    r"\W{0,3}(?:error\b(?! (?:rate|count|log|handling)s?\b)|traceback \(|fail(?:ed|ure)\b|fatal\b"
    r"|an error\b)",
    r"\W{0,3}(?:invalid|cannot|can't|unable to|could not|(?-i:E[A-Z]{4,}(?:REFUSED|RESET|DOUT|FOUND)"
    r"|ENOENT))\b",
    r"(?:http(?:/[\d.]+)?|status(?: code)?:?) [45]\d\d\b",
    r"(?:\w+ ){1,3}failed(?::| (?:because|with|due|to|after)\b)",
    r"\W{0,3}(?:错误|异常[:：]|出错)|.{0,8}失败(?![率数])",
)
_ENDS_WITH_FAILURE = _any_of(
    r"\n(?:[\w.]*(?:Error|Exception)|fatal): [^\n]*\s*$",
    r"(?:^|\n)[= ]*(?:tests?: +)?(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?)(?:,| in | generated)[^\n]*\s*$",
)
# What a shell, a runtime or a build tool prints when a program dies or cannot start.
_CRASH = re.compile(
    r"(?:^|: |\d +)(?:(?i:segmentation fault|bus error|illegal instruction|floating point exception)"
    r"|Killed|Aborted|Terminated|Abort trap|段错误|已杀死|总线错误)"
    r"(?:: \d+)?(?: ?[(（][^\n]{0,30}| +\S*/[^\n]*)?\r?$"
    r"|\(core dumped\)|: command not found|未找到命令|is not recognized as an internal"
    r"|^panic: |^thread '[^'\n]*' panicked|^Exception in thread |^npm (?:ERR!|error) |^make\S*: \*\*\* "
    r"|^\S+:\d+:\d+: (?:fatal )?error\b|^BUILD FAIL",
    re.MULTILINE,
)
# How a tool says that it could not read a file.
_CANNOT_READ = _any_of(
    r"no such file|\bENOENT|\bEACCES|errno|permission denied|is a directory|(?:file|path).{0,80}not ?found",
    r"(?:does not|doesn't) exist|(?:cannot|can't|could not|unable to|failed to) (?:open|read|access)",
    r"文件.{0,40}不存在|找不到.{0,40}文件|没有那个文件|无法(?:读取|打开)|权限不[够足]",
)
_TOOL_ERROR = re.compile(r"\W{0,3}(?:\w*Error\b|tool_use_error|错误[:：])")
# These count only in a short result, since a page or a document may mention any of them.
_MENTIONS_FAILURE = _any_of(
    r"\b(?:failed|timed out|time-?out\b(?! ?(?:[=:]|is|set|of))|denied|declined|refused|rejected"
    r"|not found)\b",
    r"\b(?:unavailable|unable to|could not|couldn't|unauthori[sz]ed|forbidden|insufficient|unsuccessful)\b",
    r"\b(?:rate.?limit(?:ed| exceeded)|no such file|too many requests|bad (?:request|gateway)"
    r"|server error)\b",
    r"\b(?:not (?:allowed|permitted|enough|available)|does not exist|out of stock|sold out|went wrong)\b",
    r"失败|超时|错误|出错|无法|拒绝|未找到|找不到|不存在|不可用|不足|不够|[未不没]成功|繁忙",
)
# Phrases such as "0 errors", which are removed before the others are tried.
_NEGATED_FAILURE = _any_of(
    r"\b(?:0|no|zero|without) (?:\w+ )?(?:fail\w*|errors?)", r"(?:失败|错误)[:： ]*0\b|[无没]有?(?:错误|失败)"
)
# JSON keys, in lower case and without underscores, that have a value only after a failure.
_ERROR_KEYS = ("error", "errors", "iserror", "errorcode", "errcode", "exception", "exitcode", "returncode")
_FAILED_STATES = {"error", "failed", "failure", "fail", "timeout", "declined", "denied", "失败", "错误"}
_SUCCESSFUL_STATES = {"ok", "success", "succeeded", "成功"}


def failed(text: str, tool: str | None = None, arguments: str = "") -> bool:
    """Returns whether the text of a tool's result reads as a failure.

    The call's `tool` and `arguments` help, if they are known: what a file says is not about reading it.
    """
    if tool and tool_output.only_reads(tool, arguments):
        return reading_failed(text)
    return _text_shows_failure(text, _MAX_JSON_DEPTH)


def reading_failed(text: str) -> bool:
    """Returns whether the result of a call that shows a file is a complaint, and not the file."""
    data = parse_json(text)
    if data is not None:  # A longer object is the file, unless it reports on a command.
        is_report = len(text) <= _EDGE_CHARS or tool_output.exit_code_in_json(data) is not None
        return is_report and _json_shows_failure(data, _MAX_JSON_DEPTH, read_messages=False)
    if (code := tool_output.exit_code_in_text(text)) is not None:
        return code != 0
    if len(text) > _EDGE_CHARS or tool_output.is_quoted(text):
        return False
    return bool(_TOOL_ERROR.match(text) or _CANNOT_READ.search(text.lstrip().partition("\n")[0]))


def _text_shows_failure(text: str, depth_left: int) -> bool:
    data = parse_json(text)
    return _prose_shows_failure(text) if data is None else _json_shows_failure(data, depth_left)


def _prose_shows_failure(text: str) -> bool:
    if (code := tool_output.exit_code_in_text(text)) is not None:
        return code != 0
    start, end = _NEGATED_FAILURE.sub("", text[:_EDGE_CHARS]), text[-_EDGE_CHARS:]
    if tool_output.is_quoted(text):  # A program may print a log before it dies.
        return bool(_CRASH.match(end.rstrip().rpartition("\n")[2]) or _ENDS_WITH_FAILURE.search(end))
    if _STARTS_WITH_FAILURE.match(start) or _ENDS_WITH_FAILURE.search(end):
        return True
    if _CRASH.search(start) or _CRASH.search(end):
        return True
    if len(text) > _SHORT_RESULT_CHARS or _STARTS_WITH_SUCCESS.match(start):
        return False
    return bool(_MENTIONS_FAILURE.search(start))


def _json_shows_failure(data: Any, depth_left: int, read_messages: bool = True) -> bool:
    """Looks for an error, a false success flag, a failing status or a bad message, in nested envelopes too.

    A list holds records, whose own failures are not the call's, unless it is a list of text blocks.
    """
    if (exit_code := tool_output.exit_code_in_json(data)) is not None:
        return exit_code != 0
    match data:
        case [{"type": "text", "text": str(text)}, *_] if depth_left:
            return _text_shows_failure(text, depth_left - 1)
        case dict() if depth_left:
            fields = {key.lower().replace("_", ""): value for key, value in data.items()}
        case _:
            return False
    success_flags = [str(fields[key]).lower() for key in ("success", "ok", "succeeded") if key in fields]
    http_codes = [fields.get(key) for key in ("status", "statuscode", "code", "httpstatus")]
    messages = []
    has_succeeded = success_flags or str(fields.get("status")).lower() in _SUCCESSFUL_STATES
    if read_messages and not has_succeeded and len(fields) <= _MAX_ENVELOPE_FIELDS:
        messages = [fields.get(key) for key in ("message", "msg", "detail", "result", "output", "stderr")]
    payloads = [fields.get(key) for key in ("data", "result", "response", "content")]
    return (
        any(fields.get(key) not in (None, False, "", "0", [], {}) for key in _ERROR_KEYS)
        or "false" in success_flags
        or any(type(code) is int and 400 <= code < 600 for code in http_codes)
        or any(str(fields.get(key)).lower() in _FAILED_STATES for key in ("status", "state", "result"))
        or any(isinstance(message, str) and _prose_shows_failure(message) for message in messages)
        or any(_json_shows_failure(payload, depth_left - 1) for payload in payloads)
    )
