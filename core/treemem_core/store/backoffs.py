"""Stores what pauses extraction and embedding: back-offs after failures, and daily budgets of LLM tokens.

Neither is in the log. The table of back-offs is named `extract_holds`.
"""

from dataclasses import dataclass

from treemem_core.store.database import Connection, Database, scalar
from treemem_core.store.queries import query

MAX_BACKOFF_SECONDS = 30.0
EMBED = "embed"
"""The job of embedding's back-off, which covers everyone. The other jobs are extraction's."""


@dataclass(frozen=True)
class Backoff:
    """A pause of one job. With an empty `space` it covers a tenant, and with an empty `tenant` everyone."""

    job: str
    tenant: str
    space: str
    failures: int
    cause: str

    def __str__(self) -> str:
        if self.job == EMBED:
            return f"embedding is held back: {self.cause}"
        space = f" the space {self.space!r} of" if self.space else ""
        where = f" in{space} the tenant {self.tenant!r}" if self.tenant else ""
        return f"extraction of {self.job} is held back{where}: {self.cause}"


def start(
    connection: Connection, job: str, tenant: str, space: str, cause: str, min_seconds: float = 0
) -> None:
    """Pauses a job for a second at first and twice as long each time, but for at least `min_seconds`."""
    _pause(connection, job, tenant, space, cause, max(1.0, min_seconds))


def _pause(connection: Connection, job: str, tenant: str, space: str, cause: str, min_seconds: float) -> None:
    params = {"job": job, "tenant": tenant, "space": space, "cause": cause}
    bounds = {"min_seconds": float(min_seconds), "max_seconds": MAX_BACKOFF_SECONDS}
    connection.execute(query("start_backoff"), params | bounds)


def end(connection: Connection, job: str, tenant: str, space: str, wider: bool) -> None:
    """Ends a space's back-off. With `wider`, it also ends those of its tenant and of everyone."""
    connection.execute(query("end_backoff"), {"job": job, "tenant": tenant, "space": space, "wider": wider})


def start_embedding(connection: Connection, cause: str, min_seconds: float) -> None:
    """Pauses embedding as `start` does. The first retry waits only for the dispatcher's next round."""
    _pause(connection, EMBED, "", "", cause, min_seconds)


def end_embedding(connection: Connection) -> None:
    """Ends embedding's back-off, if it has one."""
    end(connection, EMBED, "", "", wider=True)


def is_embedding_paused(connection: Connection) -> bool:
    """Returns whether embedding has a back-off whose time has not passed."""
    return bool(scalar(connection, "is_paused", job=EMBED))


def of_space(connection: Connection, tenant: str, space: str) -> list[Backoff]:
    """Returns the back-offs that cover a space, including those whose time has passed."""
    rows = connection.execute(query("backoffs_of_space"), {"tenant": tenant, "space": space})
    return [Backoff(*row) for row in rows]


def in_force(connection: Connection) -> list[Backoff]:
    """Returns the back-offs behind which work is waiting."""
    return [Backoff(*row) for row in connection.execute(query("backoffs_in_force"))]


def spent_today(connection: Connection, tenant: str) -> int:
    """Returns how many LLM tokens a tenant has used since midnight UTC."""
    return int(scalar(connection, "tokens_spent", tenant=tenant) or 0)


def spend(connection: Connection, tenant: str, tokens: int) -> None:
    """Adds to a tenant's LLM tokens for today."""
    connection.execute(query("spend_tokens"), {"tenant": tenant, "tokens": tokens})


def copy_spending(connection: Connection, old: Database) -> None:
    """Copies another schema's token counts, so that a rebuild does not reset the day's budgets."""
    if scalar(connection, "has_table", table=f"{old.quoted}.llm_spending"):
        connection.execute(query("copy_spending", other=old.quoted), prepare=False)
