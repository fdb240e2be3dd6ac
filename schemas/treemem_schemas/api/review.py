"""Defines the request and the reply that list what upkeep's review has found."""

from datetime import datetime

from pydantic import Field

from treemem_schemas.api.common import Read, Result
from treemem_schemas.api.nodes import Node


class Findings(Read):
    """Asks for a space's open findings."""

    limit: int = Field(default=100, ge=1, le=1000)


class Finding(Result):
    """Describes something that upkeep's review found at `time`, and that needs a person's decision.

    For the `kind` "suspect", `nodes` holds one text from a tool or the web that reads like an order, and is
    now quarantined. For "contradiction", it holds two active memories, the one that was said first in front.
    A later release may add kinds.
    """

    kind: str
    nodes: list[Node]
    time: datetime
