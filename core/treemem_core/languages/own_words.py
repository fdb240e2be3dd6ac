"""Blanks the parts of a turn that are plainly not its speaker's own words."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from treemem_core.languages.passages import Span

_CODE_OR_QUOTED_LINE = re.compile(r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE)
_QUOTATION = re.compile(r"\"[^\"\n]{1,600}\"|[“][^“”\n]{1,600}[”\"]|[「『][^「」『』\n]{1,600}[」』]")
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|i['’]?m|i(?= \w))\b|我")
_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[A-Za-z][\w:-]{0,63})(?: [^<>\n]{0,500})?>")
# Some harnesses put the user's own message in a tag, such as <user_query>, and emphasis is no block.
_USERS_TAG = re.compile(
    r"(?:user|human)(?:[-_]?(?:query|message|input|request|prompt))?|[biu]|em|strong", re.IGNORECASE
)
# A line that begins with a name and a colon, perhaps after a time in brackets.
_LABEL = re.compile(
    r"^[ \t]*(?:[\[(][^\])\n]{1,30}[\])] ?)?\**"
    r"(?P<name>[^\W\d_][\w.'’-]{0,20}(?: [A-Z0-9][\w.'’-]{0,20}){0,2})"
    r"\**(?: ?[\[(][^\])\n]{1,30}[\])])?(?::\**[ \t]|：)(?P<said>[^\n]*)",
    re.MULTILINE,
)
_ROLES = frozenset(["user", "assistant", "human", "ai", "system", "用户", "助手"])
_PERSONAL_PRONOUN = re.compile(r"\b(?:i|im|my|me|we|you|your|u)\b|[我你您?？]", re.IGNORECASE)
# Everything that is blanked has one of these.
_ANY_MARK = re.compile('[`>:："“「『]')
_NOT_A_LINE_BREAK = re.compile(r"[^\n]")


def own_words(text: str) -> str:
    """Returns the text with spaces in place of other people's words. Its length and its lines stay the same.

    Those words are code fences, lines quoted with ">", quotations in the first person, tagged blocks such as
    `<system-reminder>…</system-reminder>`, and the lines of a pasted transcript.
    """
    if not _ANY_MARK.search(text):
        return text
    for find in (_code_and_quoted_lines, _tagged_blocks, _transcript_lines, _quotations):
        parts, position = [], 0
        for start, stop in find(text):
            parts += [text[position:start], _NOT_A_LINE_BREAK.sub(" ", text[start:stop])]
            position = stop
        text = "".join([*parts, text[position:]])
    return text


def _code_and_quoted_lines(text: str) -> Iterator[Span]:
    return (match.span() for match in _CODE_OR_QUOTED_LINE.finditer(text))


def _quotations(text: str) -> Iterator[Span]:
    return (match.span() for match in _QUOTATION.finditer(text) if _FIRST_PERSON.search(match[0]))


def _tagged_blocks(text: str) -> Iterator[Span]:
    """Yields each outermost block from a tag to its closing tag. A tag that is never closed is only text."""
    tags = list(_TAG.finditer(text))
    closings_left = Counter(tag["name"] for tag in tags if tag["closes"])
    name, start, depth = "", 0, 0
    for tag in tags:
        if tag["closes"]:
            closings_left[tag["name"]] -= 1
        if not depth and _USERS_TAG.fullmatch(tag["name"]):
            yield tag.span()
        elif not depth and not tag["closes"] and closings_left[tag["name"]]:
            name, start, depth = tag["name"], tag.start(), 1
        elif depth and tag["name"] == name:
            depth += -1 if tag["closes"] else 1
            if not (depth and closings_left[name]):
                depth = 0
                yield start, tag.end()


def _transcript_lines(text: str) -> Iterator[Span]:
    """Yields what each speaker of a transcript says, up to the next label or, for the last, the line's end.

    A form such as "Name: Ana" and "Diet: vegan" has labels too. In a transcript a label recurs or names a
    role, or else two of the lines speak of "I" or "you".
    """
    labels = list(_LABEL.finditer(text))
    names = {label["name"].lower() for label in labels}
    if len(names) < 2:
        return
    personal_lines = sum(1 for label in labels if _PERSONAL_PRONOUN.search(label["said"]))
    if len(names) == len(labels) and not names & _ROLES and personal_lines < 2:
        return
    for label, following in pairwise(labels):
        yield label.start(), following.start()
    yield labels[-1].span()
