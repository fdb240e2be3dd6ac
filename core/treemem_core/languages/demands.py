"""Finds the sentences in which a user sets a condition for a piece of work, in English or Chinese."""

import re
from collections.abc import Iterator

from treemem_core.languages.own_words import own_words
from treemem_core.languages.passages import sentences

_MAX_READ_CHARS = 20_000
_DEMAND = re.compile(
    r"(?:^|[,;:(—]|\b(?:but|and|please|pls|just|also|oh|so))\W{0,4}"
    r"(?:do not|don['’]?t(?! (?:worry|know|think|have|care|mind|remember))|never(?! mind)|avoid|make sure"
    r"|(?:ask|check with|confirm with|tell) me (?:before|first)"
    r"|ensure|be sure to|always|only (?:use|edit|touch|change|run|book|buy)|use only|stick (?:to|with)"
    r"|stay (?:under|within|below)|keep (?:\S+ ){0,4}(?:under|below|within|unchanged|intact|as is)"
    r"|leave (?:\S+ ){1,4}(?:alone|untouched)|no new)\b"
    r"|\b(?:must(?:n['’]t)?(?! (?:have|be) (?:been|a mistake))"
    r"|(?:it|you|this|they) (?:should ?n[o'’]t|may not"
    r"|can ?not|has to|have to)|at most|no (?:more|later) than|not allowed|under no circumstances"
    r"|without (?:chang|touch|break|modify|delet|add|us|ask)ing)\b"
    r"|(?<!要)不要(?!紧)|(?<![特分区告个类级性识差])别(?![的人处])|必须|务必|千万|不[得准许](?![不了已])|禁止|严禁"
    r"|不能(?:改|动|删|用|超|影响)|只能(?:用|改|在)|不超过|最多|一定要|确保|先问我|先跟我确认",
    re.IGNORECASE,
)
_ERROR_MESSAGE = re.compile(r"(?:error|exception|warning):", re.IGNORECASE)


def demands(text: str) -> Iterator[str]:
    """Yields each sentence that orders, forbids or limits something. Code and quotations are passed over."""
    text = text[:_MAX_READ_CHARS]
    own = own_words(text)
    for start, stop in sentences(text):
        sentence = own[start:stop].strip()
        if not (sentence.endswith(("?", "？")) or _ERROR_MESSAGE.search(sentence)) and _DEMAND.search(
            sentence
        ):
            yield " ".join(text[start:stop].split()).lstrip("-*• ")
