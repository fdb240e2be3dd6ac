"""What writes return."""

from datetime import datetime
from typing import Any, Literal

from treemem._outbox import PendingWrite
from treemem._space import Seconds, Space
from treemem_schemas.api.common import LATEST
from treemem_schemas.api.journal import EventRecord, GetOutcome
from treemem_schemas.api.tasks import ClaimStatus, GetClaim
from treemem_schemas.errors import InvalidInput, Unavailable, from_code
from treemem_schemas.events import ClaimEnded
from treemem_schemas.fields import ClaimState
from treemem_schemas.position import Position


class AsyncReceipt:
    """An event that the log has. `id` is that of the node it is about."""

    def __init__(self, space: Space, id: str, letter: PendingWrite) -> None:
        self.id = id
        self._space, self._letter = space, letter

    @property
    def position(self) -> Position:
        """Where the log put it. Within a batch, known after the batch or after `wait`."""
        if self._letter.position is not None:
            return self._letter.position
        if self._letter.outbox.gathering:
            raise InvalidInput("this write is still in its batch; ask for its position after the batch")
        raise Unavailable("the log never acknowledged this write, which may still have happened")

    async def wait(self, timeout: Seconds | None = None) -> Literal["applied", "duplicate"]:
        """Waits for the fold. If it rejected the event, raises why: `Conflict`, say, or `NotFound`."""
        await self._send()
        asked = {"position": self.position, "timeout": timeout}
        record = await self._space.read("outcome", GetOutcome, EventRecord, asked)
        if record.outcome == "rejected":
            raise from_code(record.error or "", record.reason or "")
        return record.outcome

    async def _send(self) -> None:
        if self._letter.position is None and self._letter.outbox.gathering:
            await self._letter.outbox.flush()

    def __repr__(self) -> str:
        return f"Receipt(id={self.id!r}, position={self._letter.position!r})"


class ClaimFacts:
    """A claim as it was last read. Cause the effect only if `won`."""

    won: bool
    state: ClaimState
    owner: str | None
    result: Any
    reason: str | None
    effect_key: str
    """The same for every claimant and after a rebuild: an idempotency key for the outside system."""
    task: str
    key: str
    expires_at: datetime
    position: Position

    def _take(self, source: "ClaimStatus | ClaimFacts") -> None:
        vars(self).update({name: getattr(source, name) for name in ClaimStatus.model_fields})

    def __bool__(self) -> bool:
        """So that `if memory.claim(...)` does not let a loser through, or a claim that has ended."""
        return self.won and self.state not in ("completed", "failed")

    def __repr__(self) -> str:
        return f"Claim(key={self.key!r}, won={self.won}, state={self.state!r}, owner={self.owner!r})"


class AsyncClaim(ClaimFacts):
    """The answer to `AsyncMemory.claim`."""

    def __init__(self, space: Space, task: str, key: str, attempt: str) -> None:
        self._space = space
        self._named = {"task": task, "key": key, "attempt": attempt}

    async def refresh(self) -> None:
        """Reads the claim again, to see what its winner has done since."""
        await self._read(LATEST)

    async def complete(self, result: Any = None) -> AsyncReceipt:
        """Records that the effect happened. Open to the winner, and to whoever found the claim in doubt."""
        return await self._end("completed", result=result)

    async def fail(self, reason: str | None = None) -> AsyncReceipt:
        """Records that the effect did not happen, so that the claim can be won again."""
        return await self._end("failed", reason=reason)

    async def _end(self, state: str, **content: Any) -> AsyncReceipt:
        doubted = self.position if self.state == "in_doubt" else None
        written = await self._space.write(ClaimEnded, state=state, doubted=doubted, **self._named, **content)
        receipt = AsyncReceipt(self._space, *written)
        await receipt.wait()
        await self._read(receipt.position)
        return receipt

    async def _read(self, after: str | None = None) -> None:
        asked = self._named | {"after": after}
        self._take(await self._space.read("claim_status", GetClaim, ClaimStatus, asked))
