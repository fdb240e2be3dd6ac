"""Represents what a plain statement says, and decides whether it repeats or replaces an earlier one."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import Flag, auto
from functools import cached_property
from hashlib import blake2b
from typing import Literal, NamedTuple

from treemem_schemas.fields import NodeType

Words = frozenset[str]
"""The normalized words of a value. Two values are compared as sets."""

Tense = Literal["past", "future"]

# The attributes of statements that are kept whole. One of these can repeat another, but never replaces it.
UNSTRUCTURED_ATTRIBUTES = ("event", "plan", "note")


class Trait(Flag):
    """Properties of a statement that decide what it replaces, and where it applies."""

    NONE = 0
    SINGLE = auto()
    """Its attribute has one value at a time, as a home does."""
    NEGATED = auto()
    """It says that something is not so: "I don't eat meat"."""
    CHANGE = auto()
    """It announces a change or a correction: "moved", "any more", "actually"."""
    ADDITION = auto()
    """It adds a value to the earlier ones: "also"."""
    TASK_SCOPED = auto()
    """If it is said within a task, it applies to that task alone."""
    ONLY_IN_A_TASK = auto()
    """It is worth keeping only within a task. Elsewhere it is a passing request."""


# Short names for the traits that fill the languages' tables of rules.
SINGLE, NEGATED, CHANGE, TASK_SCOPED = Trait.SINGLE, Trait.NEGATED, Trait.CHANGE, Trait.TASK_SCOPED


class StatementRule(NamedTuple):
    """One form of statement, such as "live in X".

    The pattern's group `value` is X, and its optional group `old` is the value that X replaces. A rule with
    an empty `attribute` takes it from the group `attribute`.
    """

    attribute: str
    type: NodeType
    pattern: re.Pattern[str]
    traits: Trait


def caseless(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern that ignores case."""
    return re.compile(pattern, re.IGNORECASE)


def rule(attribute: str, type: NodeType, pattern: str, traits: Trait = Trait.NONE) -> StatementRule:
    """Returns a rule whose pattern ignores case."""
    return StatementRule(attribute, type, caseless(pattern), traits)


class Clause(NamedTuple):
    """A part of a sentence that may state one thing."""

    text: str
    traits: Trait = Trait.NONE
    requested: bool = False
    """Whether the user asked to have it remembered, in which case it is kept even if no rule matches."""
    within_request: bool = False
    """Whether the turn asks for a piece of work, so that an order in this clause holds only for that."""


class ParsedClause(NamedTuple):
    """The parts of a clause, as they were written. `Assertion` describes the fields.

    The `subject` is empty if the clause is about the speaker.
    """

    subject: str
    attribute: str
    type: NodeType
    value: str
    old: str
    traits: Trait
    shape: str = ""
    about: str = ""

    @property
    def is_structured(self) -> bool:
        """Whether the clause gives an attribute a value, and is not just an event, a plan or a note."""
        return self.attribute not in UNSTRUCTURED_ATTRIBUTES


@dataclass(frozen=True)
class Assertion:
    """A statement in a form that can be compared: the `attribute` of the `subject` has this `value`."""

    text: str
    """The statement in words that stand alone: it has its subject, and a date in place of "yesterday"."""
    type: NodeType
    subject: str
    attribute: str
    value: Words
    old: Words
    """The value that the statement says it replaces, such as "Paris" in "I moved from Paris to Lima"."""
    shape: str
    """The kind of value. Values of different shapes, such as a time and a room, do not replace each other."""
    about: Words
    """Which of several things is meant, such as "thesis" in "the deadline for my thesis"."""
    traits: Trait
    at: datetime
    """When it became true."""
    expires_at: datetime | None = None
    exact_tokens: Words = frozenset()
    """What matters to the value but is lost in `value`: a sign, a currency, the case of an identifier."""

    @cached_property  # hashing it for every pair would be most of the work of reconciling a large topic
    def topic(self) -> int:
        """Returns a 64-bit key. An assertion can repeat or replace only those with the same topic."""
        # What one likes and what one does share a topic, since giving a thing up ends both.
        parts = [self.subject, "likes" if self.attribute == "does" else self.attribute]
        if self.attribute in UNSTRUCTURED_ATTRIBUTES:
            parts += sorted(self.value)
        return int.from_bytes(blake2b("\0".join(parts).encode(), digest_size=8).digest(), signed=True)


def relation(later: Assertion, earlier: Assertion) -> Literal["repeats", "replaces"] | None:
    """Returns whether `later` repeats or replaces `earlier`, or None if both can be true or it is unclear."""
    if later.topic != earlier.topic:
        return None
    if later.about != earlier.about:
        # A correction need not name the thing in full again.
        same_thing = later.about < earlier.about or not earlier.about
        corrects = Trait.CHANGE in later.traits and later.shape == earlier.shape
        return "replaces" if same_thing and corrects and later.value != earlier.value else None
    is_negated = Trait.NEGATED in later.traits
    if is_negated != (Trait.NEGATED in earlier.traits):
        return "replaces" if _contradicts(later, earlier) else None
    same_attribute = later.attribute == earlier.attribute
    if same_attribute and _adds_nothing(later, earlier):
        return "repeats"
    if is_negated or Trait.ADDITION in later.traits:
        return None
    if later.old and later.old <= earlier.value and not later.value <= earlier.value:
        return "replaces"
    return "replaces" if same_attribute and _overwrites(later, earlier) else None


def _adds_nothing(later: Assertion, earlier: Assertion) -> bool:
    """Returns whether `later` gives the same value, or a shorter form of an attribute's single value."""
    if later.exact_tokens != earlier.exact_tokens:
        return False
    if later.value == earlier.value:
        return not (later.old and earlier.old) or later.old == earlier.old
    is_shorter = bool(later.value) and later.value < earlier.value
    return is_shorter and Trait.SINGLE in later.traits and Trait.CHANGE not in later.traits


def _contradicts(later: Assertion, earlier: Assertion) -> bool:
    """Returns whether two assertions, of which exactly one is negated, cannot both be true."""
    is_change = Trait.CHANGE in later.traits
    if later.attribute != earlier.attribute and not (is_change and later.attribute == "does"):
        return False  # one can run every day and dislike it
    if later.value == earlier.value:
        return True
    if Trait.SINGLE in later.traits:  # "I quit my job" names no employer, and ends any employment
        return Trait.NEGATED in later.traits and (later.value <= earlier.value or earlier.value < later.value)
    negated, affirmed = (later, earlier) if Trait.NEGATED in later.traits else (earlier, later)
    return is_change and bool(negated.value) and negated.value < affirmed.value


def _overwrites(later: Assertion, earlier: Assertion) -> bool:
    """Returns whether a new value of an attribute takes the place of the earlier value."""
    is_change = Trait.CHANGE in later.traits
    if later.attribute == "home":
        # A country, a town and a street can all be home at once. Their shapes are "0", "1" and "2".
        return later.shape == earlier.shape or (is_change and later.shape < earlier.shape)
    if _names_and_describes(later, earlier) or _names_and_describes(earlier, later):
        return False
    if Trait.SINGLE in later.traits:
        return is_change or later.exact_tokens != earlier.exact_tokens or not earlier.value < later.value
    return is_change and bool(later.shape) and later.shape == earlier.shape


def _names_and_describes(naming: Assertion, other: Assertion) -> bool:
    """Returns whether one value is a name and the other is a state, as "Ruth" and "off on Monday" are."""
    is_count = bool(other.value) and all(word.isdecimal() for word in other.value)
    return naming.shape == "name" and (other.shape in ("time", "day") or is_count)
