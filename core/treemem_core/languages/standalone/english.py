"""Gives an English span back the subject or the question that it leaves to its context."""

import re
from datetime import date

from treemem_core.languages.assertions import caseless
from treemem_core.languages.english import rules
from treemem_core.languages.lexicon import IRREGULAR_FORMS, STOP_WORDS
from treemem_core.languages.passages import sentences
from treemem_core.languages.standalone.context import Context, Passage
from treemem_core.languages.standalone.english_pronouns import with_referents
from treemem_core.languages.standalone.english_referents import people

__all__ = ["says_nothing", "with_lost_subject", "with_question", "with_referents", "without_fillers"]

_SUBJECT = r"(?:i|im|ive|we|my|our|he|hes|she|shes|they|it|its|the)\b"
# The second group can also begin a statement, as in "well water", so a comma or a subject must follow.
_FILLERS = caseless(
    r"^(?:(?:and|but|also|anyway|btw|by the way|fyi|tbh|oh+|um+|uh+|lol|haha|honestly"
    r"|oops|actually|because|remember that)\b(?![-'’])[ ,:]*"
    r"|(?:so|well|ok|okay|yes|yeah|yep|plus|sorry|though|although|since|as|cos|hey|wait|update)"
    rf"(?:[,:.] *| (?={_SUBJECT}(?<!the))))+(?=\w)"
    r"|(?:,? (?:btw|by the way|fyi|tbh|lol|lmao|haha|though|tho|and|but|because))+$"
)
_AUXILIARY = r"(?:am|is|are|was|were|has|have|had|do|does|did|can|cannot|ca|wo|will|would|must)(?:n['’]?t)?\b"
_ADVERBS = r"(?:(?:also|still|now|just|never|always|\w+ly) ){0,3}"
_PREDICATE = caseless(
    rf"{_ADVERBS}(?:(?P<auxiliary>{_AUXILIARY})(?! {_SUBJECT}(?<!the)(?<!my))"
    rf"|(?P<verb>[a-z]+) (?!{_AUXILIARY}))"
)
_JOINS = caseless(r"(?:,|,? (?:and|but)|,? (?P<relative>who))\s*$")
_LEADING_JOIN = caseless(r"who ")
_CLAUSE_START = caseless(rf"[.!?;:\n]\s*|(?:,|\b(?:and|but|so|because)) (?={_SUBJECT})")
_PRONOUN_SUBJECT = caseless(r"(i|we|he|she|they)(?:['’]?(?:m|ve|s|re))?\b")
_IS_A_SENTENCE = caseless(r"^(?:he|hes|she|shes|they|the \w+['’]s)\b|\b(?:i|im|ive|we|my|our|is|are|has)\b")
_BEFORE_AN_ANSWER = caseless(r"\W*(?:yes|yeah|yep|ya|no|nope|oh|um+|well|just|also|only)?\W*")
_MAX_ANSWER_WORDS = 7
_MAX_QUESTION_WORDS = 14
_QUESTION_START = caseless(rf"(?:what|whats|when|where|which|who|how|{_AUXILIARY} (?:you|u|your))\b")
_FIRST_PERSON = caseless(r"\b(?:i|me|my|we|us|our)\b")
# How the speaker would say the words of a question that is put to them.
_ADDRESSED = [
    (caseless(pattern), replacement)
    for pattern, replacement in [
        (r"\b(?:are|r) (?:you|u)\b", "am I"),
        (r"\bwere (?:you|u)\b", "was I"),
        (r"\b(?:you['’]re|you are)\b", "I am"),
        (r"\b(?:your|ur)\b", "my"),
        (rf"\b({_AUXILIARY}|that|if) (?:you|u)\b", r"\1 I"),
        (r"\b(?:you|u)\b", "me"),
    ]
]
_IS = r"(?:['’]?(?P<short>s)| (?P<verb>is|are))"
_THING = r"(?P<thing>(?:my|the|his|her) [\w' ]+?|he|she|it)"
# The questions whose answer makes a plain statement, each with the form of that statement.
_STATEMENTS = [
    (caseless(pattern), form)
    for pattern, form in [
        (rf"what{_IS} {_THING} (?P<rest>called|named|into)", "{thing} {verb} {rest} {answer}"),
        (rf"(?:what|who|when|how old|how much){_IS} {_THING}", "{thing} {verb} {answer}"),
        (rf"where{_IS} {_THING}(?<!ing)", "{thing} {verb} {at}{answer}"),
        (r"how old am I", "I am {answer}"),
        (r"where am I from", "I am from {answer}"),
        (
            r"where (?:do (?P<thing>I) (?P<rest>live|work|study))(?: now| these days)?",
            "I {rest} {at}{answer}",
        ),
        (r"what am I (?P<rest>\w+ to|(?!doing)\w+ing)", "I am {rest} {answer}"),
        (r"what do I (?P<rest>(?!do|think|mean)\w+)", "I {rest} {answer}"),
    ]
]
_YES_OR_NO = caseless(
    r"(?P<yes>yes|yeah|yep|yup)(?:,? i (?:do|am))?|(?:no|nope)(?:,? i(?: don['’]?t|['’]?m not))?"
)
_YES_NO_QUESTION = caseless(r"(?P<verb>do|am|can) I (?P<rest>(?!.*\b(?:or|any\w*)\b).+)")
_PREPOSITION = caseless(r"(?:in|at|on|near|with|from|for|by|just|outside)\b")
# One verb, and a pronoun for its object.
_SAYS_NOTHING = caseless(
    rf"(?:(?:i|we)\S* )?(?:{_AUXILIARY} )?(?:not )?{_ADVERBS}\w+ "
    r"(?:(?:the|a) \w+ of |all of |about |for |into )?"
    r"(?:it|this|that|these|those|them)(?: (?:so much|a lot|too))?"
)
_ANY_DAY = date(2000, 1, 1)


