"""Lists the words and patterns by which English states a relation."""

import re
from typing import NamedTuple

from treemem_core.graph.english_references import ADVERBS, TIME_WORDS
from treemem_core.graph.relation_types import ROLES
from treemem_core.graph.statements import ALIAS


class Verb(NamedTuple):
    """One way to state a relation. The pattern matches the words between the auxiliaries and the object."""

    relation: str
    pattern: re.Pattern[str]
    ends: bool = False
    is_passive: bool = False


def make_verb(relation: str, pattern: str, ends: bool = False, is_passive: bool = False) -> Verb:
    """Returns a verb whose pattern matches whole words."""
    return Verb(relation, re.compile(f"(?:{pattern}) "), ends, is_passive)


_JOB = r"(?:(?!(?:in|of|to|for|with)\b)[\w-]+ ){1,4}?"
VERBS = [
    make_verb(
        "studies_at", rf"(?:stud(?:y|ies|ying)|an? (?:\w+ )?student) (?:{_JOB})??at|(?:go|goes) to school at"
    ),
    make_verb(
        "works_at",
        rf"(?:works?|working) (?:as {_JOB})?(?:at|for)|started(?: working| work)? (?:as {_JOB})?at"
        r"|employed (?:by|at)|(?:took |started |accepted )?a (?:new )?job (?:at|with)|joined",
    ),
    make_verb("works_at", r"left|quit|resigned from|(?:fired|laid off) (?:from|by)|retired from", ends=True),
    make_verb(
        "lives_in",
        r"(?:lives?|living|resides?|settled) in|(?:moved|relocated) (?:back )?(?:from .{1,30}? )?to",
    ),
    make_verb("lives_in", r"moved (?:out of|away from)", ends=True),
    make_verb("reports_to", r"(?:reports?|reporting) (?:directly )?to"),
    make_verb("married_to", r"married(?: to)?"),
    make_verb("married_to", r"divorced(?: from)?", ends=True),
    make_verb("partner_of", r"(?:started )?dating|engaged to|going out with"),
    make_verb("partner_of", r"(?:broke|broken|split) up with", ends=True),
    make_verb("friend_of", r"(?:good |best |close )?friends with"),
    make_verb("colleague_of", r"(?:works?|working) with"),
    make_verb(
        "located_in",
        r"(?:an? (?:\w+ ){1,3})?(?:based|located|headquartered) in|an? (?:\w+ ){0,2}(?:company|firm) in",
    ),
    make_verb("comes_from", r"(?:originally )?(?:comes? )?from"),
    make_verb("founded", r"(?:co-?)?founded by", is_passive=True),
    make_verb("founded", r"(?:co-?)?founded"),
    make_verb("leads", r"(?:led|headed|run) by", is_passive=True),
    make_verb("leads", r"leads?|leading|heads?(?: up)?(?! (?:to|for)\b)|in charge of|responsible for"),
    make_verb("owns", r"owned by", is_passive=True),
    make_verb("works_on", r"(?:works?|working) on"),
    make_verb("member_of", r"(?:on|in)(?= the (?:\w+ ){1,2}team )|(?:an? )?member of"),
    make_verb(ALIAS, "short for", is_passive=True),
    make_verb(ALIAS, r"(?:go|goes) by|known as|nicknamed|(?:prefers?|likes?) to be called"),
]
ANY_VERB = re.compile("|".join(verb.pattern.pattern for verb in VERBS))
# What a clause that has no capital and no role must hold, if it is to state anything.
CUE = re.compile(
    rf" (?:{ANY_VERB.pattern}|(?:nick)?name |at |is (?:my|our) "
    r"|\w++(?:(?<=\wed)|(?<=\went)|(?<=\ws)) (?:on|by|to|with) (?:the|our) "
    r"|(?:worked|lived) |engaged |broke up )"
)
TELLING_WORDS = frozenset([*ROLES, *(f"{role}s" for role in ROLES), "names"])  # as in "my names Ana"
INNER_CAPITAL = re.compile(r"[A-Z](?<!^.)(?:(?<!\bI)|\w)")  # other than the word "I"
WORD = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
JOB_AT = make_verb(
    "works_at",
    r"(?:an?|the) (?:[\w-]+ ){0,3}?(?:\w+(?:er|or|ist|ant|ian|yst)|nurse|chef|lead|intern|c\wo) at",
)
BE = frozenset(["is", "am", "are"])
NEGATIONS = frozenset(["not", "no", "longer", "never"])
AUXILIARIES = BE | NEGATIONS | ADVERBS | {"was", "were", "has", "have", "been", "got", "do", "does"}
PREPOSITIONS = frozenset("at in on to for with by from of as".split())  # noqa: SIM905
# These verbs tell of what someone says, thinks or means to do, and of no relation to their object.
NOT_RELATIONS = re.compile(
    r"(?:think|thought|want|hope|plan|need|guess|mean|meant|say|said|tell|told|ask|thank|hear|heard|wish|seem"
    r"|try|tri|go|going|look|feel|felt|believe|suggest|mention|call|can|could|will|must|might|may)(?:e?s|e?d|ing)?"
)
# What can stand before the subject of a clause.
OPENERS = TIME_WORDS | {"", ",", "and", "but", "so", "because", "while", "then", "also", "apparently"}
# Each has the letters without which its pattern cannot match, the pattern, and its replacement.
CONTRACTIONS = [
    (cues, re.compile(pattern, re.IGNORECASE), replacement)
    for cues, pattern, replacement in [
        (["i'm", "im"], r"\b(i)'?m\b", r"\1 am"),
        (["'ve", "ive", "weve"], r"\b(i|we)'?ve\b", r"\1 have"),
        (["'re"], r"\b(we|they)'re\b", r"\1 are"),
        (
            [" former", " ex", " previous"],
            r"\b(?:is|was) (my|our|\w+'s) (?:former|ex|previous)[ -]",
            r"is no longer \1 ",
        ),
        (["n't", "nt"], r"\b(do|does|did|is|are|was|has|have)n'?t\b", r"\1 not"),
        (
            ["'s", "hes", "whos", "names"],
            r"\b(s?he|who|name)'?s\b|'s(?= (?:my|our|the|an?|been|from|\w+(?:ed|ing) (?:to|in|at|for))\b)",
            r"\1 is",
        ),
    ]
]
APPOSITION = re.compile(
    r"(?<=\w), ((?:my|our|an?|his|her) (?:\w+ ){0,2}?([\w-]+)(?: from work| at work| of mine)?)(?:,|[.!]?$)"
)
THEN_AND_NOW = re.compile(
    r"(used to (work|live) (at|for|in) [^,]{1,40}?),? (?:but |and )?now (?:s?he'?s |i'?m |is )?\3 ",
    re.IGNORECASE,
)
AND_I = re.compile(r"^((?:[A-Z]\w+ ){1,3}|[Mm]y \w+ (?:[A-Z]\w+ )?)and [Ii]\b(?!['’])")
# In lower case, these stand where a name could: "work at night", "live in fear".
IDIOMS = frozenset(
    """night school town fear peace hope pain denial poverty harmony comfort free fun money hours myself
    hand bed college uni fulltime full-time part-time scale once least""".split()  # noqa: SIM905
)
NAME_IS = re.compile(r"(?:\w+ )?(?:nick)?name is ")
CALLS = re.compile(r"(?:(?:everyone|everybody|people|friends|we|i|they|you can|just|all) )*calls? ")
NOUN_CALLED = re.compile(r"an? (?:\w+ ){0,2}(?:company|firm|startup|town|place) (?:called|named) ")
NAMED = re.compile(r"(?:called|named) ")
ROLE_OF = re.compile(r"(?:the|an?) (?:[\w-]+ ){1,3}?of ")
NATIONALITY = re.compile(
    r"\w+ese|(?:engl|brit|ir|scott|span|swed|dan|finn|pol|turk|jew)ish|french|german|dutch|swiss|greek|thai"
    r"|(?:americ|mexic|afric|kore|europe)an|(?:ind|ital|russ|canad|austral|brazil|as|niger)ian|catholic|muslim"
)


def third_person(verb: str) -> str:
    """Returns the form of a verb that follows "she", after which its relation is named."""
    return re.sub(r"(?<=[^aeiou])y$", "ie", verb) + ("es" if verb.endswith(("ch", "sh", "x")) else "s")
