"""What is replayed through temporary files gives what it gives in memory."""

import random
from datetime import timedelta

import pytest

from support.story import Story
from treemem_core.projections import spilling
from treemem_core.projections.spilling import SpillingDict, SpillingList
from treemem_core.tree import upkeep_plan
from treemem_core.tree.upkeep_plan import plan_upkeep
from treemem_schemas.policy import Policy


@pytest.fixture(autouse=True)
def tiny_memory(monkeypatch):
    monkeypatch.setattr(spilling, "IN_MEMORY_ITEMS", 7)
    monkeypatch.setattr(spilling, "PAGE_ITEMS", 3)


@pytest.mark.parametrize("length", [0, 1, 7, 8, 9, 10, 25])
def test_a_spilling_list_reads_as_a_list_does(length):
    plain = list(range(length))

    for start in range(length + 2):
        rest = SpillingList(plain)[start:]
        assert (len(rest), list(rest)) == (len(plain[start:]), plain[start:])
        assert [rest[n] for n in range(-len(rest), len(rest))] == 2 * plain[start:]
        with pytest.raises(IndexError):
            rest[len(rest)]


def test_a_spilling_dict_reads_as_a_dict_does():
    chance, plain, spilled = random.Random(1), {}, SpillingDict()

    for number in range(300):
        key = str(chance.randrange(40))
        assert (spilled.get(key), key in spilled) == (plain.get(key), key in plain)
        plain[key] = spilled[key] = [number]
        spilled.spill()

    assert dict(spilled) == plain and len(spilled._latest) <= 7


def test_plans_that_are_cut_short_archive_the_lightest_first(monkeypatch):
    story = Story()
    by_weight = [
        story.remember(f"note {n}", importance=n / 100) for n in random.Random(1).sample(range(30), 30)
    ]
    by_weight.sort(key=lambda id: story.tree.nodes[id].importance)
    monkeypatch.setattr(upkeep_plan, "MAX_PLANNED_NODES", 8)

    for capacity, count, is_cut_short in ((10, 8, True), (22, 8, False), (25, 5, False)):
        plan = plan_upkeep(story.tree, {}, Policy(capacity=capacity), story.now + timedelta(hours=1), "")
        assert (list(plan.archive), plan.is_cut_short) == (by_weight[:count], is_cut_short)
