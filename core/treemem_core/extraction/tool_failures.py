"""Tells from a tool's result whether its call failed."""

import re
from typing import Any

from treemem_core.extraction.values import parsed

_SHORT, _DEEPEST = 200, 3


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OPENS_WELL = _any_of(
    r"\W*(?:ok|done|success\w*|booked|confirmed|created|saved|sent|paid|updated|deleted|completed"
    r"|成功|已)\b(?!.*\bbut\b)"
)
_OPENS_BADLY = _any_of(
    r"\W{0,3}(?:\w+[ .]){0,2}\w*(?:error|exception)\b(?=\W*$| ?[:(\[-]| (?:\d|code|\w+ing|while|occurred))",
    r"\W{0,3}(?:error\b(?! (?:rate|count|log|handling)s?\b)|traceback \(|fail(?:ed|ure)\b|fatal\b"
    r"|an error\b)",
    r"\W{0,3}(?:invalid|cannot|can't|unable to|could not|(?-i:E[A-Z]{4,}(?:REFUSED|RESET|DOUT|FOUND)"
    r"|ENOENT))\b",
    r"(?:http(?:/[\d.]+)?|status(?: code)?:?) [45]\d\d\b",
    r"(?:\w+ ){1,3}failed(?::| (?:because|with|due|to|after)\b)",
    r"\W{0,3}(?:错误|异常[:：]|出错)|.{0,8}失败(?![率数])",
)
_ENDS_BADLY = _any_of(
    r"\bexit(?:ed with)? (?:code|status):? [1-9]\d*\W*$", r"\n\w*(?:Error|Exception): [^\n]*\s*$"
)
# Only in a short result: a page or a document may say any of these.
_SAYS_SO = _any_of(
    r"\b(?:failed|timed out|time-?out\b(?! ?(?:[=:]|is|set|of))|denied|declined|refused|rejected"
    r"|not found)\b",
    r"\b(?:unavailable|unable to|could not|couldn't|unauthori[sz]ed|forbidden|insufficient|unsuccessful)\b",
    r"\b(?:rate.?limit(?:ed| exceeded)|no such file|too many requests|bad (?:request|gateway)"
    r"|server error)\b",
    r"\b(?:not (?:allowed|permitted|enough|available)|does not exist|out of stock|sold out|went wrong)\b",
    r"失败|超时|错误|出错|无法|拒绝|未找到|找不到|不存在|不可用|不足|不够|[未不没]成功|繁忙",
)
_DENIES_IT = _any_of(
    r"\b(?:0|no|zero|without) (?:\w+ )?(?:fail\w*|errors?)", r"(?:失败|错误)[:： ]*0\b|[无没]有?(?:错误|失败)"
)
_SET_ON_FAILURE = (
    "error",
    "errors",
    "iserror",
    "errorcode",
    "errcode",
    "exception",
    "exitcode",
    "returncode",
)
_BAD_STATES = {"error", "failed", "failure", "fail", "timeout", "declined", "denied", "失败", "错误"}


def failed(text: str) -> bool:
    data = parsed(text)
    return _in_words(text) if data is None else _in_json(data, _DEEPEST)


def _in_words(text: str) -> bool:
    start = _DENIES_IT.sub("", text[: 2 * _SHORT])
    if _OPENS_BADLY.match(start) or _ENDS_BADLY.search(text[-2 * _SHORT :]):
        return True
    return len(text) <= _SHORT and not _OPENS_WELL.match(start) and bool(_SAYS_SO.search(start))


def _in_json(data: Any, room: int) -> bool:
    """A list holds records, whose own failures are not the call's, unless it is a list of text blocks."""
    match data:
        case [{"type": "text", "text": str(text)}, *_]:
            return bool(room) and (
                _in_words(text) if parsed(text) is None else _in_json(parsed(text), room - 1)
            )
        case dict() if room:
            fields = {key.lower().replace("_", ""): value for key, value in data.items()}
        case _:
            return False
    verdicts = [str(fields[name]).lower() for name in ("success", "ok", "succeeded") if name in fields]
    codes = [fields.get(name) for name in ("status", "statuscode", "code", "httpstatus")]
    messages = [fields.get(name) for name in ("message", "msg", "detail", "result", "output", "stderr")]
    return (
        any(fields.get(name) not in (None, False, "", "0", [], {}) for name in _SET_ON_FAILURE)
        or "false" in verdicts
        or any(type(code) is int and 400 <= code < 600 for code in codes)
        or any(str(fields.get(name)).lower() in _BAD_STATES for name in ("status", "state", "result"))
        or (not verdicts and len(fields) <= 4 and any(isinstance(m, str) and _in_words(m) for m in messages))
        or any(_in_json(fields.get(name), room - 1) for name in ("data", "result", "response", "content"))
    )
