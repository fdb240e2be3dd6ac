"""A space that is too large to replay or plan in memory is exported, erased and tended as a small one is."""

import io
import json

import pytest

from support.traces import problems, traces
from treemem import Conflict


@pytest.fixture
def shrink_memory(monkeypatch):
    def shrink():
        for name, value in (
            ("treemem_core.projections.spilling.IN_MEMORY_ITEMS", 5),
            ("treemem_core.projections.spilling.PAGE_ITEMS", 4),
            ("treemem_core.projections.large_folds._RUN_ENTRIES", 3),
            ("treemem_core.store.upkeep.PAGE_NODES", 7),
            ("treemem_core.tree.upkeep_plan.MAX_PLANNED_NODES", 10),
            ("treemem_workers.jobs.segments.SEGMENT_BYTES", 1),
            ("treemem_workers.jobs.segments.SMALL_SEGMENT_BYTES", 1),
        ):
            monkeypatch.setattr(name, value)

    return shrink


def fill(deployment, memory):
    """Returns a turn that a fact has been extracted from, and that many later events follow."""
    secret = memory.observe("I live in Zanzibar", "chat")
    for number in range(3):
        with memory.batch():
            for each in range(12):
                memory.remember(f"plain note {number} {each}", key=f"slot {each}" if each % 2 else None)
            memory.remember(f"cites the turn {number}", sources=[secret.id], idempotency_key=f"once {number}")
        deployment.upkeep()
    return secret


def exported_events(memory):
    file = io.BytesIO()
    memory.export(file, "history")
    return file.getvalue().splitlines()[1:]


def test_the_history_is_the_same_and_lacks_what_was_erased(deployment, shrink_memory):
    memory = deployment.memory()
    memory.erase(fill(deployment, memory).id)
    in_memory = exported_events(memory)
    shrink_memory()

    spilled = exported_events(memory)

    assert spilled[:-1] == in_memory and len(in_memory) > 40
    assert b"Zanzibar" not in b"".join(spilled) and b"plain note 0 0" in b"".join(spilled)


def test_an_erasure_reaches_every_segment(deployment, shrink_memory):
    shrink_memory()
    memory = deployment.memory()

    memory.erase(fill(deployment, memory).id)
    deployment.upkeep()

    assert traces(deployment, "zanzibar") == set() and "archive" in traces(deployment, "plain note 0 0")
    assert problems(deployment) == []


def test_erasing_all_leaves_nothing_and_rejects_a_late_retry(deployment, shrink_memory):
    shrink_memory()
    memory = deployment.memory()
    fill(deployment, memory)

    memory.erase_all()
    late = memory.remember("plain note again", idempotency_key="once 0")
    memory.remember("a new start")
    deployment.upkeep()

    with pytest.raises(Conflict):
        late.wait()
    assert traces(deployment, "plain note") == set() and problems(deployment) == []
    assert [node.text for node in memory.nodes()] == ["a new start"]


def test_upkeep_makes_several_plans_to_get_within_capacity(deployment, shrink_memory):
    shrink_memory()
    memory = deployment.memory()
    with memory.batch():
        for number in range(30):
            memory.remember(f"parcel ZX{number}", importance=number / 100)
    memory.set_policy(capacity=5, consolidate=False)

    assert deployment.upkeep()["archived"] == 25
    assert sorted(node.text for node in memory.nodes()) == [f"parcel ZX{n}" for n in range(25, 30)]


def test_a_position_in_an_exported_event_refers_to_the_same_event_when_the_list_is_in_a_file(
    deployment, shrink_memory
):
    memory = deployment.memory()
    with memory.batch():
        notes = [memory.remember(f"note {number}", task="t") for number in range(11)]
    deployment.fold()
    for number, note in enumerate(notes):
        memory.fork("t", f"copy {number}", at=note.position)
        deployment.fold()
    shrink_memory()

    lines = [json.loads(line) for line in exported_events(memory)]

    referred = {position: id for line in lines for position, id in line.get("refers", {}).items()}
    assert referred == {line["position"]: line["event"]["id"] for line in lines[:11]}
