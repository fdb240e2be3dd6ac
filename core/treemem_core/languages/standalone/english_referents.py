"""Finds the people, things and places that an English passage mentions, without a tagger."""

import re
from collections.abc import Iterator

from treemem_core.languages.assertions import caseless
from treemem_core.languages.lexicon import IRREGULAR_FORMS, STOP_WORDS
from treemem_core.languages.standalone.context import Kind, Passage, Referent

# English marks gender only on a closed set of nouns, mostly those of kinship.
_FEMALE = (
    r"(?:grand|step|god)?(?:mother|daughter|sister|ma|mum|mom)|mam|mummy|mommy|mama|gran|granny|nan|nana"
    r"|wife|girlfriend|gf|fiancée|fiancee|sis|aunt|auntie|aunty|niece|girl|woman|lady|landlady"
)
_MALE = (
    r"(?:grand|step|god)?(?:father|son|brother|dad|pa)|daddy|papa|grandad|husband|hubby|boyfriend|bf|fiancé"
    r"|fiance|uncle|nephew|boy|man|guy"
)
_EITHER = (
    r"partner|spouse|ex|cousin|(?:grand)?(?:child|kid)|baby|toddler|twin|eldest|oldest|youngest|friend|boss"
    r"|manager|supervisor|colleague|co-?worker|\w+mate|neighbou?r|landlord|teacher|coach|doctor|nurse|vet"
    r"|dentist|therapist"
)
_PETS = r"dog|cat|puppy|kitten|horse|rabbit"
_GROUPS = r"(?:grand)?(?:parents|children)|folks|in-laws"
_PARENT = caseless(r"m[aou]m(?:my|a)?|dad(?:dy)?|papa|gran(?:ny|d?ma|d?pa|d?dad)?|nana?|wife|husband|hubby")
_NAME = r"[A-Z][a-zà-ž]+(?: [A-Z][a-zà-ž]+)?"
_MODIFIER = rf"(?!(?:{'|'.join(sorted(STOP_WORDS))})\b)[\w-]+(?<![^s]s)(?<!ed)"
_PERSON = caseless(
    rf"\b(?:(?P<owner>my|our|your|ur|his|her|their|the|an?|\w+['’]s) "
    rf"(?P<modifiers>(?:{_MODIFIER} ){{0,2}}?))?"
    rf"(?P<noun>(?:(?P<female>{_FEMALE})|(?P<male>{_MALE})|(?P<pet>{_PETS})|{_EITHER})(?P<plural>s)?"
    rf"(?:[- ]in[- ]law)?|(?P<group>{_GROUPS}))\b(?!-)"
    rf"(?:(?:,| is|['’]s name is)?(?: called| named)? (?P<name>(?-i:{_NAME}))\b)?"
)
_TITLED = re.compile(rf"\b(?:(?P<female>Mrs|Ms|Miss)|(?P<male>Mr)|Dr|Prof)\.? {_NAME}")
_CAPITALISED = re.compile(rf"\b{_NAME}\b")
_CALENDAR = caseless(r"\w+day|january|february|march|april|may|june|july|august|\w+ber|christmas|easter")
# A name is a person's if it does something, or if something is done with or for it.
_ACTS = re.compile(
    r"['’]s\b| (?:is|was|has|had|\w+[^e\W]ed|says|said|got|came|went"
    r"|\w+[^s\W]s (?:me|to|in|at|an?))\b"
)
_BEFORE_A_PERSON = caseless(r"\b(?:with|for|named|called|met|told|asked|about) $")
_BEFORE_A_PLACE = caseless(r"\b(?P<preposition>in|at|to|from|near|visited|visiting) $")
_BEFORE_A_THING = caseless(r"\b(?:the|an?|my|our|your|on|of) $")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])\s*$")
_DETERMINER = caseless(r"\b(?:my|our|your|ur|the|an?|some|these|those|this)(?= \w)")
_WORD = re.compile(r" ([\w-]+)")
_MAX_NOUN_WORDS = 3
# "A bit" and "the other day" have the form of a thing.
_NOT_A_THING = caseless(r"(?:bit|lot|few|little|while|way|time|\w*day|week|month|year|morning|night|hour)s?")
TIME_WORDS = ("today", "tonight", "yesterday", "tomorrow", "last", "next", "now", "every", "since")
_MAX_WORDS_AFTER = 4
_INTRODUCES = caseless(r"\b(?:i|we)(?:['’]?(?:ve|m|re))? (?:(?:have|just|been) )*(?!need|want)\w+ $")
_INDEFINITE = caseless(r"(?:every|some|any|no)(?:one|body|thing)|people|one|two|three|four|five|im|ive|let")
# In "Ana is a vet" there is only one person.
_DESCRIBES = caseless(r"(?:(?<!there)(?: is| was|['’]s)| am|['’]m| as) $")
_STRANGER = caseless(r"man|woman|guy|lady")
_HAS = caseless(r"\b(?:i|we)(?:['’]?ve)?(?: have| got| adopted)+ $")


