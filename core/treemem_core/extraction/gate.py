"""Decides which turns are worth an LLM's reading."""

import re

from treemem_core.extraction.reader import node_text
from treemem_core.extraction.steps import metadata_of
from treemem_core.languages.passages import sentences
from treemem_core.languages.rules import asks_to_remember
from treemem_core.languages.terms import has_content_words
from treemem_core.prompts.resume import is_a_step
from treemem_core.tree.state import NodeState
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.prompt_injection import looks_like_injection

_SMALL_TALK = re.compile(
    r"\b(?:ok(?:ay)?|k|thanks?|thank you|thx|ty|cheers|please|hi|hello|hey|bye|goodbye|see you|later"
    r"|good (?:morning|night|evening|afternoon)|yes|yeah|yep|nope|sure|great|good|fine|cool|nice|perfect"
    r"|awesome|got it|i see|sounds?|makes sense|lol|haha+|hm+|oh|wow|sorry|never mind|go on|continue"
    r"|try again|much|a lot|really|help(?:s|ful)?)\b"
    r"|好的?|行|[嗯哦噢哈啊]+|谢谢|多谢|感谢|[你您]好|再见|拜拜|[早晚]安|早上好|收到|明白|知道|没问题|没事"
    r"|可以|继续|不错|辛苦|太?棒|啦",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"(?:[?？]|[吗呢][。\s]*)\s*$")
_OWN_STATEMENT = re.compile(
    r"(?:\b(?:I|my|we|our)\b|我)[^,，;]{3,}[,，;]|\b(?:since|because|as) (?:I|my|we)\b", re.IGNORECASE
)


def is_speech(turn: NodeState) -> bool:
    """A prompt is no news, and a tool call's values are of use to its task alone, whose summary has them."""
    return turn.role not in ("system", "developer") and not is_a_step(turn.layer, metadata_of(turn))


def gives_orders(node: NodeState) -> bool:
    """Such a node may be active: it was approved, or its producer does not screen its text."""
    return node.source in UNTRUSTED_SOURCES and looks_like_injection(node_text(node))


def has_substance(text: str) -> bool:
    return has_content_words(_SMALL_TALK.sub(" ", text))


def may_last(turn: NodeState) -> bool:
    """Whether a user or a document states something, beyond small talk and questions."""
    if turn.role == "assistant" or not is_speech(turn):
        return False
    text = node_text(turn)[:5000]
    if turn.source == "user" and asks_to_remember(text):
        return True
    told = (text[start:stop] for start, stop in sentences(text))
    return any(
        has_substance(sentence)
        for sentence in told
        if not _QUESTION.search(sentence) or _OWN_STATEMENT.search(sentence)
    )
