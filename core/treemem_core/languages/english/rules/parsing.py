"""Parses one English clause into a subject, an attribute and a value."""

import re
from collections.abc import Iterable
from datetime import date

from treemem_core.languages.assertions import ParsedClause, StatementRule, Tense, Trait, Words
from treemem_core.languages.english.rules import patterns, phrases
from treemem_core.languages.lexicon import STOP_WORDS
from treemem_core.languages.statement_dates import with_date_placeholders
from treemem_core.languages.terms import normalize, terms
from treemem_schemas.fields import NodeType

# Verbs and units that do not tell one value from another, unless the value has no other word.
_LIGHT_WORDS = frozenset(
    terms("eat drink play go take listen use dollars euros pounds bucks usd max maximum total")
)
_FILLERS = frozenset("a an the my our some any to of in on at do doing be being having have is".split())  # noqa: SIM905
_ZERO_TO_TWELVE = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: str(number) for number, word in enumerate(_ZERO_TO_TWELVE.split())}
_NUMBER_WORDS |= {"fifteen": "15", "twenty": "20", "thirty": "30", "forty": "40", "fifty": "50"}
_TOKEN = re.compile(r"[\w@+#]+(?:[-.,:/][\w@]+)*")


def parse(text: str, today: date) -> ParsedClause | None:
    """Returns the parts of a clause, or None if it has none of the known forms."""
    simplified = _simplify(text)
    undated = _without_dates(simplified, today)
    if " i " in undated.lower():
        undated = phrases.FREQUENCY_FIRST.sub(r"\2 \1", undated)
    parsed = (
        _parse_predicate(undated, has_ended=bool(phrases.MARKS_ENDING.search(text)))
        or _apply_first_rule(patterns.INSTRUCTIONS, undated)
        or _parse_thing_is_value(simplified, today)
    )
    if not parsed:
        return None
    traits = parsed.traits
    if phrases.MARKS_CHANGE.search(text):
        traits |= Trait.CHANGE
    if phrases.MARKS_ADDITION.search(text):
        traits |= Trait.ADDITION
    return parsed._replace(traits=traits)


def tense_of(text: str, today: date) -> Tense | None:
    """Returns whether a clause tells what the speaker did or will do, or None if it tells neither."""
    undated = _without_dates(_simplify(text), today)
    if phrases.FUTURE.match(undated):
        return "future"
    return "past" if phrases.PAST.match(undated) else None


def shape_of(value: str, today: date) -> str:
    """Returns whether a value is a "time", a "day", a "number" or a "name", or "" if it is none of them."""
    marked = with_date_placeholders(value, today)
    return next((shape for shape, pattern in phrases.SHAPES if pattern.search(marked)), "")


def value_words(value: str) -> Words:
    """Returns the words that tell one value from another. "Drink coffee" and "coffee" give the same."""
    tokens = [token for token in _TOKEN.findall(value) if token == "A" or token.lower() not in _FILLERS]
    tokens = [_NUMBER_WORDS.get(token.lower(), token) for token in tokens]
    stems = [
        "".join(terms(token)) if token.isalpha() and token.isascii() else normalize(token) for token in tokens
    ]
    words = frozenset(stem.replace(",", "") for stem in stems)
    return words - _LIGHT_WORDS or words


def _simplify(text: str) -> str:
    """Returns a clause with its contractions written out and its adverbs removed."""
    text = text.replace("’", "'")
    for cue, pattern, replacement in phrases.REWRITES:
        if cue in text.lower():
            text = pattern.sub(replacement, text)
    return phrases.ADVERBS.sub("", text).strip(" ,")


def _without_dates(text: str, today: date) -> str:
    marked = with_date_placeholders(text, today)
    return (phrases.DATE_PHRASE.sub("", marked) if "\0" in marked else marked).strip()


def _parse_predicate(text: str, has_ended: bool) -> ParsedClause | None:
    """Parses a clause that says something of a person. `has_ended` is set by words such as "any more"."""
    match = phrases.SUBJECT.fullmatch(text)
    if match and match["speaker"]:
        given_up = patterns.GIVEN_UP if has_ended else []
        return _apply_first_rule([*patterns.PREDICATES, *patterns.HABITS, *given_up], match["rest"])
    if match and (match["relative"] or match["name"].split()[0].lower() not in phrases.NOT_A_NAME):
        subject = normalize(match["relative"] or match["name"])
        # The verb has to agree with a name: "Sounds like fun" is not about someone called Sounds.
        verb_agrees = match["relative"] or not phrases.FIRST_PERSON_VERB.match(match["rest"])
        parsed = _apply_first_rule(patterns.PREDICATES, match["rest"], subject) if verb_agrees else None
        if parsed and (parsed.attribute != "age" or match["relative"] or "year" in text):
            return parsed._replace(type="fact")  # another person's preference does not bind the agent
    # People drop "I" and "I am": "Moved to Lima", "Not a fan of olives".
    if phrases.FOLLOWS_I_AM.match(text):
        return _apply_first_rule(patterns.PREDICATES, "am " + re.sub("(?i)^(?=big|huge)", "a ", text))
    parsed = None if phrases.MAY_BE_IMPERATIVE.match(text) else _apply_first_rule(patterns.PREDICATES, text)
    if parsed and (parsed.traits & (Trait.CHANGE | Trait.NEGATED) or parsed.attribute == "likes"):
        return parsed
    return None


