import random
from dataclasses import replace
from secrets import token_hex

import pytest
from hypothesis import given, settings

from support.sequences import sequences
from treemem import Unauthorized
from treemem_core.projections.rebuild import rebuild
from treemem_core.projections.repair import rebuild_space
from treemem_core.search.cache import IndexCache
from treemem_core.store.search import version
from treemem_core.store.tables import space_id
from treemem_events.codec import encode
from treemem_schemas.api.search import Recall
from treemem_schemas.events import Skipped
from treemem_services.recall.service import RecallService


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

        finder = RecallService(deployment.runtime)
        fresh = finder.recall(
            finder.begin("default", Recall(space="alice", query=query)), {"alice": seen(deployment)}
        )
        followed = memory.recall(query, touch=False)
        assert [(hit.id, pytest.approx(hit.score, abs=1e-4)) for hit in fresh.items] == [
            (hit.id, hit.score) for hit in followed
        ]


def test_an_index_that_follows_any_events_gives_the_hits_of_a_fresh_one(deployment):
    runtime, following, compared = deployment.runtime, RecallService(deployment.runtime), []

    def hits(service, space, query):
        call = service.begin("default", Recall(space=space, query=query, limit=50))
        found = service.recall(call, {space: seen(deployment, space)}).items
        return {hit.id: hit.model_dump(exclude={"score", "why"}) for hit in found}

    @settings(max_examples=10)
    @given(sequences())
    def check(sequence):
        run = token_hex(4)
        for event in (event for event in sequence if not isinstance(event.data, Skipped)):
            space = f"{run}-{event.space}"
            runtime.writer.append([encode(replace(event, space=space), runtime.settings.limits)])
            deployment.fold()
            texts = {(node.content or {}).get("text", "") for node in deployment.tree(space).nodes.values()}
            followed = hits(following, space, query := " ".join(sorted(texts)))
            assert followed == hits(RecallService(runtime), space, query)
            compared.extend(followed)

    check()
    assert len(compared) > 50


def test_many_repeats_do_not_crowd_out_the_other_hits(deployment):
    memory = deployment.memory()
    with memory.batch():
        for number in range(300):
            memory.remember("oak" if number % 60 else f"an oak among other trees, number {number}")
    deployment.fold()

    assert sorted(hit.repeats for hit in memory.recall("oak")) == [0] * 5 + [294]


@pytest.mark.parametrize("mend", [rebuild, lambda runtime: rebuild_space(runtime, "default", "alice")])
def test_the_index_follows_a_rebuild_that_changes_the_past(deployment, mend):
    memory = deployment.memory()
    memory.remember("oak")
    deployment.fold()
    deployment.sql("DELETE FROM nodes WHERE layer = 'memory'")
    assert memory.recall("oak") == []

    mend(deployment.runtime)
    deployment.fold()

    assert len(memory.recall("oak")) == 1


def test_the_index_cache_lets_go_of_the_space_that_was_searched_longest_ago(deployment):
    cache = IndexCache(max_bytes=5000)

    def searched(name):
        with cache.use(deployment.runtime.database, "default", name, with_past=False) as space:
            return space

    held = {name: searched(name) for name in "abac"}

    assert [searched(name) is held[name] for name in "cab"] == [True, True, False]


def test_the_index_cache_drops_a_space_that_is_not_searched(deployment):
    now, held = 0, {}
    cache = IndexCache(max_bytes=10**6, clock=lambda: now)
    for name in "ab":
        with cache.use(deployment.runtime.database, "default", name, with_past=False) as held[name]:
            pass
        now += 1801

    cache.drop_idle()

    for name in "ab":
        with cache.use(deployment.runtime.database, "default", name, with_past=False) as space:
            assert (space is held[name]) == (name == "b")


def test_a_small_space_beside_a_large_one_gets_its_own_hits(hosted):
    deployment = hosted(64)
    large, small = deployment.memory("large"), deployment.memory("small")
    with large.batch(), small.batch():
        for number in range(1000):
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
def test_recall_straight_after_remember_finds_it_every_time(memory, index_kind):
    for number in range(1000 if index_kind == "in memory" else 100):
        receipt = memory.remember(f"Parcel ZX{number} has left")

        assert memory.recall(f"parcel zx{number}")[0].id == receipt.id


def test_also_needs_the_right_to_read_each_space(deployment):
    memory = deployment.memory(token=deployment.tokens.issue("default", {"alice": ["read"]}))

    for search in (memory.recall, memory.context):
        with pytest.raises(Unauthorized, match="may not read the space 'bob'"):
            search("anything", also=["bob"])
