"""Defines what the graph keeps of one node: the names in it, and what it says about them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import orjson

ALIAS = "also_known_as"
"""The relation of two names for one entity."""
DESCRIPTION = "described_as"
"""The relation of a name and a description that stands for it, as in "Falcon is our payments rewrite"."""


class Reference(NamedTuple):
    """One way of pointing at an entity: a name ("Alex"), a role ("my cousin"), or both."""

    name: str = ""
    role: str = ""
    """The word for the role that the entity has towards `owner`, such as "cousin"."""
    owner: "Reference | None" = None
    is_common: bool = False
    """Whether `name` is a common noun, as in "the audit", which may point at nothing in particular."""

    @property
    def phrase(self) -> str:
        """Returns the owner and the role in words, such as "my cousin", or the name if there is no role."""
        if not self.owner:
            return self.name
        owner = self.owner.name or self.owner.phrase
        if self.role.isascii():
            return f"my {self.role}" if self.owner == USER else f"{owner}'s {self.role}"
        return f"{'我' if self.owner == USER else owner}的{self.role}"

    def with_owners(self) -> Iterator["Reference"]:
        """Yields this reference, its owner, that one's owner, and so on."""
        yield self
        if self.owner:
            yield from self.owner.with_owners()


USER = Reference("user")
"""Whoever says "I" in a space, unless the turn names its speaker."""


class Statement(NamedTuple):
    """Says that a relation of some type holds between two entities, or that it has ended."""

    subject: Reference
    relation: str
    object: Reference
    ends: bool = False
    adds: bool = False
    """Whether it holds beside earlier relations of its type, as in "Ana also works at Acme"."""
    since: datetime | None = None
    """The time that its own words give. Otherwise it holds from its node's `at`."""
    given: tuple[str, str, str] | None = None
    """The subject, the relation and the object as they were given to `relate`."""
    is_reversed: bool = False
    """Whether the subject that was given is this statement's object."""
    is_guess: bool = False
    """Whether its words have another sense too, as "moved to" has, so that other nodes may overrule it."""

    @property
    def is_no_change(self) -> bool:
        """Returns whether it comes from `no_change`."""
        return self.subject == self.object and not self.given


def no_change(subject: Reference, relation: str) -> Statement:
    """Returns the statement that a node leaves a subject's relations of some type as they are.

    It makes no relation. It keeps the earlier ones from ending if its memory wrongly supersedes theirs.
    """
    return Statement(subject, relation, subject)


class NodeGraph(NamedTuple):
    """Holds the statements of one node, and the other names that it mentions."""

    statements: list[Statement]
    mentions: list[Reference]

    def references(self) -> Iterator[Reference]:
        """Yields every reference, owners included, with repeats."""
        for statement in self.statements:
            yield from statement.subject.with_owners()
            yield from statement.object.with_owners()
        yield from self.mentions

    def dumps(self) -> str:
        """Returns it as JSON, with an array for each tuple."""
        return orjson.dumps(self, default=tuple).decode()

    @classmethod
    def loads(cls, text: str) -> "NodeGraph":
        """Reads the JSON that `dumps` gave."""
        statements, mentions = orjson.loads(text)
        return cls(list(map(_load_statement, statements)), list(map(_load_reference, mentions)))


def _load_reference(fields: list[Any]) -> Reference:
    name, role, owner, is_common = fields
    return Reference(name, role, owner and _load_reference(owner), is_common)


def _load_statement(fields: list[Any]) -> Statement:
    subject, relation, other, ends, adds, since, given, *flags = fields
    since, given = since and datetime.fromisoformat(since), given and tuple(given)
    return Statement(
        _load_reference(subject), relation, _load_reference(other), ends, adds, since, given, *flags
    )
