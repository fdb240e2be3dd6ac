"""A queue that fills after a quiet time is still searched through its index."""

from uuid import UUID

import pytest

from treemem_core.store import projections, vectors

SPACE = UUID(int=1)
BURST = [(UUID(int=2 + number % 1000), str(number)) for number in range(20_000)]
ROWS_SCANNED = "SELECT sum(seq_tup_read) FROM pg_stat_xact_user_tables WHERE relname LIKE '%queue'"


def finish_a_batch(connection):
    revisions = projections.revisions(connection, "search", [SPACE])
    batch = [projections.QueueEntry(-serial, SPACE, "node", "1", 0) for serial in range(1, 4)]
    assert projections.advance(connection, "search", batch, revisions)


SEARCHES = {
    "names": projections.names_with_work,
    "spaces": lambda connection: projections.spaces_with_work(connection, "search", False, SPACE, 32),
    # Postgres keeps this plan only when it is asked about many spaces.
    "entries": lambda connection: projections.entries(connection, "search", False, [SPACE] * 32, 30),
    "oldest": lambda connection: projections.oldest_entry(connection, "search", SPACE, "1"),
    "finish": finish_a_batch,
    "embed": lambda connection: vectors.take_jobs(connection, "model", 30),
}


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_a_burst_after_a_quiet_time_is_not_scanned_for_each_batch(deployment, search):
    with deployment.runtime.database.write() as connection:
        connection.execute("ANALYZE projection_queue, embed_queue")
        for _ in range(15):  # enough for psycopg to prepare a statement, and for Postgres to keep its plan
            search(connection)
        for _ in range(20):
            projections.enqueue(
                connection, {space: [id] for space, id in BURST}, {space: "1" for space, _ in BURST}
            )
        vectors.enqueue(connection, BURST)
        (before,) = connection.execute(ROWS_SCANNED).fetchone()

        search(connection)

        assert connection.execute(ROWS_SCANNED).fetchone() == (before,)
