"""What a plain statement says, and whether it repeats or replaces another."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import Flag, auto
from hashlib import blake2b
from typing import Literal, NamedTuple

from treemem_schemas.fields import NodeType

Words = frozenset[str]
# What one likes and what one does are compared with each other, since giving a thing up ends both.
_HABITS = ("likes", "does")
# One of these can repeat another, and do nothing else to it.
OCCASIONS = ("event", "plan", "note")


class Trait(Flag):
    NONE = 0
    SINGLE = auto()
    """It has one value at a time, as a home has."""
    DENIED = auto()
    CHANGE = auto()
    """It is told as news: "moved", "any more", "correction"."""
    ADDED = auto()
    """It is told as one more: "also"."""
    TASK_SCOPED = auto()
    """Said within a task, it holds for that task alone."""
    ONLY_IN_A_TASK = auto()
    """Outside a task, it would be a passing request."""


class Rule(NamedTuple):
    """Its pattern's groups: the `value`; what that takes the place of, `old`; an `attribute` of its own."""

    attribute: str
    type: NodeType
    pattern: re.Pattern[str]
    traits: Trait


def caseless(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


def rule(attribute: str, type: NodeType, pattern: str, traits: Trait = Trait.NONE) -> Rule:
    return Rule(attribute, type, caseless(pattern), traits)


class Clause(NamedTuple):
    """`asked` is for what the user asked to have remembered, which is kept whatever its form."""

    text: str
    traits: Trait = Trait.NONE
    asked: bool = False


class Reading(NamedTuple):
    """What a language's rules make of a clause. The `subject` is empty for whoever speaks."""

    subject: str
    attribute: str
    type: NodeType
    value: str
    old: str
    traits: Trait
    shape: str = ""
    """Values of different shapes, such as a time and a room, do not stand in for each other."""
    about: str = ""
    """Which one it is, as "thesis" in "the deadline for my thesis"."""


@dataclass(frozen=True)
class Assertion:
    """`text` stands by itself: it has its subject, and dates in place of "yesterday"."""

    text: str
    type: NodeType
    subject: str
    attribute: str
    value: Words
    old: Words
    shape: str
    about: Words
    traits: Trait
    at: datetime
    expires_at: datetime | None = None
    marks: Words = frozenset()
    """What `value` leaves out and yet changes it: a sign, a currency, the case of an identifier."""

    @property
    def topic(self) -> int:
        """Only assertions of one topic can bear on each other."""
        parts = [self.subject, _HABITS[0] if self.attribute in _HABITS else self.attribute]
        parts += sorted(self.value) if self.attribute in OCCASIONS else []
        return int.from_bytes(blake2b("\0".join(parts).encode(), digest_size=8).digest(), signed=True)


def relation(later: Assertion, earlier: Assertion) -> Literal["repeats", "replaces"] | None:
    """None if both can be true, or if that is in doubt."""
    if later.topic != earlier.topic:
        return None
    if later.about != earlier.about:  # a correction need not name a thing in full again
        meant = later.about < earlier.about or (earlier.about < later.about and not earlier.about)
        corrects = Trait.CHANGE in later.traits and later.shape == earlier.shape
        return "replaces" if meant and corrects and later.value != earlier.value else None
    denies, denied = Trait.DENIED in later.traits, Trait.DENIED in earlier.traits
    alike = later.attribute == earlier.attribute
    if alike and denies == denied and _says_no_more(later, earlier):
        return "repeats"
    if denies != denied:
        return "replaces" if _reverses(later, earlier) else None
    if denies or Trait.ADDED in later.traits:
        return None
    if later.old and later.old <= earlier.value and not later.value <= earlier.value:
        return "replaces"
    return "replaces" if alike and _takes_its_place(later, earlier) else None


def _says_no_more(later: Assertion, earlier: Assertion) -> bool:
    if later.marks != earlier.marks:
        return False
    if later.value == earlier.value:
        return not (later.old and earlier.old) or later.old == earlier.old
    shortened = bool(later.value) and later.value < earlier.value
    return shortened and Trait.SINGLE in later.traits and Trait.CHANGE not in later.traits


def _reverses(later: Assertion, earlier: Assertion) -> bool:
    told_as_news = Trait.CHANGE in later.traits
    if later.attribute != earlier.attribute and not (told_as_news and later.attribute == "does"):
        return False  # one can run every day and dislike it
    if later.value == earlier.value:
        return True
    if Trait.SINGLE in later.traits:  # "I quit my job" names no employer, and ends any
        return Trait.DENIED in later.traits and (later.value <= earlier.value or earlier.value < later.value)
    denial, other = (later, earlier) if Trait.DENIED in later.traits else (earlier, later)
    return told_as_news and bool(denial.value) and denial.value < other.value


def _takes_its_place(later: Assertion, earlier: Assertion) -> bool:
    told_as_news = Trait.CHANGE in later.traits
    if later.attribute == "home":  # a country, a town and a street can all be home at once
        return later.shape == earlier.shape or (told_as_news and later.shape < earlier.shape)
    if Trait.SINGLE in later.traits:
        return told_as_news or later.marks != earlier.marks or not earlier.value < later.value
    return told_as_news and bool(later.shape) and later.shape == earlier.shape
