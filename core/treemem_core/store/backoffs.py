"""What holds extraction back: a back-off after a failure, and each tenant's budget of tokens."""

from dataclasses import dataclass

from treemem_core.store.database import Connection, Database, scalar
from treemem_core.store.queries import query

LONGEST_BACK_OFF_SECONDS = 30.0


@dataclass(frozen=True)
class Hold:
    """With no `space` it covers a tenant, and with no `tenant` everyone."""

    job: str
    tenant: str
    space: str
    failures: int
    cause: str

    def __str__(self) -> str:
        space = f" the space {self.space!r} of" if self.space else ""
        where = f" in{space} the tenant {self.tenant!r}" if self.tenant else ""
        return f"extraction of {self.job} is held back{where}: {self.cause}"


def hold(connection: Connection, job: str, tenant: str, space: str, cause: str, least: float = 0) -> None:
    """For a second at first and twice as long each time, or for `least` seconds if that is longer."""
    given = {"job": job, "tenant": tenant, "space": space, "cause": cause}
    connection.execute(
        query("hold_extraction"), given | {"least": float(least), "most": LONGEST_BACK_OFF_SECONDS}
    )


def release(connection: Connection, job: str, tenant: str, space: str, wider: bool) -> None:
    """Ends a space's hold, and with `wider` those of its tenant and of everyone."""
    connection.execute(
        query("release_extraction"), {"job": job, "tenant": tenant, "space": space, "wider": wider}
    )


def of_space(connection: Connection, tenant: str, space: str) -> list[Hold]:
    return [
        Hold(*row) for row in connection.execute(query("holds_of_space"), {"tenant": tenant, "space": space})
    ]


def in_force(connection: Connection) -> list[Hold]:
    """Those behind which work is waiting."""
    return [Hold(*row) for row in connection.execute(query("holds_in_force"))]


def spent_today(connection: Connection, tenant: str) -> int:
    return int(scalar(connection, "tokens_spent", tenant=tenant) or 0)


def spend(connection: Connection, tenant: str, tokens: int) -> None:
    connection.execute(query("spend_tokens"), {"tenant": tenant, "tokens": tokens})


def copy_spending(connection: Connection, old: Database) -> None:
    if scalar(connection, "has_table", table=f"{old.quoted}.llm_spending"):
        connection.execute(query("copy_spending", other=old.quoted), prepare=False)
