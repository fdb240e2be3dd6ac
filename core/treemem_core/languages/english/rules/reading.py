"""Reads one clause."""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache

from treemem_core.languages import dating
from treemem_core.languages.assertions import Reading, Rule, Trait, Words, caseless
from treemem_core.languages.dates import Period
from treemem_core.languages.english.rules import patterns
from treemem_core.languages.lexicon import IRREGULAR, STOP_WORDS
from treemem_core.languages.terms import normalize, terms
from treemem_schemas.fields import NodeType

# Each is tried only on a text that holds its cue.
_SPELT_OUT = [
    (cue, caseless(short), full)
    for cue, short, full in [
        ("can", r"\bcan'?t\b|\bcannot\b", "can not"),
        ("won't", r"\bwon't\b", "will not"),
        ("n't", r"\b(do|does|did|is|are|was|have|has)n't\b", r"\1 not"),
        ("nt", r"\b(do|does|did|is|are|was|have|has)nt\b", r"\1 not"),
        ("m", r"\bi'?m\b", "I am"),
        ("ve", r"\b(i|we)'?ve\b", r"\1 have"),
        ("'re", r"'re\b", " are"),
        ("'ll", r"'ll\b", " will"),
        ("'d", r"'d\b", " would"),
        ("'s", r"\b(name|budget|deadline|number|address|birthday|email|meeting|flight)'s\b", r"\1 is"),
        (" is ", r"^((?:my|our) \w+) is (?:called|named)\b", r"\1's name is"),
        ("due", r"^(?:the|my|our) (.+) is (?:now )?due(?: on| by)?\b", r"the \1 deadline is"),
        ("'s", r"^(my (?:\w+ ){0,2}\w+)'s (?!.*\b(?:is|are|was|has)\b)", r"\1 is "),
        ("gonna", r"\bgonna\b", "going to"),
        ("wanna", r"\bwanna\b", "want to"),
        ("fav", r"\bfav(?:ourite|e)?\b", "favorite"),
        ("no longer", r"\b(am|is|are) no longer\b", r"\1 not"),
        ("no longer", r"\bno longer\b", "do not"),
    ]
]
_NEWS = (
    r"now|nowadays|these days|any ?more|any longer|again|actually|instead(?! of)|for good|after all|lately"
)
_CHANGE = caseless(rf"(?<!right )\b(?:{_NEWS}|no longer|new)\b")
_NO_MORE = caseless(r"\b(?:no longer|any ?more|any longer|these days|nowadays)\b")
_ADDED = caseless(r"\b(?:also|as well|another|second)\b|\btoo$")
_ADVERBS = caseless(
    rf",? ?\b(?:right now|{_NEWS}|really|just|recently|finally|currently|still|also|absolutely|totally"
    rf"|honestly"
    r"|definitely|officially|basically|completely|entirely|altogether|quite|pretty much|kinda"
    r"|(?<=am )(?:kind|sort) of|(?<=\bI )(?:kind|sort) of|truly|already|super"
    r"|(?:very|so|that) much|much(?= prefer)|a lot(?! of)|at the moment|at all|by the way|btw|though|as well"
    r"|lol|haha|tbh"
    r"|fyi|(?<=\bI )do(?= (?:like|love|enjoy|play))|(?:too|please|thanks)$)\b(?<!from now)"
)
_LEFT_BY_A_DATE = caseless(
    r",? ?(?:\b(?:on|in|since|from|as of|back in|between|by|until|at) )?\0(?: (?:and|to) \0)?,?"
)
_SUBJECT = re.compile(
    rf"(?:(?P<own>(?i:I|we|(?:the )?user))|(?P<kin>(?i:(?:my|our) {patterns.KIN}))(?: [A-Z]\w+)?"
    r"|(?P<name>[A-Z][a-z]+(?: [A-Z][a-z]+)?)) (?P<rest>.+)"
)
_NOBODY = STOP_WORDS | {
    "everyone",
    "everybody",
    "nobody",
    "someone",
    "people",
    "nothing",
    "everything",
    "one",
}
_AFTER_I = caseless(
    r"(?:like|love|enjoy|hate|prefer|live|work|go|come|have|do|want|plan|make|use|are|drive)\b"
)
_AFTER_I_AM = caseless(r"(?:not an?|big|huge) .*\bfan\b|allergic to |not into |(?:based|living) in ")
_AN_ORDER = caseless(
    r"(?:like|enjoy|fancy|love|adore|do not|never|cut out|used to|started|stopped \w+ing$|switched to|quit$)"
)
_FRONTED = caseless(rf"({patterns.EVERY}),? (I .+)")
_VAGUE = caseless(
    r"(?:to )?(?:(?:it|that|this|these|those|them|you|your|me|him|her|his|their|to$"
    r"|(?:ask|think|say|admit|know|hear|bother)\b|a ton|how|what|when|where"
    r"|the (?:way|idea|thought|sound|look|first|second|third|last|other|\w+ one)|one|both|either|everything"
    r"|anything|all (?:of|the|that|this)|hearing|seeing|waiting|option)\b|\w+ (?:it|that|this|them|you)\b)"
)
_NO_PLACE = caseless(
    r"(?:(?:a |an |the |constant )*(?:fear|hope|denial|dread|peace|pain|moment|past|present|world|terminal"
    r"|cloud)|linux|windows|mac|macos|ubuntu|android|ios|python|rust|java|vim|emacs|aws|azure|gmail|slack"
    r"|excel)\b"
)
_AT_LEAST = caseless(r"(?:at least|no less than|not less than|over|above|more than|min(?:imum)?)\b")
_THING = r"(?P<thing>(?:[\w'-]+ ){0,4}?[\w-]+)"
_OWNER = r"(?:(?P<owner>my|our|the user's|user's|the|(?-i:[A-Z])\w+'s) )?"
_NOT_OLD = r"(?:,? (?:and )?(?:not|instead of|rather than) (?P<old>.+))?"
_ATTRIBUTES = [
    caseless(
        rf"(?:(?:I|we) (?:have )?)?(?P<changed>chang|updat|rais|lower|increas|mov|push|bump)(?:e"
        rf"|ed)? {_OWNER}{_THING}"
        r"(?: back| up)?(?: from (?P<old>.+?))? to (?P<value>.+)"
    ),
    caseless(
        rf"{_OWNER}{_THING} (?:(?:has|have|was|is|got) )?(?:been )?(?P<changed>changed|moved|pushed"
        rf"|rescheduled"
        r"|postponed|raised|increased|lowered|cut|dropped|extended|went|gone)(?: back| up| down)?"
        r"(?: from (?P<old>.+?))? to (?P<value>.+)"
    ),
    caseless(
        rf"{_OWNER}{_THING}(?: (?:is|are|(?P<changed>should be)|(?:starts|leaves|departs|begins)(?= at| on))"
        rf"|:) "
        rf"(?P<value>(?!not\b).+?){_NOT_OLD}"
    ),
    caseless(
        r"(?P<value>(?!it |that |this |you )[\w' -]+?) (?:is|are) "
        r"(?P<owner>my) (?P<thing>favorite(?: \w+){0,2})"
    ),
]
_WORTH_NOTING = caseless(
    r"\b(?:meeting|appointment|flight|train|call|interview|reservation|booking|party|wedding|exam|class"
    r"|office|desk|room|seat|gate|price|cost|fee|rent|total|headcount|count|quantity|capacity|target|rate"
    r"|discount|deposit|time|timeout|threshold|amount|standup|delivery|dinner|lunch|launch|review|demo|hotel"
    r"|order)$"
)
_OF_A_DEAL = caseless(
    r"\b(?:reservation|order|booking|ticket|flight|confirmation|tracking|invoice|case|room)\b"
)
_SHAPES = [
    ("time", caseless(r"\d ?[ap]\.?m\b|\d:\d\d|\bnoon\b|o'clock|^at \d\d?$")),
    ("day", caseless(r"\0|day\b|\d(?:st|nd|rd|th)$")),
    (
        "number",
        caseless(r"^(?:\S+ ){0,2}\S*\d|^(?:two|three|four|five|six|seven|eight|nine|ten|twelve|twenty)\b"),
    ),
    ("name", re.compile(r"^(?:(?:in|at|on|the|called|named) )*[A-Z]")),
]
_PAST = caseless(
    rf"(?:I |we )?(?:have )?(?!(?:\w+ (?:it|that|this|them)|wanted|wondered|asked|mentioned|needed|said|told"
    rf"|had an? (?:question|idea|thought)|thought|felt|forgot|tired)\b)"
    rf"(?:\w\w+[^e]ed|had|did|left|quit|read|put|hurt|fed|was (?:in|at|\w+ed)|{'|'.join(IRREGULAR)})\b"
)
_AHEAD = caseless(
    r"(?:I|we) (?:will\b|(?:am|are) (?:off to|(?!feeling|looking|wondering|thinking|doing)\w+ing)\b"
    r"|have (?:got )?(?:an?|my) |(?:plan|intend) to |(?:fly|leave|start|move|travel)\b)"
)
_PREPOSITION = caseless(
    r"\b(?:on|in|since|by|until|till|from|for|before|after|of|to|is|are|was|be|than|early|late|not) $"
)
_LIGHT = frozenset(
    terms("eat drink play go take listen use dollars euros pounds bucks usd max maximum total")
)
_FILLERS = frozenset("a an the my our some any to of in on at do doing be being having have is".split())  # noqa: SIM905
_NUMBERS = {
    word: str(number)
    for number, word in enumerate(
        [
            "zero",
            "one",
            "two",
            "three",
            "four",
            "five",
            "six",
            "seven",
            "eight",
            "nine",
            "ten",
            "eleven",
            "twelve",
        ]
    )
} | {"fifteen": "15", "twenty": "20", "thirty": "30", "forty": "40", "fifty": "50"}
_TOKEN = re.compile(r"[\w@+#]+(?:[-.,:/][\w@]+)*")


