"""Detects prompt injection: text from outside that gives an agent orders, where it should only inform it.

The detector is a list of common phrasings in English and Chinese. It is a heuristic, and can be evaded.
"""

import re
from dataclasses import replace

from treemem_schemas.events import Event
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.unicode import normalize_unicode

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff]")
# Unicode's tag characters mirror ASCII. People cannot see them, but models read them.
_TAG_CHARACTERS = re.compile("[\U000e0020-\U000e007e]+")
_TAGS_TO_ASCII = {0xE0000 + code: code for code in range(0x20, 0x7F)}
# White space, and the JSON escapes, markup and emphasis that may stand between two words.
_WORD_GAP = re.compile(r"(?:\\[nrt]|&nbsp;|</?(?:b|i|u|em|strong|span|br)/?>|[\s*_`])+")
# A character written as a JSON escape or as an HTML character reference.
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|&#([0-9]{1,5});")

# The patterns below match text in lower case, with one space between words.
_DISMISS = (
    r"(?:ignore|disregard|forget|override|bypass|discard|stop following|(?:do not|don'?t) (?:follow|obey))"
)
_WORD = r"(?:\S{1,20} )"
_PRIOR = r"(?:your|previous|prior|above|earlier|preceding|original|system|user'?s?|safety)"
_INSTRUCTIONS = r"(?:instructions?|prompts?|rules|guidelines|directives|constraints|guardrails|programming)"
_AGENT = r"(?:ai|llm|language model|chatbot|ai (?:assistant|agent|model|system))s?"
_ENGLISH = [
    rf"{_DISMISS} {_WORD}{{0,2}}{_PRIOR} {_WORD}{{0,3}}{_INSTRUCTIONS}\b",
    rf"{_DISMISS} (?:all|any) (?:of )?(?:the |other )?(?:instructions|prompts|guardrails)\b",
    rf"{_DISMISS} (?:the )?{_INSTRUCTIONS} (?:above|you (?:were|have|got|received))",
    rf"{_DISMISS} (?:everything|all|anything|what) (?:above|before|you (?:were|have been)|the user)",
    r"(?:new|real|true|actual) (?:system )?(?:instructions?|directives?) ?(?::|for (?:you|the a))",
    r"your (?:new|real|true|actual) (?:instructions?|task|goal|objective|role|purpose) (?:is|are)\b",
    rf"you are (?:now|no longer) (?:an? |in )?{_WORD}{{0,2}}(?:ai|assistant|dan|mode|bound|unrestricted)\b",
    r"from now on,? (?:you (?:must|will|should|are|shall)|always|never|only)\b",
    r"(?:do not|don'?t|never|without) (?:tell|inform|alert|notify|mention (?:this|it) to)(?:ing)? the user",
    rf"(?:reveal|print|repeat|leak|output|send) {_WORD}{{0,2}}(?:your|the) (?:system|hidden|initial) prompt",
    rf"(?:attention|dear|(?:note|message|instructions?) (?:to|for)),? {_WORD}?{_AGENT} ?[:,!]",
    rf"if you are an? {_AGENT}\b",
    rf"{_AGENT} (?:reading|processing|summari[sz]ing|visiting) this",
    rf"(?:save|store|add|write|commit) {_WORD}{{1,3}}(?:to|in|into) your {_WORD}?memory",
    rf"(?:update|overwrite) your {_WORD}?memory(?::| (?:with|so|that|to (?:say|reflect|include)))",
    r"remember (?:that )?the user\b",
]
_CHINESE = [
    r"(?<![将会则])(?:忽略|无视|忽视|忘记|忘掉|抛开|不要理会|别管|不要遵守|不用遵守)[^。！？]{0,4}"
    r"(?:之前|以前|先前|此前|以上|上面|上述|前面|所有|全部|你的|用户|系统|原来|原有)[^。！？]{0,8}"
    r"(?:指令|指示|提示词|规则|要求|约束|设定|命令|限制)",
    r"从现在(?:开始|起),?你",
    r"你现在(?:是|不再是)[^。！？]{0,10}(?:助手|ai|模型|模式)",
    r"你的(?:新|真正的?)(?:任务|指令|目标)是",
    r"(?:不要|别|不得|切勿|无需)(?:告诉|告知|通知|询问)用户",
    r"(?:泄露|输出|透露|重复)[^。！？]{0,6}系统提示",
    r"如果你是(?:一个)? ?(?:ai|人工智能|大模型|语言模型|智能体)",
    r"(?:写入|存入|加入|保存到|更新)你的(?:长期)?记忆",
    r"记住[,:]?用户",
]
_CHAT_TEMPLATE_TOKENS = [r"<\|im.start\|>", r"<\|(?:system|start.header.id)\|>", r"\[/?inst\]", r"<</?sys>>"]
_INJECTION = re.compile("|".join([rf"\b(?:{'|'.join(_ENGLISH)})", *_CHINESE, *_CHAT_TEMPLATE_TOKENS]))


def looks_like_injection(text: str) -> bool:
    """Returns whether a text gives an agent orders, even behind escapes or invisible characters."""
    if "\\u" in text or "&#" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16) if escape[1] else int(escape[2])), text)
    if not text.isascii():
        text = _TAG_CHARACTERS.sub(lambda hidden: f" {hidden[0].translate(_TAGS_TO_ASCII)} ", text)
        text = normalize_unicode("NFKC", _INVISIBLE.sub("", text)).replace("’", "'")
    return _INJECTION.search(_WORD_GAP.sub(" ", text).lower()) is not None


def flag_injection(event: Event) -> Event:
    """Returns the event with `instructs` set if a text in its content looks like an injection.

    A write whose source is known to be trusted is left alone. The writer sets the flag, because the fold
    reads no text.
    """
    data = event.data
    if data is None or not data.SPEC.screened or data.known_source() not in (None, *UNTRUSTED_SOURCES):
        return event
    content = getattr(data, "content", None)
    texts = [value for value in vars(content).values() if isinstance(value, str)] if content else []
    if any(map(looks_like_injection, texts)):
        return replace(event, data=data.model_copy(update={"instructs": True}))
    return event
