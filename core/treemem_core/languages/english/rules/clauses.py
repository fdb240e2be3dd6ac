"""Cuts a sentence into the clauses that state something, without the words that only lead up to them."""

import re
from collections.abc import Iterator

from treemem_core.languages.assertions import Clause, Trait, caseless

_ASK = (
    r"(?:(?:can|could|will|would) you (?:please )?|i (?:want|need|would like) you to )?"
    r"(?:(?:remember|keep in mind|bear in mind|don['’]?t forget|do not forget|make a note|take note)"
    r"(?! (?:when|how|what|why|where|who|me|it|about)\b)(?: that\b| this(?=[:,]))?|note(?: that\b|(?=:)))"
)
ASKS_TO_REMEMBER = caseless(rf"(?:^|[.!?,:;\n]|\b(?:please|and|also|just|oh|ok|so|btw|hey) ) ?{_ASK}")
_ASKS = caseless(rf"{_ASK}[\s:,]+")
FICTION = caseless(
    r"\b(?:translate|proofread|paraphrase|rephrase|pretend|role-?play|act as|in character|hypothetically"
    r"|(?:check|fix|correct) (?:my |the )?grammar|(?:just|only) (?:kidding|joking)|jk)\b"
    r"|^\W*(?:imagine|suppose|let['’]?s say|say that)\b"
)
_CORRECTS = (
    r"(?:[\w']+ ){0,4}(?:correct\w*|update|fix|mistake|wrong|change[sd]?)(?: [\w']+){0,4}(?=:)"
    r"|let me (?:fix|correct) \w+"
    r"|(?:(?:small|quick|one|a) )?(?:correction|update|change of plans?)(?! (?:my|the|your)\b)|actually|sorry"
    r"|oops|whoops|wait|hold on|hang on|no(?= wait| no|[,:.-])|nope|(?:scratch|scrap|forget|ignore) that"
    r"|my (?:bad|mistake)|typo|i (?:misspoke|mistyped|was wrong|made a (?:mistake|typo)|got (?:it|that) wrong"
    r"|(?:have |'ve )?changed my mind)|i meant(?: to say)?|on second thoughts?|(?:it )?turns out(?: that)?"
)
_LEAD = caseless(
    rf"\W*(?:(?P<corrects>{_CORRECTS})|(?P<adds>also|plus)"
    r"|(?:[\w']+ ){0,4}(?:notes?|reminder|news|things?|context|know|background|info|detail|about me"
    r"|before we \w+)(?: [\w']+){0,3}(?=:)"
    r"|oh+|ah+|um+|hm+|ugh|well|so|and|but|because|since(?= i)"
    r"|ok(?:ay)?|yes|yeah|yep|sure|hi|hey|hello|there(?=,)|thanks|thank you|btw|by the way|fyi|fwiw|tbh|lol"
    r"|haha|honestly|personally|anyway|please|pls|heads[ -]up|(?:good|big|some) news|guess what"
    r"|fun fact|as you know"
    r"|(?:just )?(?:so you know|to let you know|to be clear|a (?:reminder|heads[ -]up|note))|just(?= fyi)"
    r"|for (?:the record|context|(?:future )?reference|your information)"
    r"|(?:like|as) i (?:said|mentioned|told you)(?: before| earlier)?"
    r"|again|reminder|you should know(?: that)?|(?:one more|another) thing|you know(?=,)"
    r"|in case (?:it matters|you forgot|i forgot to say)|i (?:should|forgot to) (?:mention|say)(?: that)?)"
    r"(?![\w'’])[\s,:;!.–—-]*"
)
_REQUEST = (
    r"(?:what|when|where|which|who|why|how|any|please|pls|(?:can|could|would|will|do|does|should|is|are) "
    r"(?:you|i|we|it|there|that|this))\b"
)
_SUBJECT = r"(?:i|im|ive|we|my|our|it['’]?s|it is|that['’]?s)\b"
_VERB = (
    r"(?:am|live|work|love|like|hate|prefer|enjoy|play|speak|have (?=a|two|three)|own|moved"
    r"|(?:do not|don['’]?t|can['’]?t|never) )"
)
_BREAKS = caseless(
    rf"\s*[;—–]\s*|\s*--?\s+|, (?:(?:and|but) (?=(?:the|an?|he|she|there|this)\b)|(?=(?:he|she|there)\b))"
    rf"|(?:, so|,? (?:because|'?cause|which)| so(?= (?:{_SUBJECT}|{_REQUEST}|no"
    r"|don|never|keep|avoid|that)))\b\s*"
    rf"|(?:,\s*(?:(?:and|but|though) )?| (?:and|but|though|although|since|as) )(?=(?:now )?{_SUBJECT})"
    rf"|,\s*(?:(?:and|but) )?(?={_REQUEST}"
    r"|(?:just|keep|don['’]?t|never|always|it|that|they|thanks|can['’]?t)\b)"
    rf"|,? (?:and|but) (?P<elided>)(?=(?:now |also )?{_VERB}\b)"
)
_NO_MORE = caseless(r",? but (?:not|i don['’]?t) any ?more$")
_QUESTION = caseless(rf"{_REQUEST}(?<!please)(?<!pls)|(?:am|did|have|was|were) (?:i|you|we)\b")
_TAG = caseless(r"\W*(?:right|(?:is|do|are|did)n['’]?t \w+|no|correct|or\b.*)\W*")
_UNREAL = caseless(
    r"\b(?:if|unless|whether|suppose|supposing|imagine|wish|maybe|perhaps|might|probably|possibly|not sure"
    r"|someday|one day|i (?:guess|doubt|wonder|dreamt|dreamed)|in (?:my|the|a) (?:dream|story|novel|game))\b"
)
_POLITE_IF = caseless(r",? if (?:that (?:helps|matters)|it (?:helps|matters)|possible|you (?:can|could))\b")
_REPORTS = caseless(
    r"\b(?:say|says|said|saying|asks?|asked|wrote|writes|claims?|claimed|thinks|believes|assumes|tells? \w+"
    r"|told \w+|goes|reads)\b|:\s"
)
_AMENDS = caseless(
    r"(?:(?P<plainly>(?:let['’]?s )?make (?:it|that)|change (?:it|that) to)"
    r"|(?:it|that)(?:['’]?s| is| should be))?"
    r"(?: ?(?:actually|now))? ?(?P<value>[^,]{1,40}?)(?:,? (?:not .*|instead.*|actually))?"
)