def read(text: str, today: date) -> Reading | None:
    plain = _plain(text)
    traits = Trait.CHANGE if _CHANGE.search(text) else Trait.NONE
    traits |= Trait.ADDED if _ADDED.search(text) else Trait.NONE
    undated = _undated(plain, today)
    undated = _FRONTED.sub(r"\2 \1", undated) if " i " in undated.lower() else undated
    found = (
        _predicate(undated, bool(_NO_MORE.search(text)))
        or _first(patterns.ORDERS, undated, "")
        or _attribute(plain, today)
    )
    return found and found._replace(traits=found.traits | traits)


def tense(text: str, today: date) -> str | None:
    """`past` or `ahead`, if it tells what the speaker did or will do."""
    undated = _undated(_plain(text), today)
    return "ahead" if _AHEAD.match(undated) else "past" if _PAST.match(undated) else None


def words(value: str) -> Words:
    """What tells one value from another. "Coffee" is the same whether one drinks it or loves it."""
    tokens = [token for token in _TOKEN.findall(value) if token == "A" or token.lower() not in _FILLERS]
    tokens = [_NUMBERS.get(token.lower(), token) for token in tokens]
    stems = [normalize(t) if not t.isalpha() or not t.isascii() else "".join(terms(t)) for t in tokens]
    found = frozenset(stem.replace(",", "") for stem in stems)
    return found - _LIGHT or found


