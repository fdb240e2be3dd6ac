"""Declares the events about a task: its stages, its snapshots, its end, and its claims on outside effects."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from treemem_schemas import ids
from treemem_schemas.data import Data, Timed
from treemem_schemas.fields import Json, Model, Name, Seconds, Text
from treemem_schemas.position import Position
from treemem_schemas.registry import event_type

LEASE_SECONDS = 300.0


class AboutTask(Data):
    """The base of events about one task."""

    task: Name

    def subject(self, event_id: str) -> str:
        return ids.branch_id(ids.task_path(self.task))

    def needed_ids(self) -> Iterable[str]:
        return ids.branch_ids(ids.task_path(self.task))


@event_type("treemem.staged.v1", scope="append", route="stage")
class Staged(AboutTask):
    """Moves a task to a stage, opening the task if need be."""

    name: Name

    def subject(self, event_id: str) -> str:
        return ids.branch_id(ids.task_path(self.task, self.name))


@event_type("treemem.snapshotted.v1", scope="append", route="snapshot")
class Snapshotted(AboutTask):
    """Marks this position as a snapshot of a task."""

    name: Name | None = None


@event_type("treemem.finished.v1", scope="append", route="finish")
class Finished(AboutTask):
    """Closes a task. A worker then reflects on it, and stores what was learned as experience."""

    success: bool = True


class AboutClaim(AboutTask, Timed):
    """The base of events about one claim, which a task and a key name together."""

    key: Name
    attempt: Name = Field(description="A random id by which the claimant knows its own claim.")

    def subject(self, event_id: str) -> str:
        return ids.claim_id(self.task, self.key)

    def needed_claim_ids(self) -> Iterable[str]:
        return [ids.claim_id(self.task, self.key)]


@event_type("treemem.claimed.v1", scope="append", route="claim")
class Claimed(AboutClaim):
    """Asks for the right to cause an outside effect. The first claim in the log wins."""

    lease: Seconds = LEASE_SECONDS


class ClaimContent(Model):
    """Holds the `result` of an effect that completed, or the `reason` that it failed."""

    result: Json = None
    reason: Text | None = None


@event_type("treemem.claim_ended.v1", scope="append", route="end_claim")
class ClaimEnded(AboutClaim):
    """Says how a claimed effect ended. Only a claim that failed can be won again."""

    state: Literal["completed", "failed"]
    doubted: Position | None = Field(
        default=None, description="The claim's position. It lets anyone end a claim that is in doubt."
    )
    content: ClaimContent | None