def clauses(sentence: str) -> Iterator[Clause]:
    is_question = sentence.rstrip().endswith("?")
    text, traits = _without_lead(_POLITE_IF.sub("", sentence).strip().rstrip(".!?… "))
    text = _NO_MORE.sub("", text) if "used to" in text else text
    if asked := _ASKS.match(text):
        if not is_question or text.lower().startswith(("can", "could", "will", "would")):
            yield Clause(_wanted(text, asked.end()), traits, asked=True)
        return
    pieces = list(_pieces(text))
    if is_question:
        if _QUESTION.match(text) or _TAG.fullmatch(text.rpartition(",")[2]):
            return
        pieces.pop()
    for piece in pieces:
        piece, more = _without_lead(piece)
        traits |= more
        if _UNREAL.search(piece):
            return
        if asked := _ASKS.match(piece):
            yield Clause(_wanted(piece, asked.end()), traits, asked=True)
        elif piece and not _QUESTION.match(piece):
            yield Clause(piece, traits)
        if _REPORTS.search(piece):  # what follows is in another's voice
            return


def amended(clause: Clause) -> str | None:
    """The value in a correction that names nothing else, as in "make that 800"."""
    match = _AMENDS.fullmatch(clause.text)
    return match["value"] if match and (match["plainly"] or Trait.CHANGE in clause.traits) else None


def _wanted(text: str, start: int) -> str:
    """What follows "remember". A reminder to do something reads best whole."""
    return text if text.startswith("to ", start) else text[start:]


def _without_lead(text: str) -> tuple[str, Trait]:
    traits = Trait.NONE
    while lead := _LEAD.match(text):
        traits |= Trait.CHANGE if lead["corrects"] else Trait.ADDED if lead["adds"] else Trait.NONE
        text = text[lead.end() :]
    return text.strip(" ,"), traits


def _pieces(text: str) -> Iterator[str]:
    """A verb that shares the subject "I" with the clause before it gets its own."""
    start, subject = 0, ""
    for found in _BREAKS.finditer(text):
        piece = subject + text[start : found.start()]
        if found["elided"] is not None and not re.match(r"(?:now )?[Ii](?:m|ve)?\b", piece):
            continue
        yield piece
        start, subject = found.end(), "I " * (found["elided"] is not None)
    yield subject + text[start:]


def corrects(sentence: str) -> bool:
    return Trait.CHANGE in _without_lead(sentence)[1]
