"""Finds the relations that an English clause states, from its subject, its verb and its object."""

from collections.abc import Iterator

from treemem_core.graph.english_identity import mutual_relation, naming, role_or_name
from treemem_core.graph.english_patterns import (
    AND_I,
    ANY_VERB,
    APPOSITION,
    AUXILIARIES,
    BE,
    CONTRACTIONS,
    CUE,
    IDIOMS,
    INNER_CAPITAL,
    JOB_AT,
    NEGATIONS,
    NOT_RELATIONS,
    NOUN_CALLED,
    OPENERS,
    PREPOSITIONS,
    TELLING_WORDS,
    THEN_AND_NOW,
    VERBS,
    WORD,
    Verb,
    make_verb,
    third_person,
)
from treemem_core.graph.english_references import Found, Words
from treemem_core.graph.english_senses import changes_nothing, with_apostrophe
from treemem_core.graph.relation_types import ROLES, kinds_of, type_of
from treemem_core.graph.statements import ALIAS, DESCRIPTION, Reference, Statement, no_change
from treemem_core.graph.voice import Voice
from treemem_core.languages.common_words import is_common
from treemem_core.languages.lexicon import IRREGULAR_FORMS, STOP_WORDS


def is_worth_reading(sentence: str) -> bool:
    """Returns whether a sentence may have a clause with a name, a role or a telling word.

    Most sentences have none, and checking costs far less than splitting them into clauses.
    """
    sentence = _with_plain_quotes(sentence)
    if not sentence.isascii() or INNER_CAPITAL.search(sentence):
        return True
    words = WORD.findall(sentence.lower().replace("'s", " is"))
    if not TELLING_WORDS.isdisjoint(words) or CUE.search(f" {' '.join(words)} "):
        return True
    may_be_name = sentence[:1].isupper() and words[0] not in STOP_WORDS
    return may_be_name and (len(words[0]) < 3 or not is_common(words[0]))


def with_phrases_whole(sentence: str) -> str:
    """Rewrites phrases such as ", my cousin,", at which a sentence would be split into clauses."""
    sentence = APPOSITION.sub(
        lambda match: f" ({match[1]})" if match[2].lower() in ROLES else match[0], sentence
    )
    if "used to" in sentence.lower():
        sentence = THEN_AND_NOW.sub(r"\1 and now \2s \3 ", sentence)
    return AND_I.sub(r"\1and me", sentence.replace(", who ", " who "))


def statements_in(clause: str, voice: Voice) -> list[Statement]:
    """Returns the relations and the aliases that a clause states, or takes for granted."""
    clause = _with_plain_quotes(clause)
    for cues, contraction, replacement in CONTRACTIONS:
        if any(map(clause.lower().__contains__, cues)):
            clause = contraction.sub(replacement, clause)
    words = Words(with_apostrophe(clause), voice)
    if words.at(0) in BE | {"was", "were", "do", "does", "did", "would", "could", "should"}:
        return []  # a question, although it has no question mark
    return list(_ClauseReader(words).statements()) if _may_state_a_relation(words) else []


def _with_plain_quotes(text: str) -> str:
    return text.replace("’", "'").replace("“", '"').replace("”", '"')


def _may_state_a_relation(words: Words) -> bool:
    """Returns whether a clause has a name, a role or a telling word. Most have none, and are not parsed."""
    if any(word in ROLES or word[:-1] in ROLES for word in words.lower):
        return True
    has_name = any(word != word.lower() or not word.isascii() for word in words.written[1:] if word != "I")
    return has_name or bool(
        CUE.search(" ".join(words.lower) + " ") or (words.name(0) and words.is_rare(0, 1))
    )


def reference_in(text: str, voice: Voice) -> Reference | None:
    """Returns what a text points at, if all of it is one phrase such as "Ana's manager"."""
    words = Words(text.replace("’", "'"), voice)
    found = words.reference(0)
    return found.reference if found and found.stop == len(words.lower) else None


