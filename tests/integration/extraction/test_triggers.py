import pytest

from support.chats import drawn, texts
from support.deployment import scrape
from support.waiting import until
from treemem import Unavailable
from treemem_core.extraction import by_rules
from treemem_core.extraction.postgres_reader import ExtractionReader
from treemem_core.projections.rebuild import migrate
from treemem_core.store import extract_queue, schema
from treemem_workers.jobs.extract import extract


@pytest.fixture
def deployment(deploy):
    return deploy(extract_idle_seconds=3600)


def after_what_is_due(deployment, memory):
    deployment.extract(hurry=False)
    return texts(drawn(memory))


@pytest.mark.parametrize(
    ("text", "kept"),
    [("Please remember that the gate sticks.", "The gate sticks"), ("记住：门把手是松的", "门把手是松的")],
)
def test_a_request_to_remember_is_due_at_once(deployment, memory, text, kept):
    memory.observe("Do you remember that I like tea? I play oboe.")
    assert after_what_is_due(deployment, memory) == []

    memory.observe(text)
    assert after_what_is_due(deployment, memory) == ["I play oboe", kept]


def test_the_tenth_turn_makes_extraction_due(deployment, memory):
    for text in ["I play oboe", *["hm"] * 8]:
        memory.observe(text)
    assert after_what_is_due(deployment, memory) == []

    memory.observe("hm")
    assert after_what_is_due(deployment, memory) == ["I play oboe"]


def test_the_end_of_a_session_makes_extraction_due(deployment, memory):
    memory.observe("I play oboe", "chat")
    assert after_what_is_due(deployment, memory) == []

    memory.end_session("chat")
    assert after_what_is_due(deployment, memory) == ["I play oboe"]


def test_workers_extract_from_a_space_that_has_gone_idle(deploy):
    deployment = deploy(extract_idle_seconds=1)
    deployment.spawn("dispatcher")
    deployment.spawn("worker")
    memory = deployment.memory()

    memory.observe("I play oboe")

    assert until(lambda: texts(drawn(memory))) == ["I play oboe"]


def test_settle_says_what_it_waited_for(deployment, memory):
    memory.observe("I play oboe")
    deployment.fold()

    with pytest.raises(Unavailable, match="1 nodes yet to extract from; is an extract worker running"):
        memory.settle(timeout=0.5)


def test_no_worker_extracts_again_what_a_fold_that_is_behind_has_yet_to_reach(deployment, memory):
    memory.observe("Remember that I play oboe")
    deployment.extract()
    runtime, end = deployment.runtime, deployment.runtime.reader.end_offset(0)
    schema.drop(runtime.database)
    migrate(runtime)
    checkpoint = runtime.tree_projection.checkpoint(0)
    runtime.tree_projection.apply(checkpoint, runtime.reader.read(checkpoint.epoch, 0, 0, 1))
    runtime.runners["search"].catch_up()
    with runtime.database.read() as connection:
        assert extract_queue.due(connection, deployment.settings.extraction, 1)

    extract(runtime)

    assert runtime.reader.end_offset(0) == end


def test_a_turn_on_which_the_rules_raise_is_counted_and_holds_nothing_back(deployment, memory, monkeypatch):
    monkeypatch.setattr(by_rules, "entities", lambda text: {}[text] if "oboe" in text else [])
    before = scrape(deployment.url)["treemem_extract_failures_total"]
    memory.observe("I play oboe")
    memory.observe("I play chess")

    deployment.extract()

    assert texts(drawn(memory)) == ["I play chess"]
    assert scrape(deployment.url)["treemem_extract_failures_total"] == before + 1
    assert (
        deployment.sql("SELECT * FROM extract_holds") == deployment.sql("SELECT * FROM extract_queue") == []
    )


def test_a_space_whose_extraction_raises_is_held_back_alone(deployment, memory, monkeypatch):
    def fails_for_alice(reader, topics):
        return {}[reader.space] if reader.space == "alice" else []

    monkeypatch.setattr(ExtractionReader, "memories_of_topics", fails_for_alice)
    memory.observe("I play oboe")
    memory.space("bob").observe("I play chess")
    deployment.extract()

    assert texts(drawn(memory.space("bob"))) == ["I play chess"]
    status = deployment.treemem("status", status=1).stdout
    assert (
        "extraction of facts is held back in the space 'alice' of the tenant 'default': KeyError\n" in status
    )
    monkeypatch.undo()
    deployment.extract()
    assert texts(drawn(memory)) == ["I play oboe"]
    assert deployment.sql("SELECT * FROM extract_holds") == []
