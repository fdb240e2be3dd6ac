"""The queue of the ocr job, which needs no extra."""

from support.images import hash_of, png, show
from treemem_core.store import ocr_queue
from treemem_workers.jobs.ocr import read_next_turn


def test_hidden_turns_go_first_and_then_spaces_take_turns(deployment, memory):
    busy = [show(memory, png()) for _ in range(3)]
    deployment.fold()
    other = show(deployment.memory("bob"), png())
    memory.forget(busy[2].id)
    memory.observe("It has no image")
    deployment.fold()

    with deployment.runtime.database.write() as connection:
        taken = [entry.id for entry in iter(lambda: ocr_queue.take(connection, 60), None)]

    assert (taken[0], len(taken)) == (busy[2].id, 5)
    assert taken.index(other.id) < 4


def test_without_the_extra_the_queue_empties_and_nothing_is_written(deployment, memory, monkeypatch):
    monkeypatch.setattr("treemem_core.models.ocr.is_installed", lambda: False)
    show(memory, png())
    deployment.fold()

    assert [read_next_turn(deployment.runtime) for _ in range(2)] == [True, False]
    deployment.fold()
    assert (deployment.sql("SELECT FROM ocr_queue"), len(memory.events())) == ([], 1)
    assert memory.attachment(hash_of(png())) == png()
