"""Tells when English words that often state a relation are used in another sense."""

import re

from treemem_core.graph.english_references import TIME_WORDS, Found, Words
from treemem_core.graph.relation_types import ROLES
from treemem_core.languages.common_words import is_common

_BRIEFLY = (
    r"today|tonight|tomorrow|(?:this|the|all|every) (?:morning|afternoon|evening|day|week|weekend)"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|weekends|(?:hour|minute)s?"
)
_CONJUNCTION = re.compile(r"\b(?:and|but|so|because|who)\b")
_FOR_A_WHILE = re.compile(rf"\b(?:{_BRIEFLY})\b")
_FROM_THEN_ON = re.compile(r"\b(?:since|as of|starting|from today|(?:hour|minute)s? (?:a|per))\b")
_FOR_GOOD = re.compile(
    r"\b(?:for good|years?|months?|(?:19|20)\d\d|job|to (?:join|start|found|become|work|pursue|study))\b"
)
_ERRAND = re.compile(
    rf"\b(?:{_BRIEFLY}|early|late|already|(?:at|around|by|before|after) (?:\d\w*|noon|lunch|midnight)"
    r"|to \w+|for (?:an?|the|his|her|my|lunch|dinner|coffee|home)|in a (?:hurry|rush))\b"
)
_COMPANY_FOR = re.compile(r"for |at (?!the (?:start|end|beginning))|(?:in|on) (?:an?|the|his|her|my) ")
_PURPOSE = re.compile(r"for (?!an? )((?:\S+ ){1,3})")
_REASONS_TO_MOVE = re.compile(
    r"\b(?:work|job|career|role|school|college|uni|university|stud(?:y|ies)|degree|phd|masters?|family|kids"
    r"|children|parents|love|good|weather|sun|rent|retirement|health|life|\d+)\b"
)
_ADJECTIVE_ENDING = re.compile(
    r"\w{2,}(?:less|ful|ish|ive|ous|[tx]ic|[ai]ble|ing|ist|ical|ional|[^r]ed|ient|[pkt]y|[^ae]sy|[hz]y)"
)
_ADJECTIVES = frozenset(
    """strict rude nuts insane dumb lame cruel harsh smug vain weird chill stern blunt brutal grim bald deaf
    blind stubborn arrogant ignorant incompetent unfair unwell unkind upset asleep awake abroad overseas
    offline online absent drunk sober moody needy nerdy greedy angry hungry silly ugly jolly lovely friendly
    gay bipolar autistic immature mature humble polite shy tall obese jealous psycho trash garbage legit sus
    cringe mid awol mia ooo wfh pto livid furious adamant frail senile paranoid stingy clever dense evil
    genius goated hilarious idiot inept intense tense timid unreal vile woke""".split()  # noqa: SIM905
)
_NO_APOSTROPHE = re.compile(r"^((?:my |our )?)([a-z]{2,30})s (?=([a-z-]{2,20}) )", re.IGNORECASE)
_NAME_WITH_S = re.compile(
    r"\w+[siu]s|james|charles|miles|agnes|ines|(?:thom|luc|nichol|jon|andre|dougl|tobi|eli)as|(?:carl|marc)os"
)


def changes_nothing(words: Words, start: int, stop: int) -> bool:
    """Returns whether a verb of jobs or homes tells of a visit, an errand, a date or a tool instead.

    Args:
        start: The index of the verb.
        stop: The index of its object.
    """
    verb, before = words.at(start), _CONJUNCTION.split(" ".join(words.lower[:start]))[-1]
    found = words.reference(stop) or words.plain_words(stop, 2)
    rest = _CONJUNCTION.split(" ".join(words.lower[found.stop if found else stop :]))[0] + " "
    clause = f"{before} {rest}"
    if verb in ("work", "works", "working", "live", "lives", "living"):
        return bool(_FOR_A_WHILE.search(clause) and not _FROM_THEN_ON.search(clause))
    if verb == "left":
        is_errand = _ERRAND.search(rest) or _FOR_A_WHILE.search(clause)
        return bool(is_errand and not _FOR_GOOD.search(" ".join(words.lower[stop:])))
    if verb == "joined":
        is_person = found and (found.reference.role or words.at(stop) in ("me", "us", "him", "her"))
        return bool(is_person or (_COMPANY_FOR.match(rest) and not _FOR_GOOD.search(rest)))
    return verb == "moved" and words.at(stop - 1) == "to" and _is_no_home(words.at(stop), rest)


def _is_no_home(word: str, rest: str) -> bool:
    """Returns whether what follows "moved to" is a time, a number, or something to be used."""
    if word.removesuffix("s") in TIME_WORDS or word in TIME_WORDS or word[:1].isdigit():
        return True
    purpose = _PURPOSE.match(rest)
    if not purpose or _REASONS_TO_MOVE.search(purpose[1]):
        return False
    return not any(one in ROLES or one in TIME_WORDS for one in purpose[1].split())


def guessed_name(words: Words, index: int) -> Found | None:
    """Reads the last words of "my boss is priya", unless they describe a person as "strict" does."""
    found = words.plain_words(index, 2) if words.is_lower_case else None
    if not found or words.at(found.stop) not in ("", ",", ".", "!", "and", "now", "btw", "lol"):
        return None
    is_name = not any(
        is_common(word) or word in _ADJECTIVES or word in ROLES or _ADJECTIVE_ENDING.fullmatch(word)
        for word in words.lower[index : found.stop]
    )
    return found if is_name and found.reference.name.replace(" ", "").isalpha() else None


def with_apostrophe(clause: str) -> str:
    """Rewrites the start of "priyas husband is …" or "my sisters name is …" as a possessive."""
    match = _NO_APOSTROPHE.match(clause)
    if not match or not (match[3].lower() in ROLES or match[3].lower() in ("name", "nickname")):
        return clause
    owner = match[2] + "s" if _NAME_WITH_S.fullmatch(match[2].lower() + "s") else match[2]
    is_owner = match[2].lower() in ROLES if match[1] else not is_common(match[2] + "s")
    return f"{match[1]}{owner}'s {clause[match.end() :]}" if is_owner else clause