def people(passage: Passage) -> Iterator[Referent]:
    """Yields the people and pets that a passage mentions."""
    text = passage.text
    taken = bytearray(len(text))
    for match in _TITLED.finditer(text):
        taken[match.start() : match.end()] = b"\1" * len(match[0])
        yield Referent(match[0], _gender(match), *match.span())
    owners: dict[int, str | None] = {}
    for match in _PERSON.finditer(text):
        is_named = match["name"] and not (match["plural"] or match["group"] or _is_common_word(match["name"]))
        stop = match.end() if is_named else match.end("noun")
        start = match.start("noun") if (match["owner"] or "").endswith(("'s", "’s")) else match.start()
        if any(taken[start:stop]):
            continue
        taken[start:stop] = b"\1" * (stop - start)
        if (match["owner"] or "").lower() in ("a", "an") and _DESCRIBES.search(
            text, max(0, start - 12), start
        ):
            continue
        owners[stop] = words = _person_words(match, match["name"] if is_named else "", passage, owners)
        if match["plural"] or match["group"]:
            yield Referent(words, Kind.THEY, match.start(), stop)
        else:
            yield Referent(
                words, _gender(match) | (Kind.IT if match["pet"] else Kind(0)), match.start(), stop
            )
    for match in _CAPITALISED.finditer(text):
        before = text[max(0, match.start() - 12) : match.start()]
        if any(taken[match.start() : match.end()]) or _is_common_word(match[0]):
            continue
        if _BEFORE_A_PLACE.search(before) or _BEFORE_A_THING.search(before):
            continue
        is_first_word = _SENTENCE_START.search(before)
        if is_first_word and text.startswith(" was ", match.end()):  # as likely a thing: "Traffic was bad"
            yield Referent(None, Kind.HE | Kind.SHE, *match.span())
        elif _ACTS.match(text, match.end()) or _BEFORE_A_PERSON.search(before):
            yield Referent(match[0], Kind.HE | Kind.SHE, *match.span())
        elif not is_first_word:
            yield Referent(None, Kind.HE | Kind.SHE, *match.span())


def things(passage: Passage) -> Iterator[Referent]:
    """Yields the things that a passage mentions with a determiner, or by name.

    Most nouns have no mark that shows them, so an unseen one may always be meant. A thing is therefore only a
    rival unless the passage's last sentence is plainly about it.
    """
    text = passage.text
    persons = [found for found in people(passage) if found.words]
    yield from persons
    covered = {position for found in persons for position in range(found.start, found.stop)}
    for determiner in _DETERMINER.finditer(text):
        words, stop = _noun_words(text, determiner.end())
        if not words or determiner.start() in covered or _NOT_A_THING.fullmatch(words[-1]):
            continue
        covered.update(range(determiner.start(), stop))
        is_plural = re.search("[^sui]s$", words[-1]) and not determiner[0].lower().startswith("a")
        owner = _possessive(determiner[0], passage) if determiner[0].lower().endswith(("y", "r")) else "the"
        is_clear = owner and len(words) <= _MAX_NOUN_WORDS and _is_in_focus(passage, determiner, stop)
        kind = Kind.THESE if is_plural else Kind.IT
        yield Referent(f"{owner} {' '.join(words)}" if is_clear else None, kind, determiner.start(), stop)
    for match in _CAPITALISED.finditer(text):
        is_first_word = _SENTENCE_START.search(text[max(0, match.start() - 4) : match.start()])
        if match.start() not in covered and not is_first_word and not _is_common_word(match[0]):
            yield Referent(None, Kind.IT, *match.span())


