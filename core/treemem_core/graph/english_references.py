"""Reads the phrases by which English points at an entity, such as "Ana's manager" or "my cousin Alex"."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from treemem_core.graph.relation_types import ROLES, SYMMETRIC, role_statement
from treemem_core.graph.statements import ALIAS, USER, Reference, Statement
from treemem_core.graph.voice import Voice
from treemem_core.languages.common_words import is_common
from treemem_core.languages.lexicon import IRREGULAR_FORMS, STOP_WORDS
from treemem_core.languages.terms import normalize


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TIME_WORDS = _words(
    """monday tuesday wednesday thursday friday saturday sunday january february march april may june july
    august september october november december today tomorrow yesterday tonight now recently currently last
    next week weeks month months year years day days weekend morning evening summer winter spring autumn ago
    since these nowadays lately earlier later soon"""
)
ADVERBS = _words(
    "now currently still also just recently actually already finally both mostly then really officially"
)
# Words that are no name, even with a capital.
_NOT_NAMES = (STOP_WORDS | TIME_WORDS | ADVERBS) - {"will", "don"} | _words(
    """everyone everybody someone somebody anyone nobody everything something nothing people one us mine never
    ugh omg ok okay yes yeah lol haha btw tho though anymore thanks please apparently like every many
    another myself together near without via got get going back home work user"""
)
_MONTHS_AND_NAMES = _words("March April May June August Summer Autumn Day")
_FIRST_WORDS = _words("i me we us he she him her his my our a an the user")
_PARTICLES = _words("van von de der den da di del la le bin al")
_NAMES_WITH_OF = _words("university bank institute college school department ministry museum")
_FORMER = _words("ex former old previous late future")
_WORKPLACE = re.compile(
    r"(?:from|at) (?:work|the office|my team|our team)\b|(?:from|in) (?:accounting|hr|sales)\b"
)
_NAMING = re.compile(r"(?:, )?(?:who is |(?:whose|her|his) name is )?(?:named |called )?")
_OTHER_NAME = re.compile(
    r"[,(] (?:aka|a\.k\.a|(?:also )?known as|or(?: just)?|goes by|\w+ calls? (?:him|her)) |aka |\( "
)
_DIGIT_AND_LETTER = re.compile("[0-9][A-Z]")  # as in 3M
_TOKEN = re.compile(r"[\u3400-\u9fff·]+|'s\b|(?:[OD]')?[^\W_](?:[\w&.-]{0,40}[^\W_])?[+#]{0,2}|\S")
_MAX_NAME_WORDS = 5
_MAX_NOUN_WORDS = 3
_MAX_OWNERS = 3
_LOOKAHEAD_WORDS = 12


class Found(NamedTuple):
    """A reference, the index of the word after it, and the statements that the phrase itself makes."""

    reference: Reference
    stop: int
    statements: tuple[Statement, ...] = ()


@dataclass
class Words:
    """Holds the words of one clause. Each method reads what begins at an index, or returns None."""

    text: str
    voice: Voice
    written: list[str] = field(init=False)
    lower: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.written = _TOKEN.findall(self.text)
        self.lower = [word.lower() if word.isascii() else normalize(word) for word in self.written]

    @cached_property
    def is_lower_case(self) -> bool:
        """Returns whether its writer uses no capitals for names."""
        return self.text[1:].replace("I ", "i ").islower()

    def at(self, index: int) -> str:
        """Returns a word in lower case, or "" outside the clause."""
        return self.lower[index] if 0 <= index < len(self.lower) else ""

    def skip(self, pattern: re.Pattern[str], index: int) -> int | None:
        """Returns the index after the words that a pattern matches. In it, each word ends with a space."""
        match = pattern.match(" ".join(self.lower[index : index + _LOOKAHEAD_WORDS]) + " ")
        return index + len(match[0].split()) if match else None

    def reference(self, index: int) -> Found | None:
        """Reads a name, a pronoun or a role, with all that is attached to it."""
        word = self.at(index)
        if word and self.written[index].islower() and word not in _FIRST_WORDS and word not in ROLES:
            return None
        found = self._role_phrase(index) or self._pronoun(index) or self.name(index)
        return self.extended(found) if found else None

    def extended(self, found: Found) -> Found:
        """Adds what follows a reference: "'s manager", another name in brackets, or ", my cousin,"."""
        for _ in range(_MAX_OWNERS):
            found = self._with_role_after(self._with_other_name(found))
            owned = self.role(found.reference, found.stop + 1) if self.at(found.stop) == "'s" else None
            if not owned:
                break
            found = owned._replace(statements=found.statements + owned.statements)
        return found

    def name(self, index: int) -> Found | None:
        """Reads a run of capitalised words."""
        start = stop = index + (self.at(index) == "the")
        while stop - start < _MAX_NAME_WORDS:
            joins = self.at(stop) in _PARTICLES or self.at(stop) == "&"
            joins |= self.at(stop) == "of" and self.at(stop - 1) in _NAMES_WITH_OF
            if self._is_name(stop):
                stop += 1
            elif stop > start and joins and self._is_name(stop + 1):
                stop += 2
            else:
                break
        if stop == start:
            return None
        name = " ".join(self.written[start:stop])
        is_enclosed = self.at(stop) + self.at(stop + 2) in ('""', "()") and self._is_name(stop + 1)
        if is_enclosed and self._is_name(stop + 3):  # Robert "Bob" Smith
            reference = Reference(f"{name} {self.written[stop + 3]}")
            return Found(
                reference, stop + 4, (Statement(reference, ALIAS, Reference(self.written[stop + 1])),)
            )
        return Found(Reference(name), stop)

    def plain_words(self, index: int, limit: int = _MAX_NOUN_WORDS) -> Found | None:
        """Reads the words up to the next one that has only a grammatical job, as a name in lower case."""
        stop = index
        while self._is_plain(stop) and not (stop > index and self._ends_noun(stop)):
            stop += 1
        name = " ".join(self.written[index:stop])
        return Found(Reference(name), stop) if 0 < stop - index <= limit else None

    def common_noun(self, index: int) -> Found | None:
        """Reads a phrase such as "the audit" or "our payments rewrite"."""
        found = self.plain_words(index + 1) if self.at(index) in ("the", "our", "my") else None
        return found and found._replace(reference=found.reference._replace(is_common=True))

    def role(self, owner: Reference, index: int) -> Found | None:
        """Reads a role of `owner`, with up to two adjectives before it, and the name that follows it."""
        for position in range(index, index + 3):
            role = self.at(position)
            if role in ROLES and self.at(position + 1) not in ROLES:
                reference = Reference("", role, owner)
                return self._with_name_after(Found(reference, position + 1))
            is_adjective = self._is_plain(position) and not self.looks_like_verb(position)
            if role in _FORMER or role.removesuffix("s") in ROLES or not is_adjective:
                break
        return None

    def is_rare(self, start: int, stop: int) -> bool:
        """Returns whether one of these words is no everyday word, and so is likely to be a name."""
        return any(len(word) < 3 or not is_common(word) for word in self.lower[start:stop])

    def is_modifier(self, found: Found) -> bool:
        """Returns whether a reference only describes what follows, as in "the Hamburg marathon"."""
        following = self.at(found.stop)
        if following[:1].isdigit():
            return self.at(found.stop + 1) not in TIME_WORDS
        is_determined = (
            self.at(found.stop - 1) == "her" or "the" in self.lower[max(0, found.stop - 3) : found.stop]
        )
        return following == "'s" or (is_determined and self._is_plain(found.stop) and following[-2:] != "ly")

    def looks_like_verb(self, index: int) -> bool:
        """Returns whether a word is in the past tense, or ends in "s" before a name or a preposition."""
        word, following = self.at(index), self.at(index + 1)
        if word.endswith("ed") or word in IRREGULAR_FORMS or word == "left":
            return True
        has_object = self._is_name(index + 1) or following in ("at", "in", "on", "to", "for", "with", "by")
        return word.endswith("s") and not word.endswith("ss") and has_object

    def _pronoun(self, index: int) -> Found | None:
        word = self.at(index)
        if word in ("i", "me", "we", "us"):
            return self.voice.speaker and Found(self.voice.speaker, index + 1)
        if word in ("he", "she", "him", "her"):
            return self.voice.topic and Found(self.voice.topic, index + 1)
        stop = index + (word == "the")
        return self.voice.user and Found(self.voice.user, stop + 1) if self.at(stop) == "user" else None

    def _role_phrase(self, index: int) -> Found | None:
        """Reads "my cousin Alex", "her manager", "a friend of mine" or "Uncle Bob"."""
        word = self.at(index)
        if word in ("my", "our", "his", "her"):
            owner = self.voice.speaker if word in ("my", "our") else self.voice.topic
            return owner and self.role(owner, index + 1)
        found = self.voice.speaker and self.role(self.voice.speaker, index + (word in ("a", "an")))
        if not found:
            return None
        relation = ROLES[found.reference.role].relation
        if word in ("a", "an"):  # only someone's friend is "a friend", but "a doctor" is a profession
            is_of_another = self.at(found.stop) in ("of", "to", "with")
            has_one = self.at(index - 1) in ("have", "got") and "i" in self.lower[max(0, index - 3) : index]
            return found if (relation in SYMMETRIC and not is_of_another) or has_one else None
        is_title = relation in ("uncle_of", "aunt_of", "cousin_of", "grandmother_of", "grandfather_of")
        is_short_for_my = index == 0 and relation in SYMMETRIC
        return found if word in ROLES and found.reference.name and (is_title or is_short_for_my) else None

    def _with_name_after(self, found: Found) -> Found:
        """Adds the name that follows a role, as in "my cousin Alex" or "a friend of mine, called Alex"."""
        stop = found.stop + 2 * (self.lower[found.stop : found.stop + 2] == ["of", "mine"])
        start = self.skip(_NAMING, self.skip(_WORKPLACE, stop) or stop) or stop
        named = self.name(start) if self.at(start) != "the" else None
        if named and self.at(start - 1) == "," and self.at(named.stop) not in ("", ",", "("):
            named = None  # in "unlike my cousin, Alex is tall", the name begins a clause
        if not named and self.is_lower_case:
            named = self._lower_case_name(start)
        if not named:
            return found._replace(stop=stop)
        reference = found.reference._replace(name=named.reference.name)
        return Found(reference, named.stop, (holder_statement(reference), *named.statements))

    def _lower_case_name(self, index: int) -> Found | None:
        """Reads the name in "my cousin alex lives here", where only a verb after it shows that it is one."""
        named = None if self.looks_like_verb(index) else self.plain_words(index, 2)
        if not named or self.at(index - 1) in ("named", "called"):
            return named
        following = self.at(named.stop)
        has_verb = following in ("is", "has", "just") or self.looks_like_verb(named.stop)
        is_another_word = self.at(index).endswith(("law", "group", "food")) or not self.is_rare(
            index, named.stop
        )
        return named if has_verb and not is_another_word and self.at(index - 1) != "," else None

    def _with_role_after(self, found: Found) -> Found:
        """Adds the role in "Alex, my cousin," or "Alex from work"."""
        reference, stop, speaker = found.reference, found.stop, self.voice.speaker
        if not reference.name or reference.role or reference in (speaker, USER):
            return found
        if speaker and (after := self.skip(_WORKPLACE, stop)) and self.at(stop) == "from":
            role: Found | None = Found(Reference("", "colleague", speaker), after)
        else:
            role = self.reference(stop + 1) if self.at(stop) in (",", "(") else None
            stop = (role and (self.skip(_WORKPLACE, role.stop) or role.stop)) or stop
            role = role._replace(stop=stop) if role and self.at(stop) in ("", ",", ")", "who") else None
        if not role or role.reference.name:
            return found
        reference = role.reference._replace(name=reference.name)
        statements = (*found.statements, *role.statements, holder_statement(reference))
        return Found(reference, role.stop + (self.at(role.stop) == ")"), statements)

    def _with_other_name(self, found: Found) -> Found:
        """Adds the alias in "Robert, aka Bob" or "李明 (Li Ming)"."""
        start = self.skip(_OTHER_NAME, found.stop) if found.reference.name else None
        other = self.name(start + (self.at(start) == '"')) if start else None
        if not (start and other):
            return found
        stop = other.stop + (self.at(other.stop) == '"')
        # Brackets also hold a company or a town, as in "Ana (Acme)".
        name, alias = found.reference.name, other.reference.name
        is_alias = self.at(start - 1) != "(" or self.at(start) == '"' or name.isascii() != alias.isascii()
        is_alias |= alias.lower() in name.lower() or alias == "".join(filter(str.isupper, name))
        statements = (Statement(found.reference, ALIAS, other.reference),) if is_alias else ()
        return Found(found.reference, stop + (self.at(stop) == ")"), found.statements + statements)

    def _is_name(self, index: int) -> bool:
        if index < len(self.written) and _DIGIT_AND_LETTER.fullmatch(self.written[index]):
            return True
        if not self.at(index)[:1].isalpha() or ("." in self.at(index) and self.written[index][0].islower()):
            return False
        word = self.written[index]
        if word.isupper() and len(word) > 1 and not self.text.isupper():
            return word not in ("OK", "AM", "PM", "LOL", "USER")
        if word in _MONTHS_AND_NAMES:
            is_surname = self._is_plain(index - 1) and self.written[index - 1].istitle()
            is_subject = self.at(index + 1) in ("works", "lives", "reports") or self.at(index + 2) == "my"
            return (is_surname or is_subject or self.at(index - 1) in ROLES) and not self.at(
                index + 1
            ).isdigit()
        if not word.isascii():
            return not word[0].islower()
        return word != word.lower() and self._is_plain(index) and not (index == 0 and self.at(index) in ROLES)

    def _ends_noun(self, index: int) -> bool:
        return self.looks_like_verb(index) or self.at(index).endswith("ing")

    def _is_plain(self, index: int) -> bool:
        word = self.at(index)
        return word[:1].isalpha() and word not in _NOT_NAMES and word.removesuffix("s") not in TIME_WORDS


def holder_statement(holder: Reference) -> Statement:
    """Returns what a reference with both a name and a role says: that the one has the other."""
    assert holder.owner, "a role has an owner"
    return role_statement(holder, holder.role, holder.owner)