def spell(before: str, period: Period) -> str:
    kind, first, last = dating.span(period)
    lead, text = {
        "day": ("on ", f"{first}"),
        "month": ("in ", f"{first:%Y-%m}"),
        "year": ("in ", f"{first.year}"),
        "days": ("from ", f"{first} to {last}"),
    }[kind]
    if _PREPOSITION.search(before):
        return text
    return (lead if before else lead.title()) + text


@lru_cache(maxsize=2)  # `tense` and `read` both ask
def _plain(text: str) -> str:
    text = text.replace("’", "'")
    for cue, short, full in _SPELT_OUT:
        if cue in text.lower():
            text = short.sub(full, text)
    return _ADVERBS.sub("", text).strip(" ,")


@lru_cache(maxsize=2)
def _undated(text: str, today: date) -> str:
    text = dating.without_dates(text, today)
    return (_LEFT_BY_A_DATE.sub("", text) if "\0" in text else text).strip()


def _predicate(text: str, no_more: bool) -> Reading | None:
    match = _SUBJECT.fullmatch(text)
    if match and match["own"]:
        given_up = patterns.GIVEN_UP if no_more else []
        return _first([*patterns.PREDICATES, *patterns.HABITS, *given_up], match["rest"], "")
    if match and (match["kin"] or match["name"].split()[0].lower() not in _NOBODY):
        subject = normalize(match["kin"] or match["name"])
        agrees = match["kin"] or not _AFTER_I.match(match["rest"])  # "Sounds like fun" is of nobody
        found = _first(patterns.PREDICATES, match["rest"], subject) if agrees else None
        if found and (found.attribute != "age" or match["kin"] or "year" in text):
            return found._replace(type="fact")
    # People drop "I" and "I am": "Moved to Lima", "Not a fan of olives". A bare verb may be an order.
    if _AFTER_I_AM.match(text):
        return _first(patterns.PREDICATES, "am " + re.sub("(?i)^(?=big|huge)", "a ", text), "")
    found = _first(patterns.PREDICATES, text, "") if not _AN_ORDER.match(text) else None
    return (
        found
        if found and (found.traits & (Trait.CHANGE | Trait.DENIED) or found.attribute == "likes")
        else None
    )


