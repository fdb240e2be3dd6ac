"""Memory for AI agents that can always be rebuilt.

Start with `Memory`, or with `AsyncMemory` under asyncio. The other names are their results and errors.
"""

from treemem._asynchronous import AsyncMemory
from treemem._blocking import Claim, Memory, Receipt
from treemem._receipts import AsyncClaim, AsyncReceipt
from treemem._watch import AsyncWatch, Watch
from treemem_events.settings import KafkaSettings
from treemem_schemas.api.graph import Entity, Relation
from treemem_schemas.api.journal import EventRecord
from treemem_schemas.api.lifecycle import Erasure, PolicyChange
from treemem_schemas.api.nodes import Node
from treemem_schemas.api.plans import Step
from treemem_schemas.api.review import Finding
from treemem_schemas.api.search import Answer, Context, Hit
from treemem_schemas.api.spaces import Flag
from treemem_schemas.api.tasks import ClaimStatus, Recovery, Snapshot, Task, TracedNode
from treemem_schemas.api.transfer import ImportReport
from treemem_schemas.api.undo import Reversal
from treemem_schemas.api.watch import Change
from treemem_schemas.errors import (
    Conflict,
    Halted,
    InvalidInput,
    NotFound,
    TreememError,
    Unauthorized,
    Unavailable,
)
from treemem_schemas.policy import Policy
from treemem_schemas.position import Position

__all__ = [
    "Answer",
    "AsyncClaim",
    "AsyncMemory",
    "AsyncReceipt",
    "AsyncWatch",
    "Change",
    "Claim",
    "ClaimStatus",
    "Conflict",
    "Context",
    "Entity",
    "Erasure",
    "EventRecord",
    "Finding",
    "Flag",
    "Halted",
    "Hit",
    "ImportReport",
    "InvalidInput",
    "KafkaSettings",
    "Memory",
    "Node",
    "NotFound",
    "Policy",
    "PolicyChange",
    "Position",
    "Receipt",
    "Recovery",
    "Relation",
    "Reversal",
    "Snapshot",
    "Step",
    "Task",
    "TracedNode",
    "TreememError",
    "Unauthorized",
    "Unavailable",
    "Watch",
]
