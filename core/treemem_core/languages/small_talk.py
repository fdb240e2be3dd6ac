"""Tells greetings, thanks and fillers from what says something, in English or Chinese."""

import re

from treemem_core.languages.terms import has_content_words

_SMALL_TALK = re.compile(
    r"\b(?:ok(?:ay)?|k|thanks?|thank you|thx|ty|cheers|please|hi|hello|hey|bye|goodbye|see you|later"
    r"|good (?:morning|night|evening|afternoon)|yes|yeah|yep|nope|sure|great|good|fine|cool|nice|perfect"
    r"|awesome|got it|i see|sounds?|makes sense|lol|haha+|hm+|oh|wow|sorry|never mind|go on|continue"
    r"|try again|much|a lot|really|help(?:s|ful)?)\b"
    r"|好的?|行|[嗯哦噢哈啊]+|谢谢|多谢|感谢|[你您]好|再见|拜拜|[早晚]安|早上好|收到|明白|知道|没问题|没事"
    r"|可以|继续|不错|辛苦|太?棒|啦",
    re.IGNORECASE,
)


def is_more_than_small_talk(text: str) -> bool:
    """Returns whether any content word is left once greetings, thanks and fillers are removed."""
    return has_content_words(_SMALL_TALK.sub(" ", text))