def places(passage: Passage) -> Iterator[Referent]:
    """Yields the named places in a passage, each after "in" or "at"."""
    for match in _CAPITALISED.finditer(passage.text):
        before = _BEFORE_A_PLACE.search(passage.text, max(0, match.start() - 12), match.start())
        if before and not _is_common_word(match[0]) and not passage.text.startswith(("'", "’"), match.end()):
            preposition = "at" if before["preposition"].lower() == "at" else "in"
            yield Referent(f"{preposition} {match[0]}", Kind.THERE, *match.span())


def _is_in_focus(passage: Passage, determiner: re.Match[str], stop: int) -> bool:
    """Returns whether a passage ends on a thing: "my car is old", "I got a van", "how is your car?"."""
    before, after = passage.text[: determiner.start()], passage.text[stop:].rstrip(" ,.!?")
    if len(after.split()) > _MAX_WORDS_AFTER or re.search(r"[,.!?;]\s", after):
        return False
    word = determiner[0].lower()
    if passage.voice != "own":
        return word in ("your", "ur") and not after
    if word in ("my", "our"):
        return bool(_SENTENCE_START.search(before) and re.match(" (?:is|are|was|were|has) ", after))
    return word != "the" and bool(_INTRODUCES.search(before))


def _gender(match: re.Match[str]) -> Kind:
    if match["female"]:
        return Kind.SHE
    return Kind.HE if match["male"] else Kind.HE | Kind.SHE


def _is_common_word(name: str) -> bool:
    first = name.split()[0].lower()
    return first in STOP_WORDS or bool(_INDEFINITE.fullmatch(first) or _CALENDAR.fullmatch(first.rstrip("s")))


def _possessive(word: str, passage: Passage) -> str | None:
    """Returns a passage's "my" or "your" as the span's speaker would say it, or None if that is unknown."""
    word = word.lower()
    if passage.voice == "own":
        return word
    if word in ("your", "ur"):
        return "my"
    return f"{passage.speaker}'s" if passage.voice == "other" and passage.speaker else None


def _person_words(
    match: re.Match[str], name: str, passage: Passage, owners: dict[int, str | None]
) -> str | None:
    """Returns what the span's speaker would call a person. `owners` has the earlier ones, by their stops."""
    owner = (match["owner"] or "").lower()
    noun = f"{match['modifiers'] or ''}{match['noun'].lower()} {name}".strip()
    before = passage.text[max(0, match.start() - 20) : match.start()]
    if not owner and before.endswith(("'s ", "’s ")):  # "my sister's dog"
        possessor = owners.get(match.start() - len("'s "))
        return f"{possessor}'s {noun}" if possessor else None
    if owner.endswith(("'s", "’s")):
        is_name = match["owner"][0].isupper() and not _is_common_word(owner[:-2])
        return f"{match['owner']} {noun}" if is_name else name or None
    if (not owner and _PARENT.fullmatch(match["noun"])) or (owner in ("a", "an") and _HAS.search(before)):
        owner = "your" if passage.voice == "assistant" else "my"
    if owner in ("my", "our", "your", "ur") and (possessive := _possessive(owner, passage)):
        return f"{possessive} {noun}"
    return f"the {noun}" if owner == "the" and not _STRANGER.fullmatch(match["noun"]) else name or None


def _noun_words(text: str, start: int) -> tuple[list[str], int]:
    """Returns the words from `start` up to the first that cannot belong to a noun, and where they stop."""
    words: list[str] = []
    while len(words) <= _MAX_NOUN_WORDS and (match := _WORD.match(text, start)):
        word = match[1].lower()
        is_verb = word in IRREGULAR_FORMS or (word.endswith(("ed", "ly")) and len(word) > len("shed"))
        if word in STOP_WORDS or word in TIME_WORDS or (words and is_verb):
            break
        words.append(match[1])
        start = match.end()
    return words, start