def _apply_first_rule(rules: Iterable[StatementRule], text: str, subject: str = "") -> ParsedClause | None:
    """Parses a clause by the first rule that matches. Returns None if none does, or its value is useless."""
    for rule in rules:
        match = rule.pattern.fullmatch(text)
        if not match:
            continue
        value, _, rejected_value = (match["value"] or "").partition(", not ")
        if match["value"] and not value.strip():
            return None  # the value is missing, as in "I live in , not Paris"
        if rule.attribute != "order" and phrases.VAGUE_VALUE.match(value):
            return None
        if rule.attribute == "home" and phrases.NOT_A_PLACE.match(value):
            return None
        if rule.attribute == "employer" and phrases.AN_OUTING.search(text):
            return None
        shape = _place_shape(value) if rule.attribute == "home" else ""
        if text.lower().startswith("prefer") and " " in value:
            shape = value.split()[-1].lower().removesuffix("s")  # "window seats" can replace "aisle seats"
        attribute = rule.attribute or f"count of {match['attribute'].lower()}"
        old = match.groupdict().get("old") or rejected_value
        return ParsedClause(subject, attribute, rule.type, value, old, rule.traits, shape)
    return None


def _place_shape(place: str) -> str:
    """Returns how narrow a place is: "0" for a country, "1" for a town, and "2" for a street or a house."""
    if re.match(r"(?:an?|my|the (?!(?-i:[A-Z]))(?!u[sk])) ?\b|.*\d", place, re.IGNORECASE):
        return "2"
    return "0" if "," not in place and place.split()[-1].lower() in patterns.COUNTRIES else "1"


def _parse_thing_is_value(text: str, today: date) -> ParsedClause | None:
    """Parses a clause such as "my locker is ZX91".

    For most things, only a specific value is kept: a time, a day, a number or a name.
    """
    match = next(filter(None, (pattern.fullmatch(text) for pattern in phrases.THING_IS_VALUE)), None)
    if not match:
        return None
    owner, value, old = (match["owner"] or "").lower(), match["value"], match.groupdict().get("old") or ""
    thing = re.sub(r"\b(?:new|current|correct|right|actual|real|all-time) ", "", match["thing"].lower())
    thing = patterns.SYNONYMS.get(thing, thing).replace("colour", "color")
    noun = re.split(r" (?:for|of|at) ", thing)[0].split()[-1]  # "deadline" in "the deadline for my thesis"
    is_speakers = owner in ("my", "our") or "user" in owner
    if thing in ("goal", "aim", "main goal", "resolution") or thing.startswith("goal "):
        return ParsedClause("", "aim", "goal", value, "", Trait.TASK_SCOPED) if is_speakers else None
    if (
        thing.split()[0] in phrases.NOT_A_NAME
        or noun in ("answer", "question", "guess")
        or phrases.VAGUE_VALUE.match(value)
    ):
        return None
    if noun == "name" and (len(value.split()) > 4 or STOP_WORDS & set(value.split())):
        return None  # "my name is hard to spell"

    shape = shape_of(value, today)
    is_favorite, is_limit = thing.startswith("favorite"), noun in patterns.LIMITS
    takes_any_value = is_speakers and noun in ("name", "email", "pronouns", "job", "major", "employer")
    is_notable = (
        is_speakers
        or owner.endswith("'s")
        or noun in patterns.SINGLE_VALUED
        or phrases.NOTABLE_THING.search(noun)
    )
    if not (is_favorite or takes_any_value or (shape and is_notable)):
        return None

    is_transaction = bool(phrases.TRANSACTION.search(thing))
    traits = Trait.NONE
    if is_favorite or is_limit or (is_speakers and noun in patterns.SINGLE_VALUED and not is_transaction):
        traits |= Trait.SINGLE
    if match.groupdict().get("changed") or old:
        traits |= Trait.CHANGE
    if is_limit or is_transaction or not is_speakers:
        traits |= Trait.TASK_SCOPED

    subject = owner.removesuffix("'s") if owner.endswith("'s") and not is_speakers else ""
    node_type: NodeType = "fact"
    # The whole thing is the attribute wherever its noun alone would mislead: "my name" must not correct
    # "my dog's name", nor "my color" "my favorite color".
    attribute, about = thing, ""
    if not subject and "'s" not in thing:
        if is_limit:
            node_type = "constraint"
        elif is_favorite:
            node_type = "preference"
        if not is_favorite and noun != "name":
            attribute, about = noun, thing.replace(noun, "").replace("for ", "")
    if shape == "name" and noun in patterns.SINGLE_VALUED and phrases.WHEREABOUTS.match(value):
        attribute += " whereabouts"  # "my manager is in Berlin" does not say who the manager is
    if phrases.AT_LEAST.match(value):
        attribute += " at least"  # a floor and a ceiling can both hold
    return ParsedClause(subject, attribute, node_type, value, old, traits, shape, about)
