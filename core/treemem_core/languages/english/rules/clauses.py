"""Splits an English sentence into the clauses that state something.

Lead-ins such as "by the way" are removed, and questions, hypotheses and reported speech are skipped.
"""

import re
from collections.abc import Iterator

from treemem_core.languages.assertions import Clause, Trait, caseless
from treemem_core.languages.lexicon import IRREGULAR_FORMS, STOP_WORDS

# A request to remember something: "please keep in mind that". "Remember when" is not one.
_REMEMBER = (
    r"(?:(?:can|could|will|would) you (?:please )?|i (?:want|need|would like) you to )?"
    r"(?:(?:remember|keep in mind|bear in mind|don['’]?t forget|do not forget|make a note|take note)"
    r"(?! (?:when|how|what|why|where|who|me|it|about)\b)(?: that\b| this(?=[:,]))?|note(?: that\b|(?=:)))"
)
ASKS_TO_REMEMBER = caseless(rf"(?:^|[.!?,:;\n]|\b(?:please|and|also|just|oh|ok|so|btw|hey) ) ?{_REMEMBER}")
_REMEMBER_PREFIX = caseless(rf"{_REMEMBER}[\s:,]+")
# Words that show that nothing in the turn is meant as a fact about the speaker.
FICTION = caseless(
    r"\b(?:translate|proofread|paraphrase|rephrase|pretend|role-?play|act as|in character|hypothetically"
    r"|(?:check|fix|correct) (?:my |the )?grammar|(?:just|only) (?:kidding|joking)|jk)\b"
    r"|^\W*(?:imagine|suppose|let['’]?s say|say that)\b"
)
# Words that announce a correction: "sorry", "scratch that".
_CORRECTION = (
    r"(?:[\w']+ ){0,4}(?:correct\w*|update|fix|mistake|wrong|change[sd]?)(?: [\w']+){0,4}(?=:)"
    r"|let me (?:fix|correct) \w+"
    r"|(?:(?:small|quick|one|a) )?(?:correction|update|change of plans?)(?! (?:my|the|your)\b)|actually|sorry"
    r"|oops|whoops|wait|hold on|hang on|no(?= wait| no|[,:.-])|nope"
    r"|(?:scratch|scrap) that|(?:forget|ignore) that(?! \w)"
    r"|my (?:bad|mistake)|typo|i (?:misspoke|mistyped|was wrong|made a (?:mistake|typo)|got (?:it|that) wrong"
    r"|(?:have |'ve )?changed my mind)|i meant(?: to say)?|on second thoughts?|(?:it )?turns out(?: that)?"
)
# Words that only lead up to a statement. The group `corrects` marks a correction, and `adds` an addition.
_LEAD_IN = caseless(
    rf"\W*(?:(?P<corrects>{_CORRECTION})|(?P<adds>also|plus)"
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
# The first words of a question or a request.
_REQUEST_START = (
    r"(?:what|when|where|which|who|why|how|any|please|pls|(?:can|could|would|will|do|does|should|is|are) "
    r"(?:you|i|we|it|there|that|this))\b"
)
_SUBJECT_START = r"(?:i|im|ive|we|my|our|it['’]?s|it is|that['’]?s)\b"
_FIRST_PERSON_VERB = (
    r"(?:am|live|work|love|like|hate|prefer|enjoy|play|speak|have (?=a|two|three)|own|moved"
    r"|(?:do not|don['’]?t|can['’]?t|never) )"
)
# What stands between two clauses. The group `elided` matches if the second has no subject of its own, as
# in "I live in Oslo and work at Acme".
_CLAUSE_BREAK = caseless(
    rf"\s*[;—–]\s*|\s*--?\s+|, (?:(?:and|but) (?=(?:the|an?|he|she|there|this)\b)|(?=(?:he|she|there)\b))"
    rf"|(?:, so|,? (?:because|'?cause|which)| so(?= (?:{_SUBJECT_START}|{_REQUEST_START}|no"
    r"|don|never|keep|avoid|that)))\b\s*"
    rf"|(?:,\s*(?:(?:and|but|though) )?| (?:and|but|though|although|since|as) )(?=(?:now )?{_SUBJECT_START})"
    rf"|,\s*(?:(?:and|but) )?(?={_REQUEST_START}"
    r"|(?:just|keep|don['’]?t|never|always|it|that|they|thanks|can['’]?t)\b)"
    rf"|,? (?:and|but) (?P<elided>)(?=(?:now |also )?{_FIRST_PERSON_VERB}\b)"
)
# After "used to", this adds nothing.
_BUT_NOT_ANY_MORE = caseless(r",? but (?:not|i don['’]?t) any ?more$")
_QUESTION = caseless(rf"{_REQUEST_START}(?<!please)(?<!pls)|(?:am|did|have|was|were) (?:i|you|we)\b")
# An ending that makes a question of the whole sentence: ", right?".
_QUESTION_TAG = caseless(r"\W*(?:right|(?:is|do|are|did)n['’]?t \w+|no|correct|or\b.*)\W*")
_HYPOTHETICAL = caseless(
    r"\b(?:if|unless|whether|suppose|supposing|imagine|wish|maybe|perhaps|might|probably|possibly|not sure"
    r"|someday|one day|i (?:guess|doubt|wonder|dreamt|dreamed)|in (?:my|the|a) (?:dream|story|novel|game))\b"
)
# An "if" that makes nothing hypothetical.
_POLITE_IF = caseless(r",? if (?:that (?:helps|matters)|it (?:helps|matters)|possible|you (?:can|could))\b")
_REPORTED_SPEECH = caseless(
    r"\b(?:say|says|said|saying|asks?|asked|wrote|writes|claims?|claimed|thinks|believes|assumes|tells? \w+"
    r"|told \w+|goes|reads)\b|:\s"
)
# A correction that gives only the new value. The group `explicit` matches if it needs no lead-in to be
# one, as in "make that 800".
_BARE_CORRECTION = caseless(
    r"(?:(?P<explicit>(?:let['’]?s )?make (?:it|that)|change (?:it|that) to)"
    r"|(?:it|that)(?:['’]?s| is| should be))?"
    r"(?: ?(?:actually|now))? ?(?P<value>[^,]{1,40}?)(?:,? (?:not .*|instead.*|actually))?"
)
# A request about something at hand, whose verb comes first: "Summarise this", "Write me a poem".
_IMPERATIVE = caseless(
    r"(?:please |(?:can|could|would) you (?:please )?)?(?!call\b)(?P<verb>[a-z]+)(?<!ed)(?<!ing)(?<![^s]s) "
    r"(?:this|these|it|me|us|the|an?|my)\b"
)
_STANDING = caseless(r"\b(?:always|never|ever|from now on|going forward|in (?:the )?future)\b")


def asks_for_one_answer(sentence: str) -> bool:
    """Returns whether a sentence asks for a piece of work, to which the turn's other orders then belong."""
    match = _IMPERATIVE.match(sentence)
    if not match or _STANDING.search(sentence) or _REMEMBER_PREFIX.match(sentence):
        return False
    verb = match["verb"].lower()
    return verb not in STOP_WORDS and verb not in IRREGULAR_FORMS


def is_standing_order(clause: str) -> bool:
    """Returns whether an order says that it holds beyond the next answer."""
    return bool(_STANDING.search(clause))


def split_clauses(sentence: str) -> Iterator[Clause]:
    """Yields the clauses of a sentence that may state something, with the traits that its lead-ins give."""
    is_question = sentence.rstrip().endswith("?")
    text, traits = _strip_lead_in(_POLITE_IF.sub("", sentence).strip().rstrip(".!?… "))
    if "used to" in text:
        text = _BUT_NOT_ANY_MORE.sub("", text)
    if request := _REMEMBER_PREFIX.match(text):
        if not is_question or text.lower().startswith(("can", "could", "will", "would")):
            yield Clause(_text_to_remember(text, request.end()), traits, requested=True)
        return
    pieces = list(_split_at_breaks(text))
    if is_question:
        if _QUESTION.match(text) or _QUESTION_TAG.fullmatch(text.rpartition(",")[2]):
            return
        pieces.pop()  # only the last clause is the question
    for piece in pieces:
        piece, piece_traits = _strip_lead_in(piece)
        traits |= piece_traits
        if _HYPOTHETICAL.search(piece):
            return
        if request := _REMEMBER_PREFIX.match(piece):
            yield Clause(_text_to_remember(piece, request.end()), traits, requested=True)
        elif piece and not _QUESTION.match(piece):
            yield Clause(piece, traits)
        if _REPORTED_SPEECH.search(piece):  # what follows is in someone else's words
            return


def corrected_value(clause: Clause) -> str | None:
    """Returns the new value in a correction that names nothing else, such as "make that 800"."""
    match = _BARE_CORRECTION.fullmatch(clause.text)
    return match["value"] if match and (match["explicit"] or Trait.CHANGE in clause.traits) else None


def announces_correction(sentence: str) -> bool:
    """Returns whether a sentence begins with words such as "sorry" or "my mistake"."""
    _, traits = _strip_lead_in(sentence)
    return Trait.CHANGE in traits


def _text_to_remember(text: str, start: int) -> str:
    """Returns what follows "remember" at `start`. A reminder, "remember to …", reads best whole."""
    return text if text.startswith("to ", start) else text[start:]


def _strip_lead_in(text: str) -> tuple[str, Trait]:
    """Returns the text without its lead-ins, and the traits that they give it."""
    traits = Trait.NONE
    while lead_in := _LEAD_IN.match(text):
        if lead_in["corrects"]:
            traits |= Trait.CHANGE
        elif lead_in["adds"]:
            traits |= Trait.ADDITION
        text = text[lead_in.end() :]
    return text.strip(" ,"), traits


def _split_at_breaks(text: str) -> Iterator[str]:
    """Yields the pieces between clause breaks. One that shares the subject "I" is given its own "I"."""
    start, subject = 0, ""
    for clause_break in _CLAUSE_BREAK.finditer(text):
        piece = subject + text[start : clause_break.start()]
        shares_subject = clause_break["elided"] is not None
        if shares_subject and not re.match(r"(?:now )?[Ii](?:m|ve)?\b", piece):
            continue
        yield piece
        start, subject = clause_break.end(), "I " if shares_subject else ""
    yield subject + text[start:]
