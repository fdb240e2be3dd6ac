"""Separates a user's words from the text that an agent's harness has put in the user's message.

A harness is the program around the model. It adds reminders, the state of its environment and the output of
commands, under tags of its own invention. So the shape of an element decides, and its name is only a hint.
`untagged` knows the little that harnesses add outside tags.
"""

import re
from collections import defaultdict

from treemem_schemas.messages.parts import Part, Untrusted
from treemem_schemas.messages.untagged import STANDARD_MESSAGE, title_start

_TAG = re.compile(r"(?<!`)<(/?)([^\W\d_][\w:.-]{0,63}+)(\s[^<>]{0,1000}+)?>")
_CODE_MARK = re.compile(r"```+|~~~+|`[^`\n]{1,1000}+`")
_TOKEN = re.compile(f"{_TAG.pattern}|{_CODE_MARK.pattern}|{STANDARD_MESSAGE}")
_STARTS_LINE = re.compile(r"(?:\A|[\n>])[ \t]*\Z")
_ENDS_LINE = re.compile(r"[ \t\r]{0,80}(?:\Z|[\n<])")
_STARTS_WITH_TAG = re.compile(r"\s{0,200}<")
_MAX_INDENT = 80
_HTML_ELEMENT = re.compile(
    "a|abbr|address|article|aside|audio|b|blockquote|body|button|canvas|caption|center|circle|cite|code"
    "|colgroup|dd|defs|del|details|dialog|div|dl|dt|em|fieldset|figcaption|figure|font|footer|form|g|h1|h2"
    "|h3|h4|h5|h6|head|header|html|i|iframe|ins|kbd|label|legend|li|main|mark|math|menu|nav|noscript"
    "|object|ol|optgroup|option|p|path|picture|pre|q|rect|s|samp|script|section|select|slot|small|span"
    "|strong|style|sub|summary|sup|svg|table|tbody|td|template|textarea|tfoot|th|thead|time|title|tr|u|ul"
    "|var|video"
)
# A component's name, such as `UserCard` or `xsl:template`, and the attributes that only code has.
_CODE_NAME = re.compile(r"[a-z][A-Z]|^[A-Z][a-z]+$|[:.]")
_CODE_ATTRIBUTE = re.compile(r"\s(?:(?:class|className|style|slot|on[a-zA-Z]+)=|xmlns|[:@*(\[]|v-)")
# Some harnesses wrap what the user typed too.
_USERS_WORDS = re.compile(
    r"(?:user|human)(?:[_-]?(?:query|message|request|input|prompt|question|task))?"
    r"|task|query|question|request|feedback|command-args"
)
# Words in a tag's name that show a tool's output, and others that harnesses use.
_OUTPUT_WORDS = {"output", "outputs", "result", "results", "response", "stdout", "stderr", "observation"}
_OUTPUT_WORDS |= {"page", "webpage", "document"}
# Such a name is a tool's whatever its shape, even if it could be a component's.
_TOOL_OUTPUT = re.compile(r"(?:tool|function)[_-]?(?:result|response|output)s?", re.IGNORECASE)
_HARNESS_WORDS = _OUTPUT_WORDS | {"system", "reminder", "environment", "context", "instructions", "command"}
_HARNESS_WORDS |= {"notification", "hook", "ide", "attachments", "documents", "files"}


def split_harness_text(text: str) -> list[Part]:
    """Returns the user's own text and the harness's, in the order in which they begin.

    Nothing is dropped but the tags around the arguments of a slash command.
    """
    spans = _harness_spans(text)
    if not spans:
        return [_without_argument_tags(text) if text.startswith("<command-args>") else text]
    edges = [0, *(edge for start, end, _ in spans for edge in (start, end)), len(text)]
    own = [text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]
    wrapped = "\n".join(text[start:end] for start, end, _ in spans)
    is_output = any(_words_in(name) & _OUTPUT_WORDS for _, _, name in spans)
    words = "\n".join(filter(None, own))
    if any(name.startswith("command-") for _, _, name in spans):
        words = _without_argument_tags(words)
    parts: list[Part] = [words, Untrusted(wrapped, is_output)]
    return parts if own[0] else parts[::-1]


