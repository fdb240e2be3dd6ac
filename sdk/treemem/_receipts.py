"""Defines what the writes of `AsyncMemory` return: receipts and claims."""

from datetime import datetime
from typing import Any, Literal

from treemem._outbox import PendingWrite
from treemem._space import Seconds, Space
from treemem_schemas.api import LATEST, ClaimStatus, EventRecord, GetClaim, GetOutcome
from treemem_schemas.errors import InvalidInput, Unavailable, from_code
from treemem_schemas.events import ClaimEnded
from treemem_schemas.fields import ClaimState
from treemem_schemas.position import Position


class AsyncReceipt:
    """The result of a write. It says where the log put the event, and `wait` says whether it was applied.

    Attributes:
        id: The id of the node that the write is about, or the event's own id if it is about no node.
    """

    def __init__(self, space: Space, id: str, write: PendingWrite) -> None:
        self.id = id
        self._space, self._write = space, write

    @property
    def position(self) -> Position:
        """The event's position in the log.

        Raises:
            InvalidInput: The write is still buffered. Ask after its batch has ended, or after `wait`.
            Unavailable: The log never acknowledged the write.
        """
        if self._write.position is not None:
            return self._write.position
        if self._write.outbox.is_batching:
            raise InvalidInput("this write is still in its batch; ask for its position after the batch")
        raise Unavailable("the log never acknowledged this write, which may still have happened")

    @property
    def masked(self) -> list[str]:
        """The kinds of secret that were masked in the write, such as `["cards"]`, or `[]` if none was.

        The kinds have the names that `TREEMEM_MASK` uses. Inside a batch, those that only the API masks are
        missing until the write has been sent.
        """
        return sorted(set(self._write.masked))

    async def wait(self, timeout: Seconds | None = None) -> Literal["applied", "duplicate"]:
        """Waits until the event has been applied to the space's tree, or rejected.

        Args:
            timeout: How long to wait. The default is the client's timeout.

        Returns:
            `"applied"`, or `"duplicate"` if the log had the same write already.

        Raises:
            Conflict, NotFound, InvalidInput: The event was rejected, and the message says why.
            Unavailable: The outcome was not known in time.
        """
        await self._flush()
        record = await self._space.read(
            "outcome", GetOutcome, EventRecord, {"timeout": timeout}, position=self.position
        )
        if record.outcome == "rejected":
            raise from_code(record.error or "", record.reason or "")
        return record.outcome

    async def _flush(self) -> None:
        """Sends the write's batch, if the write is still buffered there."""
        if self._write.position is None and self._write.outbox.is_batching:
            await self._write.outbox.flush()

    def __repr__(self) -> str:
        return f"Receipt(id={self.id!r}, position={self._write.position!r})"


class BaseClaim:
    """The state of a claim when it was last read, which `Claim` and `AsyncClaim` share."""

    won: bool
    """Whether this call won the claim. Cause the effect only if it did."""
    state: ClaimState
    """`held`, `completed`, `failed`, or `in_doubt` if the lease ran out before the claim was ended."""
    owner: str | None
    """The agent that won the claim."""
    result: Any
    """What was passed to `complete`."""
    reason: str | None
    """What was passed to `fail`."""
    effect_key: str
    """An idempotency key for the outside system. It is the same for every claimant, and after a rebuild."""
    task: str
    key: str
    expires_at: datetime
    """When the lease runs out."""
    position: Position
    """The position of the winning claim in the log."""

    def _copy_status(self, source: "ClaimStatus | BaseClaim") -> None:
        for name in ClaimStatus.model_fields:
            setattr(self, name, getattr(source, name))

    def __bool__(self) -> bool:
        """Returns whether the claim is won and has not ended, so that `if memory.claim(...)` is safe."""
        return self.won and self.state not in ("completed", "failed")

    def __repr__(self) -> str:
        return f"Claim(key={self.key!r}, won={self.won}, state={self.state!r}, owner={self.owner!r})"


class AsyncClaim(BaseClaim):
    """The result of `AsyncMemory.claim`. It is true while the claim is won and has not ended."""

    def __init__(self, space: Space, task: str, key: str, attempt: str) -> None:
        self._space = space
        self._ids = {"task": task, "key": key, "attempt": attempt}

    async def refresh(self) -> None:
        """Reads the claim again, to see what its winner has done since. Raises `Unavailable` on a timeout."""
        await self._read_status(LATEST)

    async def complete(self, result: Any = None) -> AsyncReceipt:
        """Records that the effect happened. The winner may do so, or whoever found the claim in doubt.

        Args:
            result: A JSON value that later claimants see, such as an order number.

        Returns:
            The receipt of the write, which has been applied.

        Raises:
            Conflict: This caller may not end the claim, or it has ended in another way.
        """
        return await self._end("completed", result=result)

    async def fail(self, reason: str | None = None) -> AsyncReceipt:
        """Records that the effect did not happen, so that the claim can be won again.

        Args:
            reason: What went wrong.

        Returns:
            The receipt of the write, which has been applied.

        Raises:
            Conflict: This caller may not end the claim, or it has ended in another way.
        """
        return await self._end("failed", reason=reason)

    async def _end(self, state: ClaimState, **content: Any) -> AsyncReceipt:
        # `doubted` names the claim that this caller saw in doubt, so that a later claim is not ended instead.
        doubted = self.position if self.state == "in_doubt" else None
        params = {"state": state, "doubted": doubted, **self._ids, **content}
        receipt = AsyncReceipt(self._space, *await self._space.write(ClaimEnded, params))
        await receipt.wait()
        await self._read_status(receipt.position)
        return receipt

    async def _read_status(self, after: str | None = None) -> None:
        status = await self._space.read("claim_status", GetClaim, ClaimStatus, {"after": after}, **self._ids)
        self._copy_status(status)
