"""Tells a message that needs no search of the memories, in English or Chinese.

The server's test for small talk needs its dictionaries, which a client lacks. This one errs towards a search:
a single word that is not listed makes a message more than small talk.
"""

import re

from treemem_schemas.unicode import normalize_unicode

_MAX_CHARS = 100
_SMALL_TALK = re.compile(
    r"(?<![a-z])(?:"
    r"(?:hi+|hello+|hey+|howdy|yo)(?: there| again)?|(?:good )?(?:morning|afternoon|evening|night)"
    r"|how are (?:you|u)(?: doing)?(?: today)?|how(?:['’]?s| is) it going|what['’]?s up|nice to meet you"
    r"|(?:good)?bye|see (?:you|ya)(?: later| soon| tomorrow)?|take care"
    r"|have a (?:good|nice|great) (?:day|one)"
    r"|(?:many )?(?:thanks|thank (?:you|u))(?: so much| very much| a lot| again)?(?: for (?:the|your) help)?"
    r"|thx|ty|cheers|you['’]re welcome|you too|no (?:problem|worries)|sorry|never mind|please"
    r"|ok(?:ay)?|kk?|al(?:l )?right|yes|yeah|yep|yup|no|nope|sure|got it|i see|understood|makes sense"
    r"|(?:that['’]?s |sounds |very )?(?:good|great|fine|cool|nice|perfect|awesome|helpful)"
    r"|(?:that|this) (?:helps|helped)(?: a lot)?|good to know|(?:i )?appreciate (?:it|that)"
    r"|[:;]-?[dp]|lol|(?:ha){2,}|hm+|oh|ah|wow"
    r")(?![a-z])"
    r"|[你您]好吗?|[你您]好嗎|哈[喽囉]|嗨|在[吗嗎]|(?:早上|上午|中午|下午|晚上)好|[早午晚]安|早|再[见見]|拜拜"
    r"|(?:回头|回頭|明天|下次)[见見]|(?:非常|太)?(?:[谢謝]{2}|多[谢謝]|感[谢謝]|[谢謝]了)[你您]?|辛苦[你您]?"
    r"|不客[气氣]|不用[谢謝]|[没沒](?:[问問][题題]|事|[关關][系係])|[对對]不起|抱歉|收到|明白|知道了|了解|懂了"
    r"|[太很真]?(?:好|棒|不[错錯])的?|是的|[对對]的?|可以|行|[嗯哦噢哈嘿呵啊呀啦吧了]",
    re.IGNORECASE,
)


def is_small_talk(text: str) -> bool:
    """Returns whether a text has only greetings, thanks, acknowledgements, punctuation and emoji."""
    if len(text) > _MAX_CHARS:
        return False
    # A Chinese keyboard may type full-width letters.
    words = " ".join(normalize_unicode("NFKC", text).split())
    return not re.search(r"\w", _SMALL_TALK.sub("", words))
