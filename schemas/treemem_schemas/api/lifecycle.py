"""Defines the requests and replies about a space's policy, and about purged or erased nodes."""

from datetime import datetime
from typing import Any

from pydantic import Field

from treemem_schemas.api.common import Read, Result
from treemem_schemas.api.nodes import Node
from treemem_schemas.fields import Metadata
from treemem_schemas.policy import Policy, Preset
from treemem_schemas.position import Position


class SetPolicy(Read):
    """Changes the policy of a space, or of a whole tenant, to a preset or setting by setting."""

    preset: Preset | None = None
    settings: Metadata = Field(default_factory=dict, description="Null takes a setting back.")
    tenant_wide: bool = False
    dry_run: bool = False


class Doomed(Result):
    """Names a node that upkeep would archive.

    `reason` is `expired`, `light`, `bulky`, `over_capacity` or `compacted`.
    """

    node: Node
    reason: str


class PolicyChange(Result):
    """Holds the policy after a change. A dry run also lists what that policy would archive."""

    policy: Policy
    would_archive: list[Doomed]


class Purged(Result):
    """Holds the arguments of the `refill` that gives a purged node its content back, if it needs one.

    `category` is one more argument. It stands apart because a 0.1.0 client refuses it among the others.
    """

    refill: dict[str, Any] | None
    category: str | None = None


class Erasure(Result):
    """Describes the erasure of the node `id`, or of the whole space.

    It is `done` once the copies in the log are gone too.
    """

    id: str | None
    position: Position
    time: datetime
    done: bool
