"""Memory for AI agents that can always be rebuilt."""

from treemem._asynchronous import AsyncMemory
from treemem._blocking import Claim, Memory, Receipt
from treemem._receipts import AsyncClaim, AsyncReceipt
from treemem_events.settings import KafkaSettings
from treemem_schemas.api.results import (
    ClaimStatus,
    Context,
    Erasure,
    EventRecord,
    Flag,
    Hit,
    Node,
    Recovery,
    Reversal,
    Snapshot,
    Task,
)
from treemem_schemas.api.transfer import ImportReport
from treemem_schemas.errors import (
    Conflict,
    Halted,
    InvalidInput,
    NotFound,
    TreememError,
    Unauthorized,
    Unavailable,
)
from treemem_schemas.policy import Policy, PolicyChange
from treemem_schemas.position import Position

__all__ = [
    "AsyncClaim",
    "AsyncMemory",
    "AsyncReceipt",
    "Claim",
    "ClaimStatus",
    "Conflict",
    "Context",
    "Erasure",
    "EventRecord",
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
    "Reversal",
    "Snapshot",
    "Task",
    "TreememError",
    "Unauthorized",
    "Unavailable",
]
