"""A large space is packed into blocks, and a search of those finds what a search of everything does."""

import random
import threading

import pytest

from support.manual import blocks
from support.waiting import until
from treemem_core.projections.rebuild import rebuild
from treemem_core.projections.repair import rebuild_space
from treemem_core.search import cache, loading
from treemem_core.search.blocks import Block, key_hash
from treemem_core.search.cached_index import CachedIndex
from treemem_core.search.memory_index import MemoryIndex
from treemem_core.search.packed_index import PackedIndex
from treemem_core.store import search_blocks
from treemem_core.store.search import version
from treemem_core.store.tables import space_id
from treemem_schemas.api.search import Recall
from treemem_services.recall import space_search
from treemem_services.recall.service import RecallService
from treemem_workers import dispatcher
from treemem_workers.jobs import pack as pack_job

WORDS = [
    f"{start}{end}" for start in ("ba", "de", "ki", "lo", "mu", "ny", "pa", "ro") for end in "bdgkmnprtz"
]
TURNS = 1200


@pytest.fixture
def deployment(deploy, endpoint, monkeypatch):
    """Has small blocks, and searches an excerpt of about a third of the space."""
    for module in (pack_job, loading):
        monkeypatch.setattr(module, "BLOCK_PASSAGES", 200)
    monkeypatch.setattr("treemem_core.projections.runner.BATCH_NODES", 100)
    monkeypatch.setattr(pack_job, "DUE_PASSAGES", 1)
    monkeypatch.setattr(pack_job, "MIN_SPACE_PASSAGES", 1000)
    monkeypatch.setattr(space_search, "SHORTLIST_ROWS", 40)
    monkeypatch.setattr("treemem_core.search.packed_index._SAMPLED_ROWS", 30)
    monkeypatch.setattr("treemem_core.search.packed_index._MAX_UNSETTLED_ROWS", 300)
    monkeypatch.setattr("treemem_core.search.layout._PLACES_IN_CACHE", 256)
    return deploy(embedder="openai:bag-64", embedder_url=endpoint.url)


@pytest.fixture
def memory(deployment):
    return deployment.memory()


def chatter(memory, count=TURNS, seed=1):
    chance = random.Random(seed)
    with memory.batch():
        for number in range(count):
            text = " ".join(chance.choices(WORDS, k=chance.randint(3, 9)))
            memory.observe(
                text, f"chat {seed} {number // 30}", extract=False, speaker=("Ana", "Ben")[number % 2]
            )


def pack(deployment):
    deployment.settle()
    while deployment.sql("UPDATE pack_queue SET not_before = now() WHERE passages >= 500 RETURNING 1"):
        pack_job.pack(deployment.runtime)


def block_rows(deployment):
    return [count for (count,) in deployment.sql("SELECT row_count FROM search_blocks ORDER BY after")]


class Searcher:
    """An API process of its own."""

    def __init__(self, deployment, **variables):
        self.runtime = deployment.runtime_with(**variables) if variables else deployment.runtime
        self.service = RecallService(self.runtime)

    def __call__(self, query, **options):
        with self.runtime.database.read() as connection:
            seen = {"alice": version(connection, space_id("default", "alice"))}
        return self.service.recall(
            self.service.begin("default", Recall(space="alice", query=query, **options)), seen
        ).items

    @property
    def index(self):
        (cached,) = self.service._indexes._indexes.values()
        return cached.index


@pytest.fixture
def staying_packed(monkeypatch):
    monkeypatch.setattr(cache, "HOT_SEARCHES", 10**6)


def test_a_packed_space_gives_nearly_the_hits_and_scores_of_one_in_memory(deployment, memory, staying_packed):
    chatter(memory)
    deployment.settle()
    whole, queries = Searcher(deployment), [" ".join(WORDS[n : n + 3]) for n in range(0, 60, 3)]
    expected = [{hit.id: hit.why for hit in whole(query)} for query in queries]
    pack(deployment)
    packed = Searcher(deployment)

    found = [{hit.id: hit.why for hit in packed(query)} for query in queries]

    assert (type(whole.index), type(packed.index)) == (MemoryIndex, PackedIndex)
    shared = [
        (one[id], other[id]) for one, other in zip(expected, found, strict=True) for id in one.keys() & other
    ]
    assert len(shared) >= 0.8 * 10 * len(queries)  # The shortlist is short, and the sample is small.
    for signal in ("words", "meaning"):
        assert [why[signal] for _, why in shared] == pytest.approx(
            [why[signal] for why, _ in shared], abs=1e-3
        )


