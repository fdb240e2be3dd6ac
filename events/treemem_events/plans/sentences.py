"""Cuts the lines of an agent's message into plain statements."""

import re

_MAX_LINE_CHARS = 4000
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_DECORATION = re.compile(r"\*\*|^(?:[\s>*+•-]|#+ )+")


def plain(line: str) -> str:
    """Returns a line without its bullet, its heading's marks and its bold type."""
    return " ".join(_DECORATION.sub("", line[:_MAX_LINE_CHARS]).split())


def statements(line: str) -> list[str]:
    """Returns the sentences of a line that are not questions."""
    return [part for part in _SENTENCE_BREAK.split(line) if part and not part.endswith(("?", "？", "吗"))]
