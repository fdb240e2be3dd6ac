import pytest

from treemem import Unavailable
from treemem_core import metrics
from treemem_core.models.onnx import OnnxModel, fetch_model
from treemem_core.projections.rebuild import rebuild
from treemem_core.settings import DEFAULT_EMBEDDER
from treemem_workers.dispatcher import choose_embedder

ENGLISH_MODEL = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture
def deployment(deploy):
    return deploy(embedder=DEFAULT_EMBEDDER)


def test_settle_waits_for_vectors_and_recall_does_not(deployment):
    memory = deployment.memory()
    memory.remember("We adopted a kitten")
    deployment.extract()

    assert (len(memory.recall("kitten", touch=False)), memory.recall("which pet?", touch=False)) == (1, [])
    with pytest.raises(Unavailable, match="1 nodes yet to embed"):
        memory.settle(timeout=0.2)

    deployment.settle()
    memory.settle()
    assert len(memory.recall("which pet?")) == 1


def test_equal_texts_share_a_vector_within_a_tenant_only(deployment):
    for tenant, space in [("acme", "a"), ("acme", "b"), ("globex", "a")]:
        deployment.memory(space, token=deployment.tokens.issue(tenant)).remember("the same text")

    deployment.settle()

    assert deployment.sql("SELECT tenant FROM vectors ORDER BY 1") == [("acme",), ("globex",)]


def test_a_rebuild_reuses_vectors(deployment):
    memory = deployment.memory()
    memory.remember("We adopted a kitten")
    deployment.settle()

    rebuild(deployment.runtime)

    assert deployment.sql("SELECT count(*) FROM embed_queue") == [(0,)]
    assert len(memory.recall("which pet?")) == 1


def test_a_text_on_which_the_model_fails_is_counted_and_found_by_its_words(deployment, monkeypatch):
    def choking(self, texts, token_states=OnnxModel.token_states):
        if "poison ivy" in texts:
            raise RuntimeError
        return token_states(self, texts)

    monkeypatch.setattr(OnnxModel, "token_states", choking)
    memory, before = deployment.memory(), metrics.EMBED_FAILURES._value.get()
    for text in ("oak", "poison ivy", "birch"):
        memory.remember(text)

    deployment.settle()

    memory.settle()
    assert metrics.EMBED_FAILURES._value.get() == before + 1
    assert {hit.text for hit in memory.recall("trees")} == {"oak", "birch"}
    assert memory.recall("ivy")[0].text == "poison ivy"


def test_a_dispatcher_s_start_looks_for_missing_vectors_only_if_another_model_has_been_at_work(deployment):
    deployment.memory().remember("oak")
    choose_embedder(deployment.runtime)
    deployment.settle()
    deployment.sql("UPDATE vectors SET text_hash = 'other'")
    choose_embedder(deployment.runtime)
    assert deployment.sql("SELECT count(*) FROM embed_queue") == [(0,)]

    deployment.sql("UPDATE vectors SET model = 'other'")
    choose_embedder(deployment.runtime)

    assert deployment.sql("SELECT count(*) FROM embed_queue") == [(1,)]


def test_thorough_upkeep_queues_a_node_that_has_lost_its_vector(deployment):
    deployment.memory().remember("oak")
    choose_embedder(deployment.runtime)
    deployment.settle()
    deployment.sql("DELETE FROM vectors")

    deployment.upkeep()

    assert deployment.sql("SELECT count(*) FROM embed_queue") == [(1,)]


def test_without_its_model_recall_goes_by_words_and_the_jobs_wait(deploy, tmp_path):
    deployment = deploy(embedder=tmp_path)
    memory = deployment.memory()
    memory.remember("We adopted a kitten")

    with pytest.raises(Unavailable, match="cannot load the embedding model"):
        deployment.settle()

    assert len(memory.recall("kitten")) == 1
    assert deployment.sql("SELECT count(*) FROM embed_queue") == [(1,)]


def test_turns_wait_for_a_default_model_that_cannot_be_had_and_are_caught_up_with(deploy, tmp_path):
    deployment = deploy(embedder=f"{DEFAULT_EMBEDDER}:{tmp_path / 'missing'}")
    memory = deployment.memory()
    memory.observe("I'm a welder")

    with pytest.raises(Unavailable, match="there is no such folder"):
        deployment.settle()
    with pytest.raises(Unavailable, match="there is no such folder"):
        memory.settle(timeout=0.2)
    assert ([hit.text for hit in memory.recall("welder")], memory.nodes(layer="memory")) == (
        ["I'm a welder"],
        [],
    )

    deployment.reconfigure(embedder=DEFAULT_EMBEDDER)
    deployment.settle()
    assert [node.text for node in memory.nodes(layer="memory")] == ["I'm a welder"]


def test_with_another_embedder_the_reading_model_still_extracts(deploy):
    deployment = deploy(embedder=ENGLISH_MODEL)
    memory = deployment.memory()
    memory.observe("ugh my coeliac is acting up again")

    deployment.settle()

    assert [node.category for node in memory.nodes(layer="memory")] == ["health"]
    assert deployment.sql("SELECT DISTINCT model, reading FROM vectors") == [(ENGLISH_MODEL, None)]


def test_a_turn_is_read_in_the_pass_that_embeds_it_and_its_reading_is_erased_with_it(deployment, monkeypatch):
    def counting(self, texts, token_states=OnnxModel.token_states):
        seen.extend(texts)
        return token_states(self, texts)

    seen, memory = [], deployment.memory()
    monkeypatch.setattr(OnnxModel, "token_states", counting)
    turn = memory.observe("I keep bees, by the way")
    deployment.settle()
    assert seen.count("I keep bees, by the way") == 1
    rebuild(deployment.runtime)
    assert deployment.sql("SELECT count(*) = count(reading), count(*) > 0 FROM vectors") == [(True, True)]

    memory.erase(turn.id)
    deployment.upkeep()

    assert deployment.sql("SELECT count(*) FROM vectors") == [(0,)]


def test_with_no_model_recall_goes_by_words_and_says_so_once(deploy, caplog):
    deployment = deploy(embedder="none")
    memory = deployment.memory()
    memory.remember("We adopted a kitten")
    deployment.fold()

    assert [len(memory.recall(query)) for query in ("kittens", "which pet?")] == [1, 0]
    assert caplog.text.count("by words alone: the server has no embedding model") == 1


def test_an_english_model_gives_chinese_no_vector_and_says_what_would(deploy):
    deployment = deploy(embedder=ENGLISH_MODEL)
    memory = deployment.memory()
    for text in ("我下周去杭州出差", "I am going to 杭州 next week"):
        memory.remember(text)
    deployment.settle()

    assert deployment.sql("SELECT count(*), count(embedding) FROM vectors") == [(2, 1)]
    assert all("meaning" not in hit.why for hit in memory.recall("杭州"))
    assert "TREEMEM_EMBEDDER unset" in memory.context("杭州").notices[0]


def test_a_model_is_loaded_from_a_folder(deploy, tmp_path):
    folder, graph = fetch_model(ENGLISH_MODEL)
    (tmp_path / "tokenizer.json").symlink_to(folder / "tokenizer.json")
    (tmp_path / "model.onnx").symlink_to(graph)
    deployment = deploy(embedder=tmp_path)
    memory = deployment.memory()
    memory.remember("We adopted a kitten")

    deployment.settle()

    assert len(memory.recall("which pet?")) == 1