def test_no_filter_loses_a_hit_however_low_it_ranks(deployment, memory, staying_packed):
    chatter(memory)
    text = f"{WORDS[0]} " + "and a long tail of other things " * 20
    wanted = [
        (memory.remember(f"{text} 1", tags=["rare"]), {"tags": ["rare"]}),
        (memory.remember(f"{text} 2", metadata={"price": 5}), {"metadata": {"price": {"$lt": 20}}}),
        (memory.remember(f"{text} 3", type="constraint"), {"type": ["constraint"]}),
        (memory.remember(f"{text} 4", task="move"), {"task": "move"}),
        (memory.remember(f"{text} 5", path="home/garden"), {"path": "home"}),
        (memory.remember(f"{text} 6", entities=["Zanzibar"]), {"entity": "Zanzibar"}),
        (memory.observe(f"{text} 7", "old", at="2001-02-03", extract=False), {"until": "2002-01-01T00:00Z"}),
        (deployment.memory(agent="scout").remember(f"{text} 8"), {"of_agent": "scout"}),
    ]
    chatter(memory, seed=2)
    pack(deployment)
    search = Searcher(deployment)

    assert not {hit.id for hit in search(WORDS[0], limit=30)} & {receipt.id for receipt, _ in wanted}
    for receipt, filters in wanted:
        assert [hit.id for hit in search(WORDS[0], **filters)] == [receipt.id], filters


def test_links_lead_out_of_the_excerpt(deployment, memory, staying_packed):
    memory.observe("I live in Oslo", "three")
    deployment.settle()
    memory.observe("Odalys reports to Bruno Keller", "one", extract=False)
    chatter(memory)
    hop = memory.observe("Bruno Keller is married to Chiara", "two", extract=False)
    new = memory.observe("I moved to Lima", "four")
    chatter(memory, seed=2)
    pack(deployment)
    search = Searcher(deployment)

    assert hop.id in [hit.id for hit in search(f"Who is the wife of Odalys's manager? {WORDS[0]}")]
    assert new.id in [hit.id for hit in search(f"Oslo {WORDS[0]}") if hit.why.get("newer")]
    assert search(f"[{hop.id[:6]}]")[0].id == hop.id


def test_repeats_do_not_crowd_out_other_hits(deployment, memory, staying_packed):
    with memory.batch():
        for number in range(TURNS):
            memory.remember("oak" if number % 300 else f"an oak among other trees, number {number}")
    pack(deployment)

    assert len(Searcher(deployment)("oak")) == 5


def test_repeats_leave_as_many_hits_as_are_asked_for(deployment, memory, staying_packed):
    with memory.batch():
        for number in range(TURNS):
            memory.remember(f"oak number {number // 12}")
    pack(deployment)

    assert len(Searcher(deployment)("oak", limit=60)) == 60