def _without_argument_tags(text: str) -> str:
    """Removes the tags around what the user typed after a slash command."""
    return text.replace("<command-args>", "", 1).replace("</command-args>", "", 1).strip()


def _harness_spans(text: str) -> list[tuple[int, int, str]]:
    """Returns the start, end and name of each of the harness's elements. A standard message has no name."""
    ends = _element_ends(text)
    spans: list[tuple[int, int, str]] = []
    position = 0
    # What lies wholly before this index is inside the user's code or markup.
    code_end = 0
    while token := _TOKEN.search(text, position):
        position, name = token.end(), token[2]
        if token["standard"]:
            if token.start() >= code_end:
                spans.append((token.start(), position, ""))
            else:  # The user has quoted it, and the text after the quotation is still to be read.
                position = code_end
            continue
        if name is None:
            if token.start() >= code_end:
                code_end = _end_of_code(text, token)
            continue
        end = ends.get(token.start())
        if token[1] or (end or position) <= code_end or _USERS_WORDS.fullmatch(name.lower()):
            continue
        if _is_from_harness(text, token, end):
            position = end or len(text)
            start = title_start(text, spans[-1][1] if spans else 0, token.start())
            spans.append((start, position, name))
        elif end:
            code_end = end
    return spans


def _end_of_code(text: str, mark: re.Match[str]) -> int:
    """Returns where a span of code or a fenced block ends. A fence that is never closed holds nothing."""
    fence = mark[0][:3]
    closing = text.find(fence, mark.end()) if fence in ("```", "~~~") else -1
    return mark.end() if closing < 0 else closing + len(fence)


def _element_ends(text: str) -> dict[int, int]:
    """Returns where each closed element ends, by where it starts.

    The wrapped text may hold a closing tag of its own, to pass what follows off as the user's. So a spare
    closing tag extends the element before it, and a tool's output runs to the last tag that could close it.
    """
    ends: dict[int, int] = {}
    unclosed: dict[str, list[int]] = defaultdict(list)
    last_closed: dict[str, int] = {}
    last_end: dict[str, int] = {}
    names: dict[int, str] = {}
    for tag in _TAG.finditer(text):
        name = tag[2]
        if tag[1]:
            if unclosed[name]:
                last_closed[name] = unclosed[name].pop()
            if name in last_closed:
                ends[last_closed[name]] = last_end[name] = tag.end()
        elif not tag[0].endswith("/>"):
            unclosed[name].append(tag.start())
            names[tag.start()] = name
    outputs = {name for name in last_end if _words_in(name) & _OUTPUT_WORDS}
    return {start: last_end[names[start]] if names[start] in outputs else end for start, end in ends.items()}


def _is_from_harness(text: str, tag: re.Match[str], end: int | None) -> bool:
    """Returns whether the element that a tag opens is the harness's. `end` is None if it is not closed."""
    name, attributes = tag[2], tag[3] or ""
    starts_line = bool(_STARTS_LINE.search(text, max(0, tag.start() - _MAX_INDENT), tag.start()))
    if starts_line and _TOOL_OUTPUT.fullmatch(name) and not attributes.endswith("/"):
        return True
    if (
        _HTML_ELEMENT.fullmatch(name.lower())
        or _CODE_ATTRIBUTE.search(attributes)
        or attributes.endswith("/")
    ):
        return False
    is_compound, has_hint = "_" in name or "-" in name, bool(_words_in(name) & _HARNESS_WORDS)
    if end is None:  # The output may have been cut short.
        return is_compound and has_hint and starts_line and bool(_ENDS_LINE.match(text, tag.end()))
    ends_line = bool(_ENDS_LINE.match(text, end))
    if is_compound:
        return has_hint or starts_line or ends_line
    if has_hint:
        return starts_line or ends_line
    is_code = _CODE_NAME.search(name) or _STARTS_WITH_TAG.match(text, tag.end())
    return starts_line and ends_line and not is_code


def _words_in(name: str) -> set[str]:
    return {"output"} if _TOOL_OUTPUT.fullmatch(name) else set(re.split("[_-]", name.lower()))
