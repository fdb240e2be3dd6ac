"""The search projection, and the runner that it shares with later ones."""

import json

import pytest

from support.deployment import scrape
from support.traces import traces
from treemem import Halted, Unavailable
from treemem_core.projections import runner, search
from treemem_core.projections.search import SearchProjection
from treemem_core.search import readable

PAGE = "<html><body><p>A page about pineapples</p><script>hidden()</script></body></html>"
VERSIONS = "SELECT version FROM search_documents ORDER BY version"


def texts(hits):
    return [hit.text for hit in hits]


def run_search(deployment):
    deployment.runtime.runners["search"].catch_up()


def test_the_fold_needs_no_search_and_only_the_reads_that_search_wait_for_it(deployment):
    memory = deployment.memory()
    receipt = memory.observe(PAGE, task="shop")

    deployment.fold(projections=False)

    assert receipt.wait() == "applied"
    assert deployment.sql("SELECT FROM search_documents") == []
    assert "A page about pineapples" in memory.resume("shop", touch=False).text
    assert memory.recall("pineapple", stale_ok=True) == []
    for read in (memory.recall, memory.context):
        with pytest.raises(Unavailable, match="search projection"):
            read("pineapple", timeout=0.2)
    with pytest.raises(Unavailable, match="is a search worker running"):
        memory.settle(timeout=0.2)

    run_search(deployment)

    assert [hit.passage for hit in memory.recall("pineapple")] == ["A page about pineapples"]


def test_recall_sees_what_another_client_was_told_is_applied(stack, connect):
    writer, reader = connect(), connect()
    for number in range(10):
        writer.remember(f"note{number}").wait()

        assert texts(reader.recall(f"note{number}", limit=1, touch=False)) == [f"note{number}"]


def test_a_lagging_projection_does_not_hold_up_a_read_that_names_no_write(deployment):
    deployment.memory().remember("an old oak")
    deployment.fold()
    deployment.memory().remember("a new oak")
    deployment.fold(projections=False)
    deployment.sql("UPDATE projection_queue SET queued_at = now() - interval '2 minutes'")

    assert texts(deployment.memory().recall("oak")) == ["an old oak"]
    assert scrape(deployment.url)["treemem_projection_lag_seconds{search}"] >= 120
    assert "problem: search is 12" in deployment.treemem("status", status=1).stdout


def test_a_page_is_parsed_once_for_all_of_its_readers(deploy, endpoint, monkeypatch):
    deployment, parsed, page_text = (
        deploy(embedder="openai:bag-64", embedder_url=endpoint.url),
        [],
        readable.page_text,
    )
    monkeypatch.setattr(readable, "page_text", lambda html: parsed.append(html) or page_text(html))
    memory = deployment.memory()

    page = memory.observe(PAGE, "chat", task="shop")
    deployment.settle()
    memory.forget(page.id)
    deployment.settle()
    memory.restore(page.id)
    deployment.settle()

    shown = [
        memory.recall("pineapple")[0].passage,
        memory.context("pineapple", session="chat").text,
        memory.resume("shop").text,
    ]
    assert all("A page about pineapples" in text and "<p>" not in text for text in shown)
    assert parsed == [PAGE]


def test_a_node_on_which_search_raises_is_found_by_its_plain_words_and_counted(deployment, monkeypatch):
    build = search.build_document
    monkeypatch.setattr(search, "build_document", lambda n, text: [][0] if "odd" in text else build(n, text))
    memory = deployment.memory()
    odd = memory.remember("an odd sentence about walruses, 还有海象")
    memory.remember("a plain sentence")

    deployment.fold()

    assert [memory.recall(query)[0].id for query in ("walrus", "海象")] == [odd.id, odd.id]
    assert texts(memory.recall("plain")) == ["a plain sentence"]
    assert scrape(deployment.url)["treemem_set_aside_items{search}"] == 1
    (item,) = json.loads(deployment.treemem("status", "--json").stdout)["set_aside"]
    assert (item["space"], item["node_id"], item["cause"]) == ("alice", odd.id, "it raised IndexError")

    deployment.treemem("rebuild", "--projection", "search")

    assert deployment.sql("SELECT FROM set_aside") == []
    assert memory.recall("walrus")[0].id == odd.id


def test_a_newer_version_derives_all_again_behind_fresh_writes_and_an_older_stands_back(
    deployment, monkeypatch
):
    memory, current = deployment.memory(), SearchProjection.version
    for number in range(3):
        memory.remember(f"oak {number}")
    deployment.fold()

    with monkeypatch.context() as upgraded:
        upgraded.setattr(SearchProjection, "version", current + 1)
        upgraded.setattr(runner, "BATCH_NODES", 1)
        deployment.runtime.runners["search"].upgrade()
        memory.remember("a fresh elm")
        deployment.fold(projections=False)
        assert deployment.runtime.runners["search"].catch_up(seconds=0)

        assert deployment.sql(VERSIONS) == [(current,)] * 3 + [(current + 1,)]
        assert (len(memory.recall("oak")), len(memory.recall("elm"))) == (3, 1)

        run_search(deployment)
        assert deployment.sql(VERSIONS) == [(current + 1,)] * 4

    with pytest.raises(Halted, match="upgrade treemem"):
        run_search(deployment)


