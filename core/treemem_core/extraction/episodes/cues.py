"""Finds, in English and Chinese, what a user asks for, and what an agent says it will do or has found."""

import re
from typing import NamedTuple

from treemem_core.extraction.filters import is_more_than_small_talk
from treemem_core.languages.passages import sentences

_SAMPLE_CHARS = 2000


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_ASKS = _any_of(
    r"\b(?:I|we)(?:['’]d| would)(?: also| just)? (?:like|love)\b|\b(?:can|could|would|will) (?:you|we|I)\b",
    r"\b(?:I|we) (?:also |just |still )?(?:need|want)\b|\bI['’]m (?:looking|hoping|trying) to\b|\bplease\b",
    r"^(?:(?:now|next|then|also|and),? )*(?:add|book|buy|cancel|change|check|create|delete|deploy|find|fix"
    r"|get|make|move|open|order|pay|remove|rename|run|search|send|set|show|tell|update|write)\b",
    r"[帮给替]我|请(?!问)|麻烦|我[还也]?(?:想|要|需要)|能不能|可不可以|^(?:再|顺便|另外|然后|现在)?把",
)
_AGREES = _any_of(
    r"^(?:yes|yeah|yep|sure)\b|\b(?:proceed|go ahead|I confirm)\b|^(?:是的?|对的?|确认|确定|可以)[，。！,]"
)
_ADDS = _any_of(r"\b(?:also|another|as well|additionally|one more)\b|另外|顺便|还[想要有]|再帮")
_INTENDS = _any_of(
    r"\b(?:let me|let['’]s|(?:I|we)(?:['’]ll| will| should| must| (?:now |still |also )?(?:need|have) to)"
    r"|(?:I['’]m|I am) (?:now )?going to|(?:the )?next step is to|^(?:now,? )?time to) (?!know\b)",
    r"^(?:now|next|first|then|finally),? (?=[a-z]+ing\b)",
    r"(?:接下来|下一步|首先|然后|接着|最后)[，,]?(?:让?我们?)?(?:需要|要|来|将|是)?",
    r"让我们?(?:来)?|我们?(?:现在)?(?:需要|要|来|将|先|再|得|准备|打算)|^现在(?:去|来|开始|(?=把))|^先",
)
_FILLER = _any_of(r"^(?:(?:now|first|next|also|then|just|quickly|go ahead and|help you) |先|再)+")
# These tell how the agent goes on with what it was doing: a gesture, another try, or a check of its work.
_GOES_ON = _any_of(
    r"^(?:\w+ly )?(?:click|tap|press|type|enter|scroll|select|hover|wait|close|dismiss|clear|drag|zoom|see"
    r"|try|retry|re-?run|verify|confirm|double-check|make sure|continue|keep|take a screenshot|go back)",
    r"\b(?:again|instead)\b|^(?:点|单击|双击|按|输入|滚动|向[上下]|选择|选中|等|关闭|确认|验证|继续|尝试)",
    r"重试|重新|再试|试试|一次|一遍|改用|换[个一用]",
)
_QUESTION = re.compile(r"[?？]")
_ASKS_FOR_A_REPLY = _any_of(r"[?？]|\bplease (?:provide|confirm|tell|let|give)\b|请(?:提供|确认|告诉|问)")
_OFFERS_MORE = _any_of(r"\b(?:anything|something) else\b|还有(?:什么|别的|其他)")
_EXCLAMATION = _any_of(r"^(?:(?:good|great|perfect|excellent|ok(?:ay)?|好的?|很好|太好了)[,，!！.。] ?)+")
_COURTESY = _any_of(r"^(?:thank|sorry|I apologi[sz]e|谢谢|感谢|抱歉)")
_LINKING_END = _any_of(r"(?:\b(?:so|and|but|now|next|then|first|however),? ?|所以|现在){1,3}$")
_END_MARKS = " \n.。!！:：,，;；"


class Intent(NamedTuple):
    """What an agent says that it will do next, such as "open the billing page"."""

    text: str
    goes_on: bool
    """Whether it is only a gesture, another try or a check, and so no purpose of its own."""


def request_in(text: str) -> str:
    """Returns the sentence in which a user asks for something, or "" if they only answer or agree."""
    parts = _sentences(text)
    asking = [part for part in parts if _ASKS.search(part) and is_more_than_small_talk(part)]
    if any(map(_AGREES.search, parts)):
        asking = [part for part in asking if _ADDS.search(part)]
    return asking[0].strip(_END_MARKS) if asking else ""


def first_statement(text: str) -> str:
    """Returns the first sentence that is more than small talk, or "" if there is none."""
    return next(filter(is_more_than_small_talk, _sentences(text)), "").strip(_END_MARKS)


def asks_for_a_reply(text: str) -> bool:
    """Returns whether an agent's message leaves the user a question about the matter in hand."""
    if _OFFERS_MORE.search(text[-_SAMPLE_CHARS:]):
        return False
    return bool(_ASKS_FOR_A_REPLY.search(text[:_SAMPLE_CHARS]) or _QUESTION.search(text[-_SAMPLE_CHARS:]))


def intent_in(text: str) -> Intent | None:
    """Returns the first purpose that an agent states, or else the first thing that it says it will do."""
    intents = []
    for sentence in _sentences(text):
        if (match := _INTENDS.search(sentence)) and not _QUESTION.search(sentence):
            rest = _FILLER.sub("", sentence[match.end() :]).strip(_END_MARKS)
            if is_more_than_small_talk(rest):
                intents.append(Intent(rest, bool(_GOES_ON.search(rest))))
    return min(intents, key=lambda intent: intent.goes_on, default=None)


def report_in(text: str) -> str:
    """Returns what an agent first says of how things stand, before it turns to what it will do."""
    for sentence in _sentences(text):
        intends = _INTENDS.search(sentence)
        if _ASKS_FOR_A_REPLY.search(sentence):
            break
        if _COURTESY.match(sentence) and not intends:
            continue
        stated = _EXCLAMATION.sub("", sentence[: intends.start()] if intends else sentence)
        stated = _LINKING_END.sub("", stated).strip(_END_MARKS)
        if is_more_than_small_talk(stated) and not (intends and stated.lower().startswith(("to ", "为"))):
            return stated
        if intends:
            break
    return ""


def _sentences(text: str) -> list[str]:
    """Returns the first sentences of a text, without Markdown's bold marks."""
    head = text[:_SAMPLE_CHARS].replace("**", "")
    found = [" ".join(head[start:stop].split()) for start, stop in sentences(head)]
    return found[:-1] if len(text) > _SAMPLE_CHARS and len(found) > 1 else found  # the last one is cut
