import pytest

from support.deployment import logged, scrape
from support.waiting import until
from treemem import InvalidInput, TreememError
from treemem_workers.dispatcher import choose_embedder, retire_embedders
from treemem_workers.jobs.embed import embed


@pytest.fixture
def deployment(deploy, endpoint):
    made = deploy(
        embedder="openai:bag-512", embedder_url=endpoint.url, embedder_key="sk-test", extract_by="rules"
    )
    choose_embedder(made.runtime)
    return made


def texts(hits):
    return [hit.text for hit in hits]


def test_an_endpoint_embeds_nodes_and_queries(deployment, endpoint):
    memory = deployment.memory()
    for text in ("my cat", "my bicycle"):
        memory.remember(text)
    deployment.settle()

    assert texts(memory.recall("feline")) == ["my cat"]
    assert {request["authorization"] for request in endpoint.requests} == {"Bearer sk-test"}


@pytest.mark.parametrize(
    "answer", [(429, "{}"), (401, "{}"), (500, "{}"), (200, "<html>"), (200, '{"data": []}')]
)
def test_while_the_endpoint_fails_recall_goes_by_words_and_no_job_is_lost(
    deployment, endpoint, caplog, answer
):
    memory = deployment.memory()
    memory.remember("my bicycle")
    deployment.settle()
    endpoint.misbehave = lambda _: answer
    memory.remember("my cat")

    with pytest.raises(TreememError, match="TREEMEM_EMBEDDER_URL answered"):
        deployment.settle()
    (hit,) = memory.recall("cat")
    assert "meaning" not in hit.why
    assert "by words alone: TREEMEM_EMBEDDER_URL answered" in caplog.text

    endpoint.misbehave = lambda _: None
    deployment.settle()
    assert texts(memory.recall("feline")) == ["my cat"]


@pytest.mark.parametrize("status", [400, 403, 500])
def test_a_text_that_the_endpoint_refuses_does_not_hold_up_the_others(deployment, endpoint, status):
    endpoint.misbehave = lambda request: (status, "{}") if "bad cat" in request["input"] else None
    memory = deployment.memory()
    for text in ("old cat", "bad cat", "new cat"):
        memory.remember(text)

    deployment.settle()

    assert set(texts(memory.recall("feline"))) == {"old cat", "new cat"}
    assert texts(memory.recall("bad")) == ["bad cat"]


def test_vectors_of_another_size_are_passed_over_with_a_notice(deployment, endpoint):
    memory = deployment.memory()
    memory.remember("my cat")
    deployment.settle()
    endpoint.misbehave = lambda _: (200, '{"data": [{"embedding": [1, 0]}]}')

    context = memory.context("cat")

    assert texts(context.nodes) == ["my cat"]
    assert "changed its size" in context.notices[0]


def test_a_long_document_is_embedded_over_several_turns(deployment):
    memory = deployment.memory()
    memory.observe("\n\n".join(f"part{number} " * 60 for number in range(300)) + "\n\nmy cat")

    deployment.settle()

    assert memory.recall("feline")[0].passage == "my cat"
    assert deployment.sql("SELECT count(*) FROM vectors") == [(301,)]


@pytest.mark.parametrize("size", [512, 300])
def test_a_change_of_model_keeps_recall_working_and_switches_when_done(deployment, deploy, endpoint, size):
    with (memory := deployment.memory()).batch():
        for number in range(200):
            memory.remember(f"filler {number}")
        memory.remember("my cat")
    deployment.settle()
    same = {"schema": deployment.name, "kafka_topic": deployment.name, "embedder_url": endpoint.url}
    restarted = deploy(embedder=f"openai:new-{size}", **same)
    restarted.name = deployment.name
    memory = restarted.memory()

    def recalled_with():
        assert texts(memory.recall("feline", limit=1, touch=False)) == ["my cat"]
        return next(r["model"] for r in endpoint.requests[::-1] if r["input"] == ["feline"])

    choose_embedder(restarted.runtime)
    retire_embedders(restarted.runtime)
    assert recalled_with() == "bag-512"
    assert "replacing openai:bag-512: 201 nodes to go" in restarted.treemem("status").stdout

    start = len(endpoint.requests)
    endpoint.misbehave = lambda _: (429, "{}") if len(endpoint.requests) > start + 2 else None
    with pytest.raises(TreememError):
        restarted.settle()
    endpoint.misbehave = lambda _: None
    assert recalled_with() == "bag-512"
    assert scrape(restarted.url)["treemem_queue_backlog{embed}"] == 201 - 128

    dispatcher = restarted.spawn("dispatcher")
    embed(restarted.runtime)
    assert recalled_with() == f"new-{size}"
    logged(dispatcher, "the change of embedding model is complete")
    assert until(lambda: restarted.sql("SELECT DISTINCT model FROM vectors") == [(f"openai:new-{size}",)])


@pytest.fixture
def rewriting(deploy, endpoint):
    deployment = deploy(llm="any", llm_url=endpoint.url)
    memory = deployment.memory()
    for text in ("Drives a Volvo", "The car wash is shut"):
        memory.remember(text)
    deployment.fold()
    return memory


def test_an_llm_rewords_a_query_only_when_asked(rewriting, endpoint):
    endpoint.says = 'Sure [as asked]:\n```json\n["drives", 7, ""]\n```'

    assert (texts(rewriting.recall("car")), endpoint.requests) == (["The car wash is shut"], [])
    assert texts(rewriting.recall("car", rewrite=True)) == ["The car wash is shut", "Drives a Volvo"]


@pytest.mark.parametrize("answer", [None, (503, ""), (200, '{"choices": []}')])
def test_an_llm_that_fails_leaves_the_query_as_it_was(rewriting, endpoint, answer):
    endpoint.says, endpoint.misbehave = '["cut of', lambda _: answer

    context = rewriting.context("car", rewrite=True)

    assert texts(context.nodes) == ["The car wash is shut"]
    assert any("without rewriting" in notice for notice in context.notices)


@pytest.mark.parametrize(("option", "setting"), [("rerank", "TREEMEM_RERANKER"), ("rewrite", "TREEMEM_LLM")])
def test_asking_for_a_model_that_the_server_lacks_names_its_setting(memory, option, setting):
    with pytest.raises(InvalidInput, match=setting):
        memory.recall("car", **{option: True})
