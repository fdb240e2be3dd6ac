"""Replaces the English pronouns and demonstratives that a span does not explain itself."""

import re
from collections.abc import Iterator

from treemem_core.languages.assertions import caseless
from treemem_core.languages.lexicon import IRREGULAR_FORMS, STOP_WORDS
from treemem_core.languages.standalone import english_referents as referents
from treemem_core.languages.standalone.context import Context, Kind, Passage, Referent

_CONTRACTION = r"(?P<verb>['’]?s|['’](?:d|ll|re|ve))?\b"
_PRONOUNS = {
    Kind.SHE: caseless(rf"\b(?P<word>she|her){_CONTRACTION}(?!/)"),
    Kind.HE: caseless(rf"\b(?P<word>he|him|his){_CONTRACTION}(?!/)"),
    Kind.THEY: caseless(rf"(?<!/)\b(?P<word>they|them|their){_CONTRACTION}(?!/)"),
    Kind.IT: re.compile(rf"\b(?P<word>[Ii]t|(?:this|that)(?=$| so much| a lot)){_CONTRACTION}"),
    Kind.THESE: caseless(r"\b(?P<word>these|those)(?P<verb>)(?=$|,| (?:are|were|so|a lot|too)\b)"),
    Kind.THERE: caseless(
        r"(?<=\w )(?<!\bis )(?<!\bbut )(?<!\band )(?:over |out )?(?P<word>there)\b(?P<verb>)"
        r"(?!['’]| (?:is|are|was|were|will|has|have|isn|aren)\b)"
    ),
}
# An "it" that stands for nothing: "it's been a year", "it is hard to sleep", "I made it".
_DUMMY_IT = caseless(
    r"\bit(?:['’]?s| is| was| has)? (?:been|time|just|only|me|(?:rain|snow)\w+|takes?|took|turn\w+ out|seems"
    r"|looks like|official|(?:\w+ ){1,2}(?:to|that|when|if))\b"
    r"|\b(?:made?|make|did|get|got|worth|call\w*|keep) it\b|\bit (?:here|there|when|if)\b"
)
# A "they" that stands for whoever is in charge: "they raised my rent".
_DUMMY_THEY = caseless(r"\bthey\b(?:\S* ){1,4}(?:my|me|our|us)\b|\bthey (?:say|said)\b")
_MOVES = caseless(r"\b(?:go|goes|going|gone|went|mov\w+|fly\w*|flew|driv\w+|drove|been|back) $")
_TAKES_TWO_OBJECTS = caseless(
    r"\b(?:g[ai]v|t[eo]l|s[e]n[dt]|b[uo]|pa[iy]|owe|g[eo]t|ma[kd]|show|teach|taught)\w* $"
)
_NEXT_WORD = re.compile(r" ([\w-]+)")
_MAX_WORDS_BEFORE = 4
_FULL_VERBS = {"d": "'d", "ll": " will", "re": " are", "ve": " have"}


def with_referents(text: str, context: Context) -> str:
    """Returns the text with the first pronoun of each kind replaced, where its antecedent is clear."""
    for kind, pattern in _PRONOUNS.items():
        pronoun = pattern.search(text)
        if not pronoun or _needs_no_antecedent(kind, text, pronoun):
            continue
        # Deep in a span, a thing's pronoun more often stands for one of the span's own nouns.
        is_deep = kind in (Kind.IT, Kind.THEY) and len(text[: pronoun.start()].split()) > _MAX_WORDS_BEFORE
        words = None if is_deep else _antecedent(kind, pronoun, context)
        if words:
            text = text[: pronoun.start()] + _in_place_of(pronoun, words) + text[pronoun.end() :]
        else:
            context.unresolved = True
    return text


def _needs_no_antecedent(kind: Kind, text: str, pronoun: re.Match[str]) -> bool:
    """Returns whether a pronoun stands for nothing, or for something that the span mentions before it."""
    before = Passage(text[: pronoun.start()], "own", None, None)
    if kind in (Kind.HE, Kind.SHE):
        # A name that opens a sentence looks like any other word.
        opens_with_name = (
            re.match(r"[A-Z][^\W\dA-Z]+\b", before.text) and text.split()[0].lower() not in STOP_WORDS
        )
        has_own = any(kind in found.kind for found in referents.people(before))
        return has_own or (bool(opens_with_name) and not text.split()[0].endswith(("ed", "ing")))
    if (kind is Kind.IT and _DUMMY_IT.search(text)) or (kind is Kind.THEY and _DUMMY_THEY.search(text)):
        return True
    # Without a tagger, any earlier clause of the span may hold the noun.
    return bool(re.search(r",|\b(?:and|but|so|because|as|when|if)\b.", before.text)) or any(
        True for _ in (referents.places if kind is Kind.THERE else _things_but_people)(before)
    )


def _things_but_people(passage: Passage) -> Iterator[Referent]:
    unlike_people = Kind.IT | Kind.THESE | Kind.THEY
    return (
        found
        for found in referents.things(passage)
        if found.kind & unlike_people and not passage.text.startswith(" of ", found.stop)
    )


def _antecedent(kind: Kind, pronoun: re.Match[str], context: Context) -> str | None:
    """Returns the words for what a pronoun stands for. A person stays in mind longer than a thing."""

    def is_silent(passage: Passage) -> bool:
        return passage.turn_index is None and len(passage.text.split()) <= 3

    def keeps_the_subject(passage: Passage) -> bool:
        return passage.turn_index is None or passage.voice != "own" or bool(pronoun.re.search(passage.text))

    def others(passage: Passage) -> Iterator[Referent]:
        return (
            found
            for found in referents.people(passage)
            if not context.speaker or found.words != context.speaker
        )

    def groups(passage: Passage) -> Iterator[Referent]:
        return (
            found._replace(kind=Kind.THEY) if Kind.THESE in found.kind else found
            for found in referents.things(passage)
        )

    if kind in (Kind.HE, Kind.SHE):
        return context.antecedent(kind, others, keeps_the_subject)
    if kind is Kind.THEY:
        return context.antecedent(kind, groups, is_silent)
    return context.antecedent(kind, referents.places if kind is Kind.THERE else referents.things, is_silent)


def _in_place_of(pronoun: re.Match[str], words: str) -> str:
    """Returns the antecedent's words in the form that the pronoun had: "her name" needs "Ana's"."""
    text, word, verb = pronoun.string, pronoun["word"].lower(), (pronoun["verb"] or "").lower().lstrip("'’")
    before, following = text[: pronoun.start()], _NEXT_WORD.match(text, pronoun.end())
    next_word = following[1].lower() if following else ""
    if word == "there":
        return f"to {words.partition(' ')[2]}" if _MOVES.search(before) else words
    before_a_noun = bool(next_word) and (next_word == "own" or next_word not in STOP_WORDS)
    is_object = _TAKES_TWO_OBJECTS.search(before) or next_word in referents.TIME_WORDS
    is_possessive = word in ("his", "their") or (
        word == "her" and (verb or (before_a_noun and not is_object))
    )
    if is_possessive or (pronoun[0].lower() == "its" and before):
        return words + ("'" if words.endswith("s") and word == "their" else "'s")
    if verb == "s":
        if next_word in ("been", "got", "had"):
            return f"{words} has"
        is_participle = (
            next_word.endswith("ed") or next_word in IRREGULAR_FORMS or next_word in ("just", "never")
        )
        return f"{words}'s" if is_participle else f"{words} is"
    return words + _FULL_VERBS.get(verb, "")
