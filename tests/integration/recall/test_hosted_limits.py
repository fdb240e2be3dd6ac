"""What the embed job does when its model has a quota, is slow, or cannot be loaded."""

import json
from contextlib import suppress

import pytest

from support.deployment import scrape
from treemem import TreememError, Unavailable
from treemem_workers.jobs.embed import embed


@pytest.fixture
def deployment(deploy, endpoint):
    return deploy(embedder="openai:bag-64", embedder_url=endpoint.url)


def remember(deployment, count):
    with (memory := deployment.memory()).batch():
        for number in range(count):
            memory.remember(f"filler {number}")
    deployment.extract()
    return memory


def over_quota(seconds):
    return 429, json.dumps({"error": {"code": "rate_limit_exceeded"}}), ("Retry-After", str(seconds))


@pytest.mark.parametrize("quota", [100, 40])
def test_under_a_quota_every_text_is_paid_for_once_and_gets_its_vector(deployment, endpoint, quota):
    paid, left = [], 0

    def meter(request):
        nonlocal left
        if len(request["input"]) > left:
            return over_quota(60)
        left -= len(request["input"])
        paid.extend(text for text in request["input"] if text.startswith("filler"))
        return None

    deployment.runtime.models.embedder(deployment.settings.embedder)
    endpoint.misbehave = meter
    remember(deployment, 150)
    for _ in range(8):
        left = quota
        with suppress(Unavailable):
            deployment.settle()

    assert len(paid) == len(set(paid)) == 150
    assert deployment.sql("SELECT count(*) FROM vectors WHERE abs(vector_norm(embedding) - 1) < 1e-4") == [
        (150,)
    ]
    assert deployment.sql("SELECT * FROM extract_holds") == []


@pytest.mark.parametrize("answered_requests", [0, 1, 4], ids=["first probe", "second probe", "first batch"])
def test_retry_after_is_obeyed_and_status_and_settle_name_the_cause(deployment, endpoint, answered_requests):
    endpoint.misbehave = lambda request: (
        ("filler 0" in request["input"] or len(endpoint.requests) > answered_requests) and over_quota(1800)
    )
    memory = remember(deployment, 1)
    with pytest.raises(Unavailable):
        embed(deployment.runtime)
    requests = len(endpoint.requests)

    embed(deployment.runtime)

    cause = r"TREEMEM_EMBEDDER_URL answered 429 Too Many Requests \(rate_limit_exceeded\)"
    assert len(endpoint.requests) == requests
    assert deployment.sql("SELECT until > now() + interval '1000 s' FROM extract_holds") == [(True,)]
    with pytest.raises(Unavailable, match=f"1 nodes yet to embed; {cause}"):
        memory.settle(timeout=0.2)
    scraped = scrape(deployment.url)
    assert (scraped["treemem_embed_holds"], scraped["treemem_extract_holds"]) == (1, 0)


def test_status_and_settle_name_a_local_model_that_cannot_be_loaded(deploy, tmp_path):
    deployment = deploy(embedder=tmp_path)
    memory = remember(deployment, 1)

    with pytest.raises(TreememError):
        embed(deployment.runtime)

    with pytest.raises(Unavailable, match="yet to embed; cannot load the embedding model"):
        memory.settle(timeout=0.2)
    problem = "problem: embedding is held back: cannot load the embedding model"
    assert problem in deployment.treemem("status", status=1).stdout