def test_weak_matches_are_shortlisted_before_striking_turns_that_match_nothing(
    deploy, deployment, staying_packed
):
    deployment = deploy()
    memory = deployment.memory()
    with memory.batch():
        for number in range(TURNS // 2):
            is_match = number % 40 == 39
            memory.observe(
                f"We met Ana Lima and Ben Okafor at {number} past 5", f"chat {number}", extract=False
            )
            question = f"Would a {'quince' if is_match else 'chair'} do, or would {number} of them be better?"
            memory.observe(question, f"chat {number}", role="assistant", extract=False)
    pack(deployment)

    hits = Searcher(deployment)("quince", limit=40)

    assert sum("quince" in hit.text for hit in hits) == 15


def test_blocks_of_mostly_outdated_rows_are_not_loaded_again_at_each_write(
    deployment, memory, staying_packed
):
    with memory.batch():
        receipts = [memory.remember(f"parcel {number}") for number in range(1400)]
    pack(deployment)
    with memory.batch():
        for receipt in receipts[100:]:
            memory.forget(receipt.id)
    pack(deployment)
    search = Searcher(deployment)
    assert search("parcel")
    loaded = search.index

    latest = memory.remember("quince")
    deployment.settle()

    assert search("quince")[0].id == latest.id and search.index is loaded


def test_changes_show_before_and_after_they_are_packed(deployment, memory, staying_packed):
    forgotten, updated = memory.remember("the quince is ripe"), memory.remember("the medlar is hard")
    chatter(memory)
    pack(deployment)
    following = Searcher(deployment)
    assert following("quince")[0].id == forgotten.id
    memory.forget(forgotten.id)
    memory.update(updated.id, "the sloe is soft")
    deployment.settle()

    for more in (0, 600):
        chatter(memory, more, seed=2)
        pack(deployment)
        for search in (following, Searcher(deployment)):
            assert not {forgotten.id, updated.id} & {
                hit.id for hit in search("quince medlar") if hit.why["words"]
            }
            assert search("sloe")[0].id == updated.id
    assert sum(block_rows(deployment)) == TURNS + 603


def has_term(deployment, term):
    blocks = [Block.loads(parts) for (parts,) in deployment.sql("SELECT parts FROM search_blocks")]
    return any(key_hash(term) in block.posting_lists["key"] for block in blocks)


def test_an_erasure_deletes_every_block_that_held_the_node_and_the_gaps_are_packed_again(deployment, memory):
    secret = memory.remember("zanzibar")
    chatter(memory)
    pack(deployment)
    memory.update(secret.id, "zanzibar again")
    chatter(memory, 600, seed=2)
    pack(deployment)
    before = block_rows(deployment)
    assert has_term(deployment, "zanzibar")

    memory.erase(secret.id)
    deployment.fold(projections=False)

    assert not has_term(deployment, "zanzibar") and len(block_rows(deployment)) == len(before) - 2
    search = Searcher(deployment)
    assert secret.id not in [hit.id for hit in search("zanzibar")] and search.index.live_count == TURNS + 600
    pack(deployment)
    assert not has_term(deployment, "zanzibar") and sum(block_rows(deployment)) == TURNS + 600

    memory.erase_all()
    deployment.fold()
    assert block_rows(deployment) == []


def test_a_block_that_was_read_before_an_erasure_is_not_stored(deployment, memory, monkeypatch):
    secret = memory.remember("zanzibar")
    chatter(memory)
    save, erased = pack_job._with_signs, threading.Event()

    def erase_meanwhile(*arguments):
        if not erased.is_set():
            erased.set()
            memory.erase(secret.id)
            deployment.fold(projections=False)
        return save(*arguments)

    monkeypatch.setattr(pack_job, "_with_signs", erase_meanwhile)
    pack(deployment)

    assert erased.is_set() and block_rows(deployment) and not has_term(deployment, "zanzibar")


@pytest.mark.parametrize("mend", [rebuild, lambda runtime: rebuild_space(runtime, "default", "alice")])
def test_a_rebuilt_space_is_packed_again(deployment, memory, mend):
    chatter(memory)
    pack(deployment)

    mend(deployment.runtime)

    assert block_rows(deployment) == []
    pack(deployment)
    assert sum(block_rows(deployment)) == TURNS


def test_packing_waits_for_vectors_and_follows_a_change_of_model(deployment, memory, staying_packed):
    cat = memory.remember("cat")
    chatter(memory)
    deployment.fold()
    dispatcher.choose_embedder(deployment.runtime)
    pack_job.pack(deployment.runtime)
    assert block_rows(deployment) == []
    pack(deployment)

    deployment.reconfigure(embedder="openai:bag-96")
    dispatcher.choose_embedder(deployment.runtime)
    deployment.settle()
    assert Searcher(deployment)("feline")[0].id == cat.id
    dispatcher.retire_embedders(deployment.runtime)
    pack(deployment)

    assert deployment.sql("SELECT DISTINCT model FROM search_blocks") == [("openai:bag-96",)]
    assert Searcher(deployment)("feline")[0].id == cat.id


def test_a_small_space_gets_no_blocks_and_is_no_longer_due(deployment, memory):
    chatter(memory, 600)

    pack(deployment)

    with deployment.runtime.database.read() as connection:
        assert block_rows(deployment) == search_blocks.due(connection, 1) == []


def test_a_hot_space_is_unpacked_in_the_background_unless_it_is_too_large(deployment, memory):
    chatter(memory)
    deployment.settle()
    cramped = Searcher(deployment, index_megabytes=1)
    with cramped.runtime:
        for _ in range(cache.HOT_SEARCHES + 1):
            assert cramped(WORDS[0])
        assert isinstance(cramped.index, PackedIndex)
    pack(deployment)
    roomy = Searcher(deployment)

    for _ in range(cache.HOT_SEARCHES):
        assert roomy(WORDS[0])

    until(lambda: isinstance(roomy.index, MemoryIndex))
    assert roomy(WORDS[0])


def test_another_tenants_space_of_the_same_name_sees_no_block(deployment, memory):
    chatter(memory)
    pack(deployment)
    other = CachedIndex(deployment.runtime.database.for_tenant("acme"), "default", "alice", False, 2**30)
    with deployment.runtime.database.read() as connection:
        other.catch_up(version(connection, space_id("default", "alice")))

    assert block_rows(deployment) and other.is_empty and isinstance(other.index, MemoryIndex)


def test_the_manual_s_statements_for_embedding_again_replace_the_blocks_signs(deployment, memory):
    chatter(memory)
    dispatcher.choose_embedder(deployment.runtime)
    pack(deployment)
    deployment.sql("UPDATE search_blocks SET signs = NULL")

    for statement in blocks("models.md", "sql")[0].splitlines():
        deployment.sql(statement)
    dispatcher.choose_embedder(deployment.runtime)
    pack(deployment)

    assert deployment.sql("SELECT DISTINCT signs IS NOT NULL FROM search_blocks") == [(True,)]
