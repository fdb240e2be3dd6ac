"""Defines the request that compares a conversation's whole history with what its session holds."""

from typing import Annotated

from pydantic import Field

from treemem_schemas.api.common import Read, Result
from treemem_schemas.fields import Many, Model, Name, Role


class HistoryTurn(Model):
    """Stands for one turn of a history, without its text. The fingerprint is a hash of the masked turn."""

    role: Role
    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{24}$")]


class FindMissingTurns(Read):
    """Asks which turns of a history a session lacks. Without a session, the task's turns are compared."""

    session: Name | None = None
    task: Name | None = None
    turns: Many[HistoryTurn]


class MissingTurn(Result):
    """Names a turn that the session lacks by its index in the history, and gives the id for its event."""

    index: int
    event_id: str
