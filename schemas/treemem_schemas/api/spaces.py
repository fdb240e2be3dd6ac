"""Defines the requests and replies about a space as a whole."""

from datetime import datetime
from typing import Literal

from treemem_schemas.api.common import Moment, Read, Result, Wait
from treemem_schemas.fields import Name
from treemem_schemas.position import Position


class Spaces(Wait):
    """Asks for the names of a tenant's spaces."""

    cursor: Name | None = None


class Digest(Read):
    """Asks for the hash of a space's tree, now or `as_of` an earlier moment."""

    as_of: Moment | None = None


class Digested(Result):
    """Holds the hash of a space's tree."""

    digest: str


class Settled(Result):
    """Confirms that a space is folded, extracted from and embedded up to `position`."""

    position: Position | None


class Flag(Result):
    """Describes a sign of poisoning.

    It is a `burst` of writes by the writer `subject`, or a node of low trust that is `dominant` in recall.
    """

    kind: Literal["burst", "dominant"]
    space: str
    subject: str | None
    detail: str
    time: datetime
