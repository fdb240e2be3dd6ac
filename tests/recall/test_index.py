import random

import pytest

from treemem import Unauthorized
from treemem_core.projection.rebuild import rebuild, rebuild_space
from treemem_core.search.hot import HotTier
from treemem_core.store.search import version
from treemem_core.store.tables import space_id
from treemem_schemas.reads import Recall
from treemem_services.recall.finder import Finder


@pytest.fixture
def hosted(deploy, endpoint):
    return lambda size, **more: deploy(embedder=f"openai:bag-{size}", embedder_url=endpoint.url, **more)


def seen(deployment, space="alice"):
    with deployment.runtime.database.read() as connection:
        return version(connection, space_id("default", space))


def test_an_index_that_follows_any_edits_ranks_as_a_fresh_one_does(hosted):
    deployment, chance = hosted(64), random.Random(7)
    memory, words = deployment.memory(), ["oak", "elm", "fir?", "yew", "ash.", "Ana", "yesterday", "茶"]
    nodes = [memory.remember("oak").id]

    for _ in range(15):
        with memory.batch():
            for _ in range(8):
                text = " ".join(chance.choices(words, k=chance.choice([2, 5, 400])))
                turn = {"session": chance.choice("ab"), "speaker": chance.choice(["Ana", "Ben"])}
                edit = chance.choice([memory.forget, memory.restore, lambda id, t=text: memory.update(id, t)])
                edit(chance.choice(nodes))
                nodes.append(
                    (memory.observe(text, **turn) if chance.random() < 0.7 else memory.remember(text)).id
                )
        deployment.settle()
        query = " ".join(chance.sample(words, 2))

        finder = Finder(deployment.runtime)
        fresh = finder.recall(
            finder.begin("default", Recall(space="alice", query=query)), {"alice": seen(deployment)}
        )
        followed = memory.recall(query, touch=False)
        assert [(hit.id, pytest.approx(hit.score, abs=1e-4)) for hit in fresh.items] == [
            (hit.id, hit.score) for hit in followed
        ]


@pytest.mark.parametrize("mend", [rebuild, lambda runtime: rebuild_space(runtime, "default", "alice")])
def test_the_index_follows_a_rebuild_that_changes_the_past(deployment, mend):
    memory = deployment.memory()
    memory.remember("oak")
    deployment.fold()
    deployment.sql("DELETE FROM nodes WHERE layer = 'memory'")
    assert memory.recall("oak") == []

    mend(deployment.runtime)

    assert len(memory.recall("oak")) == 1


def test_a_space_too_large_to_hold_is_scanned_by_pgvector_with_the_same_result(hosted):
    scores = []
    for deployment in (hosted(2000), hosted(2000, index_megabytes=1)):
        memory = deployment.memory()
        with memory.batch():
            for number in range(100):
                memory.remember(f"cat {number} " + "and more " * (number % 7))
        deployment.settle()
        scores.append([hit.why["meaning"] for hit in memory.recall("feline", limit=100)])

    assert len(scores[0]) > 10
    assert sorted(scores[0]) == pytest.approx(sorted(scores[1]), abs=1e-3)


def test_the_hot_tier_lets_go_of_the_space_that_was_searched_longest_ago(deployment):
    tier = HotTier(deployment.runtime.database, room=5000)

    def searched(name):
        with tier.space("default", name, dated=False) as space:
            return space

    held = {name: searched(name) for name in "abac"}

    assert [searched(name) is held[name] for name in "cab"] == [True, True, False]


def test_a_small_space_beside_a_large_one_gets_its_own_hits(hosted):
    deployment = hosted(64)
    large, small = deployment.memory("large"), deployment.memory("small")
    with large.batch(), small.batch():
        for number in range(5000):
            large.remember(f"cat {number % 500}")
        for number in range(20):
            small.remember(f"neighbour {number} has a kitten")
    deployment.settle()

    assert [hit.space for hit in small.recall("feline")] == ["small"] * 10


@pytest.mark.extras
def test_one_tagged_note_among_fifty_thousand_is_found(deployment):
    memory = deployment.memory()
    with memory.batch():
        rare = memory.remember("a far cry from the others", tags=["rare"])
        for number in range(50_000):
            memory.remember(f"note {number}", tags=["common"])
    deployment.fold()

    assert [hit.id for hit in memory.recall("note", tags=["rare"])] == [rare.id]


@pytest.mark.extras
def test_recall_straight_after_remember_finds_it_a_thousand_times(memory):
    for number in range(1000):
        receipt = memory.remember(f"Parcel ZX{number} has left")

        assert memory.recall(f"parcel zx{number}")[0].id == receipt.id


def test_also_needs_the_right_to_read_each_space(deployment):
    memory = deployment.memory(token=deployment.tokens.issue("default", {"alice": ["read"]}))

    for search in (memory.recall, memory.context):
        with pytest.raises(Unauthorized, match="may not read the space 'bob'"):
            search("anything", also=["bob"])
