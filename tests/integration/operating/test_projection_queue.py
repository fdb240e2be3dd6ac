"""The queue of the projections, whose rows each list several nodes, and the order in which it is served."""

from support.deployment import scrape
from treemem_core.projections import runner
from treemem_core.projections.rebuild import migrate
from treemem_workers.jobs import project

QUEUED = "SELECT cardinality(ids) FROM projection_queue WHERE projection = 'search' ORDER BY serial"


def write_and_fold(deployment, count):
    memory = deployment.memory()
    with memory.batch():
        for number in range(count):
            memory.remember(f"note{number}")
    deployment.fold(projections=False)
    return memory


def test_a_batch_that_ends_within_a_row_leaves_the_rest_of_it_queued(deployment, monkeypatch):
    monkeypatch.setattr(runner, "FIRST_BATCH_NODES", 60)
    memory = write_and_fold(deployment, 120)
    assert deployment.sql(QUEUED) == [(50,), (50,), (20,)]

    deployment.runtime.runners["search"].catch_up(seconds=0)

    assert scrape(deployment.url)["treemem_queue_backlog{search}"] == 60
    assert deployment.sql("SELECT count(*) FROM search_documents") == [(60,)]

    deployment.runtime.runners["search"].catch_up()

    assert deployment.sql(QUEUED) == []
    assert deployment.sql("SELECT count(*) FROM search_documents") == [(120,)]
    assert memory.recall("note59")[0].text == "note59"


def test_the_entries_of_a_database_with_one_row_for_each_node_are_served_after_its_migration(deployment):
    memory = write_and_fold(deployment, 3)
    deployment.sql(
        """WITH grouped AS (DELETE FROM projection_queue RETURNING *)
        INSERT INTO projection_queue (projection, space_id, ids, position)
        SELECT projection, space_id, ARRAY[unnest(ids)], position FROM grouped"""
    )
    deployment.sql('ALTER TABLE projection_queue ALTER ids TYPE text COLLATE "C" USING ids[1]')
    deployment.sql("ALTER TABLE projection_queue RENAME ids TO id")
    deployment.sql("DELETE FROM migrations WHERE version >= 13")

    assert migrate(deployment.runtime) == [13, 14]

    assert deployment.sql(QUEUED) == [(1,)] * 3
    deployment.fold()
    assert [memory.recall(f"note{number}")[0].text for number in range(3)] == ["note0", "note1", "note2"]


def test_the_graph_goes_on_by_itself_only_while_search_keeps_up(deployment, monkeypatch):
    enqueued = []
    monkeypatch.setattr(deployment.runtime.job_queue, "enqueue", enqueued.append)
    monkeypatch.setattr(project, "SHORT_SLICE_SECONDS", 0)
    monkeypatch.setattr(project, "BATCH_NODES", 5)
    monkeypatch.setattr(runner, "FIRST_BATCH_NODES", 1)
    write_and_fold(deployment, 6)

    project.project(deployment.runtime, "graph")

    assert (scrape(deployment.url)["treemem_queue_backlog{graph}"], enqueued) == (5, [])

    deployment.runtime.runners["search"].catch_up(seconds=0)
    project.project(deployment.runtime, "graph")

    assert enqueued == ["graph"]
