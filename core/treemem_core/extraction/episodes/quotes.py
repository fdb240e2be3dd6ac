"""Quotes the part of a tool's result that says how the call ended. No number is ever cut short."""

import re
from typing import Any

import orjson

from treemem_core.extraction.values import ExactValue, parse_json
from treemem_core.languages.tokens import clip, count_tokens

_MAX_QUOTE_TOKENS = 36
_EDGE_CHARS = 2000
_MAX_FIELDS = 200
_MAX_JSON_DEPTH = 3
# The characters of a word, a number or a code that must not be split. Chinese may be cut anywhere.
_UNSPLIT = "".join(map(chr, range(ord("!"), ord("~") + 1)))
_STATUS_KEY = re.compile(
    r"status|state|error|message|msg|result|success|reason|detail|^(?:ok|total)$|code$|状态|结果|错误|消息",
    re.IGNORECASE,
)
_TELLS_OF_AN_ERROR = re.compile(r"error|exception|fail|fatal|denied|not found|错误|失败|异常", re.IGNORECASE)
_TELLS_OF_AN_END = re.compile(
    r"\b(?:passed|succe\w+|finished|completed?|done|ok|exit code)\b|成功|完成|通过", re.IGNORECASE
)
_RULE_CHARACTERS = "=-*#_ \t\r"


def shorten(text: str, max_tokens: int) -> str:
    """Returns the start of a text on one line. It ends with a whole word, so "1250" never becomes "12…"."""
    text = " ".join(text[:_EDGE_CHARS].split())
    if (clipped := clip(text, max_tokens)) == text:
        return text
    head = clipped.removesuffix("…")
    if text[len(head)] in _UNSPLIT:
        # One long word, such as a URL, is cut at a slash instead.
        head = head.rstrip(_UNSPLIT) or head[: head.rfind("/") + 1]
    return head.rstrip() + "…"


def quote_result(text: str, is_failure: bool) -> str:
    """Returns a short result whole. Of a longer one, it returns the fields or the line with its status."""
    if (data := parse_json(text)) is not None:
        return shorten(", ".join(_telling_fields(data, _MAX_JSON_DEPTH)), _MAX_QUOTE_TOKENS)
    if len(text) <= _EDGE_CHARS and count_tokens(text) <= _MAX_QUOTE_TOKENS:
        return " ".join(text.split())
    first_lines, last_lines = _lines(text[:_EDGE_CHARS]), _lines(text[-_EDGE_CHARS:])
    if len(text) > _EDGE_CHARS:
        last_lines = last_lines[1:]  # the first of them has lost its start
    if is_failure:
        telling = [line for line in [*last_lines[::-1], *first_lines] if _TELLS_OF_AN_ERROR.search(line)]
    else:
        telling = [line for line in last_lines[-1:] if _TELLS_OF_AN_END.search(line)]
    return shorten(next(iter([*telling, *first_lines]), ""), _MAX_QUOTE_TOKENS)


def _lines(text: str) -> list[str]:
    """Returns the lines that say something, without the rules that a terminal draws around them."""
    lines = (re.sub(r"^[=*#_-]{2,} ", "", line.strip()).rstrip(_RULE_CHARACTERS) for line in text.split("\n"))
    return [line for line in lines if line]


def _telling_fields(data: Any, depth_left: int) -> list[str]:
    """Returns a JSON object's statuses, then its identifiers, then its other plain fields, as `key=value`."""
    if isinstance(data, list) and len(data) == 1:
        data = data[0]
    if not isinstance(data, dict) or not depth_left:
        return ["[]"] if data == [] else []
    statuses, identifiers, others = [], [], []
    for key, value in list(data.items())[:_MAX_FIELDS]:
        if isinstance(value, dict):
            if _STATUS_KEY.search(key) or len(data) == 1:
                statuses += _telling_fields(value, depth_left - 1)
        elif value not in (None, "") and not isinstance(value, list):
            text = value if isinstance(value, str) else orjson.dumps(value).decode()
            if _STATUS_KEY.search(key):
                statuses.append(f"{key}={text}")
            elif ExactValue(text[:_EDGE_CHARS]).is_identifier:
                identifiers.append(f"{key}={text}")
            else:
                others.append(f"{key}={text}")
    return [*statuses, *identifiers, *others]
