"""The patterns with which the English parser simplifies a clause, finds its subject and judges its value."""

import re

from treemem_core.languages.assertions import caseless
from treemem_core.languages.english.rules import patterns
from treemem_core.languages.lexicon import IRREGULAR_FORMS, STOP_WORDS

# Rewrites that give a clause one spelling: a cue, a pattern and its replacement. A pattern is tried only
# on a text that contains its cue.
REWRITES = [
    (cue, caseless(pattern), replacement)
    for cue, pattern, replacement in [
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
_CHANGE_ADVERBS = (
    r"now|nowadays|these days|any ?more|any longer|again|actually|instead(?! of)|for good|after all|lately"
)
MARKS_CHANGE = caseless(rf"(?<!right )\b(?:{_CHANGE_ADVERBS}|no longer|new)\b")
MARKS_ENDING = caseless(r"\b(?:no longer|any ?more|any longer|these days|nowadays)\b")
MARKS_ADDITION = caseless(r"\b(?:also|as well|another|second)\b|\btoo$")
# Words that change nothing in what a clause states, once its traits have been noted.
ADVERBS = caseless(
    rf",? ?\b(?:right now|{_CHANGE_ADVERBS}|really|just|recently|finally|currently|still|also"
    rf"|absolutely|totally"
    rf"|honestly"
    r"|definitely|officially|basically|completely|entirely|altogether|quite|pretty much|kinda"
    r"|(?<=am )(?:kind|sort) of|(?<=\bI )(?:kind|sort) of|truly|already|super"
    r"|(?:very|so|that) much|much(?= prefer)|a lot(?! of)|at the moment|at all|by the way|btw|though|as well"
    r"|lol|haha|tbh"
    r"|fyi|(?<=\bI )do(?= (?:like|love|enjoy|play))|(?:too|please|thanks)$)\b(?<!from now)"
)
# A date's placeholder, with the preposition that leads up to it.
DATE_PHRASE = caseless(
    r",? ?(?:\b(?:on|in|since|from|as of|back in|by|until|till|at|starting(?: on| in| from)?) )?"
    r"(?:(?:sometime )?between |the (?:night|morning|afternoon|evening) of )?\0(?: (?:and|to) \0)?,?"
    r"|,? ?\b(?:for|over|in) the (?:\w+ ){1,4}up to \0,?"
)
# A clause about the speaker, about a relative, or about someone who is named.
SUBJECT = re.compile(
    rf"(?:(?P<speaker>(?i:I|we|(?:the )?user))|(?P<relative>(?i:(?:my|our) {patterns.RELATIVE}))"
    rf"(?: [A-Z]\w+)?"
    r"|(?P<name>[A-Z][a-z]+(?: [A-Z][a-z]+)?)) (?P<rest>.+)"
)
# Words that begin a sentence with a capital, and name nobody.
NOT_A_NAME = STOP_WORDS | set("everyone everybody nobody someone people nothing everything one".split())  # noqa: SIM905
# A verb with no "s", which cannot follow a name.
FIRST_PERSON_VERB = caseless(
    r"(?:like|love|enjoy|hate|prefer|live|work|go|come|have|do|want|plan|make|use|are|drive)\b"
)
# A clause from which "I am" was dropped.
FOLLOWS_I_AM = caseless(r"(?:not an?|big|huge) .*\bfan\b|allergic to |not into |(?:based|living) in ")
# A clause with no subject that is as likely to be an order or a remark as to have dropped "I".
MAY_BE_IMPERATIVE = caseless(
    r"(?:like|enjoy|fancy|love|adore|do not|never|cut out|used to|started|stopped \w+ing$|switched to|quit$)"
)
# "Every day I run", which the rules expect as "I run every day".
FREQUENCY_FIRST = caseless(rf"({patterns.RECURRING}),? (I .+)")
# A value that means nothing outside its conversation, such as "it" or "the second one".
VAGUE_VALUE = caseless(
    r"(?:to )?(?:(?:it|that|this|these|those|them|you|your|me|him|her|his|their|to$"
    r"|(?:ask|think|say|admit|know|hear|bother)\b|a ton|how|what|when|where"
    r"|the (?:way|idea|thought|sound|look|first|second|third|last|other|\w+ one)|one|both|either|everything"
    r"|anything|all (?:of|the|that|this)|hearing|seeing|waiting|option)\b|\w+ (?:it|that|this|them|you)\b)"
)
# What people "live in" or "move to" without changing their home.
NOT_A_PLACE = caseless(
    r"(?:(?:a |an |the |constant )*(?:fear|hope|denial|dread|peace|pain|moment|past|present|world|terminal"
    r"|cloud)|linux|windows|mac|macos|ubuntu|android|ios|python|rust|java|vim|emacs|aws|azure|gmail|slack"
    r"|excel)\b"
)
WHEREABOUTS = caseless(r"(?:in|at|on) ")
AT_LEAST = caseless(r"(?:at least|no less than|not less than|over|above|more than|min(?:imum)?)\b")
_THING = r"(?P<thing>(?:[\w'-]+ ){0,4}?[\w-]+)"
_OWNER = r"(?:(?P<owner>my|our|the user's|user's|the|(?-i:[A-Z])\w+'s) )?"
_INSTEAD_OF_OLD = r"(?:,? (?:and )?(?:not|instead of|rather than) (?P<old>.+))?"
# "Raise my budget to 800", "the meeting moved to 3pm", "my locker is ZX91" and "blue is my favorite
# color".
THING_IS_VALUE = [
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
        rf"(?P<value>(?!not\b).+?){_INSTEAD_OF_OLD}"
    ),
    caseless(
        r"(?P<value>(?!it |that |this |you )[\w' -]+?) (?:is|are) "
        r"(?P<owner>my) (?P<thing>favorite(?: \w+){0,2})"
    ),
]
# Things whose value is worth keeping even if they are not the speaker's own.
NOTABLE_THING = caseless(
    r"\b(?:meeting|appointment|flight|train|call|interview|reservation|booking|party|wedding|exam|class"
    r"|office|desk|room|seat|gate|price|cost|fee|rent|total|headcount|count|quantity|capacity|target|rate"
    r"|discount|deposit|time|timeout|threshold|amount|standup|delivery|dinner|lunch|launch|review|demo|hotel"
    r"|order)$"
)
# Words that show that a thing, such as an "order number", belongs to one purchase or trip.
TRANSACTION = caseless(
    r"\b(?:reservation|order|booking|ticket|flight|confirmation|tracking|invoice|case|room)\b"
)
# The shapes of a value. The first that matches wins.
SHAPES = [
    ("time", caseless(r"\d ?[ap]\.?m\b|\d:\d\d|\bnoon\b|o'clock|^at \d\d?$")),
    ("day", caseless(r"\0|(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|\d(?:st|nd|rd|th)$")),
    (
        "number",
        caseless(r"^(?:\S+ ){0,2}\S*\d|^(?:two|three|four|five|six|seven|eight|nine|ten|twelve|twenty)\b"),
    ),
    ("name", re.compile(r"^(?:(?:in|at|on|the|called|named) )*[A-Z]")),
]
# The start of a clause that tells of something that the speaker did.
PAST = caseless(
    rf"(?:I |we )?(?:have )?(?!(?:\w+ (?:it|that|this|them)|wanted|wondered|asked|mentioned|needed|said|told"
    rf"|had an? (?:question|idea|thought)|thought|felt|forgot|tired)\b)"
    rf"(?:\w\w+[^e]ed|had|did|left|quit|read|put|hurt|fed|was (?:in|at|\w+ed)|{'|'.join(IRREGULAR_FORMS)})\b"
)
# The start of a clause that tells of something that the speaker will do.
FUTURE = caseless(
    r"(?:I|we) (?:will\b|(?:am|are) (?:off to|(?!feeling|looking|wondering|thinking|doing)\w+ing)\b"
    r"|have (?:got )?(?:an?|my) |(?:plan|intend) to |(?:fly|leave|start|move|travel)\b)"
)
# "Joined Bob for lunch" and "left Acme early" tell of a day, and not of a job.
AN_OUTING = caseless(
    r"\b(?:joined|left) .{1,60} (?:for (?:lunch|dinner|coffee|drinks|a (?:walk|drink|call))"
    r"|early(?! *(?:in|last|this|next|on)\b)\b|at \d)"
)