def without_fillers(text: str) -> str:
    """Returns the text without the connectives and interjections at its ends."""
    return _FILLERS.sub("", text)


def with_lost_subject(text: str, context: Context) -> str | None:
    """Returns a span that begins with its verb, after the subject of the clause before it, or else None."""
    before = context.before
    if relative := _LEADING_JOIN.match(text):
        before, text = before + relative[0], text[relative.end() :]
    join, predicate = _JOINS.search(before), _PREDICATE.match(text)
    if not (join and predicate) or re.match(_SUBJECT, text, re.IGNORECASE):
        return None
    clause = without_fillers(_CLAUSE_START.split(before[: join.start()])[-1])
    mentioned = sorted(people(Passage(clause, "own", None, None)), key=lambda found: found.start)
    if join["relative"]:
        subject = mentioned[-1].words if mentioned and mentioned[-1].stop == len(clause) else None
    elif pronoun := _PRONOUN_SUBJECT.match(clause):
        subject = "I" if pronoun[1] == "i" else pronoun[1]
    else:
        # With a second person in the clause, the verb could be that person's.
        subject = mentioned[0].words if len(mentioned) == 1 and mentioned[0].start == 0 else None
        if subject and clause.startswith(("'s", "’s"), mentioned[0].stop) and " is " in clause:
            return None  # "my son's school is…" is about the school
    if not subject:
        return None
    is_joined = bool(join["relative"]) or not join[0].strip().endswith(",")
    return f"{subject} {text}" if join["relative"] or _agrees(subject, predicate, is_joined) else None


def with_question(text: str, context: Context) -> str | None:
    """Returns a short answer together with the previous turn's question, or None if the span is not one."""
    yes_or_no = _YES_OR_NO.fullmatch(text)
    if len(text.split()) > _MAX_ANSWER_WORDS or (_IS_A_SENTENCE.search(text) and not yes_or_no):
        return None
    if (
        not _BEFORE_AN_ANSWER.fullmatch(context.before)
        or not context.earlier
        or context.earlier[0].voice == "own"
    ):
        return None
    question = _last_question(context.earlier[0].text)
    if not question:
        return None
    for pattern, replacement in _ADDRESSED:
        question = pattern.sub(replacement, question)
    if yes_or_no:
        asked = _YES_NO_QUESTION.fullmatch(question)
        if not asked:
            return None
        verb = asked["verb"].lower() + ("" if yes_or_no["yes"] else " not")
        statement = f"I {asked['rest']}" if verb == "do" else f"I {verb} {asked['rest']}"
    else:
        statement = _as_statement(question, text) or f"{question}? {text[0].upper()}{text[1:]}"
    context.take_from(context.earlier[0])
    return statement


def says_nothing(text: str) -> bool:
    """Returns whether a text with an open pronoun means nothing without it, as "I love these" does."""
    return bool(_SAYS_NOTHING.fullmatch(text))


def _agrees(subject: str, predicate: re.Match[str], is_joined: bool) -> bool:
    """Returns whether a span's first word is a verb that can follow the subject.

    After a bare comma, a verb in the past more often has a dropped "I", so only "and" lends it a subject.
    """
    verb = (predicate["auxiliary"] or predicate["verb"]).lower()
    is_past = verb in IRREGULAR_FORMS or verb.endswith("ed")
    if subject.lower() in ("i", "we", "they"):
        if predicate["auxiliary"]:
            return not verb.startswith(("is", "has", "does"))
        return (is_past and is_joined) or bool(rules.parse(f"I {predicate.string}", _ANY_DAY))
    if predicate["auxiliary"]:
        return verb.startswith(("is", "has", "does")) or (
            is_joined and not verb.startswith(("am", "have", "do"))
        )
    return verb not in STOP_WORDS and (bool(re.search("[^sui]s$", verb)) or (is_past and is_joined))


def _last_question(text: str) -> str | None:
    """Returns the question with which a turn ends, if it is short and is not about the one who asks it."""
    spans = list(sentences(text.strip()))
    sentence = without_fillers(text.strip()[spans[-1][0] :]) if spans else ""
    if not (sentence.endswith("?") or _QUESTION_START.match(sentence)):
        return None
    question = sentence.rstrip("?!. ")
    is_short = 2 <= len(question.split()) <= _MAX_QUESTION_WORDS
    return question if is_short and not _FIRST_PERSON.search(question) else None


def _as_statement(question: str, answer: str) -> str | None:
    """Returns a question and its answer as one statement, if the question has one of the simplest forms."""
    if re.search(rf"\b{_AUXILIARY}", answer):
        return None
    if answer.split()[0].lower() in STOP_WORDS:
        answer = answer[0].lower() + answer[1:]
    for pattern, form in _STATEMENTS:
        if asked := pattern.fullmatch(question):
            parts = asked.groupdict()
            at = "at " if parts.get("rest") in ("work", "study") else "in "
            parts |= {"verb": parts.get("verb") or "is", "at": "" if _PREPOSITION.match(answer) else at}
            return form.format(answer=answer, **parts)
    return None