class _ClauseReader:
    """Goes through a clause from left to right."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._voice = words.voice

    def statements(self) -> Iterator[Statement]:
        """Yields each statement. A subject carries over to a verb after "and", and an object after "who"."""
        words, index = self._words, 0
        subjects: list[Reference] = []
        last: list[Reference] = []
        if self._voice.user and self._known_verb(0) and (said := self._predicate([self._voice.user], 0)):
            yield from said.statements
            subjects, index = [self._voice.user], said.stop
        while index < len(words.lower):
            before = words.at(index - 1)
            carried = {"and": subjects, "but": subjects, ",": subjects, "who": last}.get(before)
            said = naming(self._words, index) or (self._predicate(carried, index) if carried else None)
            if not said and (before in OPENERS or before.isdigit()) and (found := self._subjects(index)):
                subjects, index = [one.reference for one in found], found[-1].stop
                yield from (statement for one in found for statement in one.statements)
                last = subjects
                if subjects[0].role or words.at(index) not in ("", ","):  # and not someone who is addressed
                    self._voice.note_subject(subjects[0], subjects[1:])
                said = self._predicate(subjects, index + (words.at(index) == ","))
                if not said:
                    continue
            if said:
                yield from said.statements
                last = [said.reference]
                self._note_people(said)
            elif said := words.reference(index):
                yield from said.statements
                last = [said.reference]
                if said.reference.role:
                    self._voice.note_subject(said.reference, [])
            index = said.stop if said else index + 1

    def _note_people(self, said: Found) -> None:
        """Moves the topic to the people in a statement. A role and the name of its holder are one person."""
        for statement in said.statements[-1:]:
            people = [
                reference
                for reference, kind in zip(statement[:3:2], kinds_of(statement.relation), strict=True)
                if isinstance(reference, Reference) and kind == "person"
            ]
            if people:
                self._voice.note_subject(people[0], people[1:])

    def _subjects(self, index: int) -> list[Found]:
        """Reads a subject, or two that are joined by "and"."""
        first = self._subject(index)
        if not first:
            return []
        second = self._subject(first.stop + 1) if self._words.at(first.stop) == "and" else None
        return [first, second] if second else [first]

    def _subject(self, index: int) -> Found | None:
        words = self._words
        if found := words.reference(index) or words.common_noun(index):
            return self._doubted(found) if index == 0 and found.stop == 1 else found
        found = words.plain_words(index, 2) if words.is_lower_case else None
        if not found or words.looks_like_verb(index) or words.at(index).endswith("ing"):
            return None
        # With no capitals, only a role or one of the known verbs shows that these words are a name.
        extended = words.extended(found)
        start = self._after_auxiliaries(extended.stop)
        role = words.reference(start) if BE.intersection(words.lower[extended.stop : start]) else None
        has_known_verb = self._known_verb(start) and words.is_rare(index, found.stop)
        is_name = extended.reference.role or has_known_verb or (role and role.reference.role)
        return extended if is_name else None

    def _doubted(self, found: Found) -> Found:
        """Takes an everyday word that begins a clause for a common noun, unless a name's verb follows it."""
        words = self._words
        start = self._after_auxiliaries(1)
        is_name = words.is_rare(0, 1) and not (words.at(0).endswith("ing") or words.looks_like_verb(0))
        has_known_verb = self._known_verb(start) and words.at(start) not in (
            "moved",
            "left",
            "from",
            "started",
        )
        is_described = words.at(start) in ("my", "our") or words.at(start + 1) == "'s" or words.at(1) == "and"
        if is_name or has_known_verb or is_described or found.reference.name != words.written[0]:
            return found
        return found._replace(reference=found.reference._replace(is_common=True))

    def _after_auxiliaries(self, index: int) -> int:
        while True:
            if self._words.at(index) in AUXILIARIES:
                index += 1
            elif self._words.lower[index : index + 2] == ["used", "to"]:
                index += 2 + (self._words.at(index + 2) == "be")
            else:
                return index

    def _known_verb(self, index: int) -> tuple[Verb, int] | None:
        if not self._words.skip(ANY_VERB, index):
            return None
        return next(((verb, stop) for verb in VERBS if (stop := self._words.skip(verb.pattern, index))), None)

    def _predicate(self, subjects: list[Reference], index: int) -> Found | None:
        """Reads what is said of the subjects. The result's reference is the object."""
        start = self._after_auxiliaries(index)
        auxiliaries = set(self._words.lower[index:start])
        is_state = bool(auxiliaries & (BE | {"be", "been"}))
        said = self._verb_and_object(subjects, start, auxiliaries)
        if not said and len(subjects) > 1:
            said = mutual_relation(self._words, subjects, start)
        if not said and "has" in auxiliaries and self._words.at(start) in ("a", "an"):
            holder = self._words.role(subjects[0], start + 1)  # "Ana has a dog named Rex"
            said = holder if holder and holder.statements else None
        if not said and is_state:
            said = role_or_name(self._words, subjects[0], start)
        if not said:
            return None
        if auxiliaries & (NEGATIONS | {"used"}):  # "has not left" ends nothing
            kept = [
                one for one in said.statements if not one.ends and one.relation not in (ALIAS, DESCRIPTION)
            ]
            implied = self._implied(said)
            return said._replace(statements=tuple(one._replace(ends=one not in implied) for one in kept))
        if "also" in auxiliaries or self._words.at(said.stop) == "too":
            return said._replace(statements=tuple(one._replace(adds=True) for one in said.statements))
        return said

    def _implied(self, said: Found) -> list[Statement]:
        """Returns the statements that the object's own phrase makes, which a negated verb leaves standing."""
        return [one for one in said.statements[:-1] if said.reference in (one.subject, one.object)]

    def _verb_and_object(self, subjects: list[Reference], start: int, auxiliaries: set[str]) -> Found | None:
        words = self._words
        known = self._known_verb(start)
        if not known and auxiliaries & BE and (stop := words.skip(JOB_AT.pattern, start)):
            known = None if self._role_at(start) else (JOB_AT, stop)
        if (
            known
            and known[0].relation in ("works_at", "lives_in")
            and changes_nothing(words, start, known[1])
        ):
            return Found(subjects[0], known[1], tuple(no_change(one, known[0].relation) for one in subjects))
        if known and not self._is_another_sense(known[0], start, auxiliaries):
            verb, stop = known
        elif other := self._other_verb(start, auxiliaries):
            known, (verb, stop) = None, other
        else:
            return None
        found = self._object(stop, verb, is_known=bool(known))
        if not found:
            return None
        # "I made my mother dinner" and "I am back in the house" relate nothing.
        is_vague = not found.reference.name or (found.reference.is_common and self._voice.speaker in subjects)
        if is_vague and not known:
            return None
        objects, gapped = [found], []
        while words.at(objects[-1].stop) == "and" and (
            more := self._object(objects[-1].stop + 1, verb, False)
        ):
            if words.at(more.stop) in ("do", "does", "did", "too"):
                break
            repeats = words.at(more.stop) in PREPOSITIONS & {words.at(stop - 1), "at" if known else ""}
            if repeats and (own := self._object(more.stop + 1, verb, False)):  # "and Lisa at Meta"
                if known and not verb.is_passive and kinds_of(verb.relation)[1] != "thing":
                    is_same = words.at(more.stop) == words.at(stop - 1) or verb.relation == "works_at"
                    second = Statement(more.reference, verb.relation, own.reference, verb.ends)
                    gapped = [*more.statements, *own.statements, second] if is_same else []
                break
            objects.append(more)
        statements = [statement for one in objects for statement in one.statements]
        is_guess = bool(known) and words.at(start) in ("moved", "joined") and not verb.ends
        for subject in subjects:
            for other_end in (one.reference for one in objects):
                ends = (
                    (other_end._replace(is_common=False), subject)
                    if verb.is_passive
                    else (subject, other_end)
                )
                statements.append(Statement(ends[0], verb.relation, ends[1], verb.ends, is_guess=is_guess))
        return Found(objects[-1].reference, objects[-1].stop, (*statements, *gapped))

    def _role_at(self, index: int) -> bool:
        found = self._words.reference(index)
        return bool(found and found.reference.role)

    def _is_another_sense(self, verb: Verb, start: int, auxiliaries: set[str]) -> bool:
        """Returns whether a known verb tells of the past, or is the "moved" of "we moved to Postgres"."""
        if self._words.at(start) == "from" and not auxiliaries & BE:
            return True
        if auxiliaries & {"was", "were"}:
            return not (verb.is_passive or verb.ends)
        is_of_a_group = "we" in self._words.lower[max(0, start - 3) : start]
        return is_of_a_group and self._words.at(start) in ("moved", "joined", "left", "started")

    def _other_verb(self, start: int, auxiliaries: set[str]) -> tuple[Verb, int] | None:
        """Reads any other verb, with its preposition. The relation is named after those words."""
        words = self._words
        word, stop = words.at(start), start + 1
        is_verb = words.written[start : start + 1] == [word] and word.isalpha() and word not in STOP_WORDS
        if not is_verb or word.endswith("ing") or NOT_RELATIONS.fullmatch(word):
            return None
        has_preposition = words.at(stop) in PREPOSITIONS
        is_past = word.endswith("ed") or word in IRREGULAR_FORMS
        if auxiliaries & (BE | {"was", "were"}):
            if not has_preposition:
                return None
        elif not (is_past or word.endswith("s")):  # "like" needs "I" or "does" before it
            if not {"i", "we", "does", "do", "to"}.intersection(words.lower[max(0, start - 3) : start]):
                return None
            word = third_person(word)
        elif auxiliaries & {"has", "have"} and word in ("worked", "lived"):
            word = {"worked": "works", "lived": "lives"}[word]
        relation = type_of(f"{word} {words.at(stop)}" if has_preposition else word)
        if not has_preposition and relation != word:  # "lives" alone is not `lives_in`
            return None
        return make_verb(relation, ""), stop + has_preposition

    def _object(self, index: int, verb: Verb, is_known: bool) -> Found | None:
        words = self._words
        index = words.skip(NOUN_CALLED, index) or index
        found = words.reference(index + (words.at(index) == '"'))
        kind = kinds_of(verb.relation)[0 if verb.is_passive else 1]
        is_state = not is_known and words.at(index - 1) in PREPOSITIONS and words.at(index - 3) in AUXILIARIES
        if not found and (kind == "thing" or is_state or verb.is_passive):
            found = words.common_noun(index) if words.at(index) != "my" else None
        is_sure = is_known and not verb.ends and words.at(index - 1) not in ("from", "with", "joined", "on")
        if not found and words.is_lower_case and (is_sure or verb.ends) and kind != "thing":
            is_idiom = words.at(index) in IDIOMS or (words.at(index).endswith("ing") and kind != "place")
            found = None if is_idiom else words.plain_words(index, 2)
            if found and kind != "organisation" and not words.is_rare(index, found.stop):
                return None
        if not found or words.is_modifier(found) or words.at(index) in ("i", "we", "he", "she"):
            return None
        is_next_subject = words.at(found.stop) in BE | {"has", "was"} or words.looks_like_verb(found.stop)
        return None if is_next_subject else found