def _first(rules: Iterable[Rule], text: str, subject: str) -> Reading | None:
    for rule in rules:
        if match := rule.pattern.fullmatch(text):
            value, old = match["value"] or "", match.groupdict().get("old") or ""
            value, _, instead = value.partition(", not ")
            if rule.attribute != "order" and _VAGUE.match(value):
                return None
            if rule.attribute == "home" and _NO_PLACE.match(value):
                return None
            shape = _reach(value) if rule.attribute == "home" else ""
            if text.lower().startswith("prefer") and " " in value:  # window seats, as against aisle seats
                shape = value.split()[-1].lower().removesuffix("s")
            attribute = rule.attribute or f"count of {match['attribute'].lower()}"
            return Reading(subject, attribute, rule.type, value, old or instead, rule.traits, shape)
    return None


def _reach(home: str) -> str:
    """How narrow a place is: 0 for a country, 1 for a town, 2 for a street or a house."""
    if re.match(r"(?:an?|my|the (?!(?-i:[A-Z]))(?!u[sk])) ?\b|.*\d", home, re.IGNORECASE):
        return "2"
    return "0" if "," not in home and home.split()[-1].lower() in patterns.COUNTRIES else "1"


def _attribute(text: str, today: date) -> Reading | None:
    """As in "my locker is ZX91". Of things that may have many values, only a specific one is kept."""
    if not (match := next(filter(None, (pattern.fullmatch(text) for pattern in _ATTRIBUTES)), None)):
        return None
    given, owner = match.groupdict(), (match["owner"] or "").lower()
    thing = re.sub(r"\b(?:new|current|correct|right|actual|real|all-time) ", "", match["thing"].lower())
    thing = patterns.SYNONYMS.get(thing, thing).replace("colour", "color")
    head, value = re.split(r" (?:for|of|at) ", thing)[0].split()[-1], match["value"]
    shape = shape_of(value, today)
    own = owner in ("my", "our") or "user" in owner
    if thing in ("goal", "aim", "main goal", "resolution") or thing.startswith("goal "):
        return Reading("", "aim", "goal", value, "", Trait.TASK_SCOPED) if own else None
    favourite = thing.startswith("favorite")
    passing = bool(_OF_A_DEAL.search(thing)) and head not in patterns.LIMITS
    single = favourite or (head in patterns.SINGLES and (own or head in patterns.LIMITS) and not passing)
    if thing.split()[0] in _NOBODY or head in ("answer", "question", "guess") or _VAGUE.match(value):
        return None
    if not (favourite or (own and head in ("name", "email", "pronouns", "job", "major", "employer"))):
        known = single or _WORTH_NOTING.search(head) or head in patterns.SINGLES
        if not shape or not (known or own or owner.endswith("'s")):
            return None
    if head == "name" and (len(value.split()) > 4 or STOP_WORDS & set(value.split())):
        return None  # "my name is hard to spell"
    traits = Trait.SINGLE if single else Trait.NONE
    traits |= Trait.CHANGE if given.get("changed") or given.get("old") else Trait.NONE
    traits |= Trait.TASK_SCOPED if head in patterns.LIMITS or passing or not own else Trait.NONE
    subject = owner.removesuffix("'s") if owner.endswith("'s") and not own else ""
    mine = not subject and "'s" not in thing
    kind: NodeType = "preference" if favourite and mine else "fact"
    kind = "constraint" if mine and head in patterns.LIMITS else kind
    # "My name" does not correct "my dog's name", nor "my colour" "my favourite colour".
    attribute, about = (
        (head, thing.replace(head, "")) if mine and not favourite and head != "name" else (thing, "")
    )
    attribute += " at least" * bool(_AT_LEAST.match(value))  # a floor and a ceiling both hold
    return Reading(
        subject, attribute, kind, value, given.get("old") or "", traits, shape, about.replace("for ", "")
    )


def shape_of(value: str, today: date) -> str:
    undated = dating.without_dates(value, today)
    return next((name for name, pattern in _SHAPES if pattern.search(undated)), "")