def test_a_node_that_is_erased_twice_keeps_the_empty_document_from_which_indexes_learn_of_it(deployment):
    memory = deployment.memory()
    erased, kept = memory.remember("zanzibar"), memory.remember("zanzibar in spring")
    deployment.fold()
    assert memory.recall("zanzibar", limit=1, touch=False)[0].id == erased.id

    for _ in range(2):
        memory.erase(erased.id)
        deployment.fold()

    assert [hit.id for hit in memory.recall("zanzibar", limit=1)] == [kept.id]
    assert deployment.sql("SELECT document FROM search_documents WHERE id = %s", erased.id) == [(None,)]


@pytest.mark.parametrize("erase", [lambda memory, id: memory.erase(id), lambda memory, _: memory.erase_all()])
def test_erased_text_leaves_with_the_fold_and_work_in_flight_cannot_bring_it_back(
    deployment, monkeypatch, erase
):
    memory = deployment.memory()
    node = memory.remember("zanzibar", key="k")
    deployment.fold()
    memory.remember("zanzibar again", key="k")
    deployment.fold(projections=False)
    derive = SearchProjection.derive

    def erase_meanwhile(self, stale):
        monkeypatch.setattr(SearchProjection, "derive", derive)
        erase(memory, node.id)
        deployment.fold(projections=False)
        assert traces(deployment, "zanzibar") == {"kafka"}
        return derive(self, stale)

    monkeypatch.setattr(SearchProjection, "derive", erase_meanwhile)
    deployment.runtime.runners["search"].catch_up(seconds=0)

    assert traces(deployment, "zanzibar") == {"kafka"}
    assert deployment.sql("SELECT FROM set_aside") == []
    run_search(deployment)
    assert memory.recall("zanzibar") == []


def test_a_backlog_or_a_large_text_in_one_space_does_not_hold_up_another(deployment, monkeypatch):
    monkeypatch.setattr(runner, "BATCH_NODES", 30)
    memory, saved, save = deployment.memory(), [], SearchProjection.save
    monkeypatch.setattr(
        SearchProjection,
        "save",
        lambda self, c, rows, r: (
            saved.append({row.node.agent for row in rows.values()}) or save(self, c, rows, r)
        ),
    )
    deployment.memory("large", agent="large").observe("word " * 20_000)
    with (bulk := deployment.memory("bulk", agent="bulk")).batch():
        for number in range(100):
            bulk.remember(f"note {number}")
    memory.remember("an oak")
    deployment.fold(projections=False)

    deployment.runtime.runners["search"].catch_up(seconds=0)

    assert saved == [{"bulk", None}, {"large"}]
    assert texts(memory.recall("oak")) == ["an oak"]


def test_every_space_is_served_when_there_are_more_than_a_batch_takes(deployment, monkeypatch):
    monkeypatch.setattr(runner, "BATCH_SPACES", 2)
    memory = deployment.memory()
    for name in "abcd":
        memory.space(name).remember("an oak")

    deployment.fold()

    assert deployment.sql("SELECT count(*) FROM projection_checkpoints WHERE revision = 1") == [(2 * 4,)]
    assert deployment.sql("SELECT FROM projection_queue") == []


def test_a_memory_that_asserts_nothing_costs_no_extraction(deployment):
    memory = deployment.memory()
    memory.observe("I play oboe", "chat")
    memory.remember("Supplier B: 3800", type="result")
    memory.end_session("chat")
    deployment.extract(hurry=False)
    assert "I play oboe" in texts(memory.nodes(layer="memory", after="latest"))
    events = len(memory.events())

    memory.remember("Supplier C: 4100", type="result")
    deployment.extract()

    assert len(memory.events(after="latest")) == events + 1


def test_a_worker_of_the_fold_queue_serves_search_too_unless_told_not_to(deployment):
    memory = deployment.memory()
    deployment.spawn("dispatcher")
    deployment.spawn("worker", "--queues", "fold", "--no-projections")
    assert memory.remember("an oak").wait() == "applied"
    with pytest.raises(Unavailable, match="search worker"):
        memory.recall("oak", timeout=1.5)

    deployment.spawn("worker", "--queues", "fold")

    assert texts(memory.recall("oak")) == ["an oak"]


def test_background_work_in_other_spaces_waits_for_a_fresh_write(deployment):
    memory = deployment.memory()
    for name in "abcdef":
        memory.space(name).observe("word " * 12_000)
    deployment.fold()
    deployment.runtime.runners["search"].start_over()
    memory.remember("an oak")
    deployment.fold(projections=False)

    deployment.runtime.runners["search"].catch_up(seconds=0)

    queued = """SELECT background, sum(cardinality(ids)) FROM projection_queue
        WHERE projection = 'search' GROUP BY 1"""
    assert deployment.sql(queued) == [(True, 6)]
    assert texts(memory.recall("oak")) == ["an oak"]
