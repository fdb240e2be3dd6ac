"""A tenant's quotas bind its writes through any API process, and a bulk writer yields to its neighbours."""

import json
from base64 import b64encode
from contextlib import closing
from dataclasses import replace
from io import BytesIO

import httpx
import pytest

from support.deployment import cloud_event, scrape, serving
from treemem import InvalidInput, Unavailable
from treemem_core.store import upkeep
from treemem_events.control import QUOTA_SET
from treemem_schemas.events import Remembered
from treemem_schemas.writes import make_event
from treemem_services.quotas import backpressure
from treemem_services.quotas.backpressure import Backpressure
from treemem_services.quotas.rates import RateLimiter


@pytest.fixture(autouse=True)
def measured_at_every_write(monkeypatch):
    monkeypatch.setattr("treemem_services.quotas.meter.REFRESH_SECONDS", 0)
    monkeypatch.setattr("treemem_services.quotas.meter._PAUSE_FACTOR", 0)
    monkeypatch.setattr("treemem_services.quotas.meter._WAIT_SECONDS", 60)


def set_quota(deployment, stored_bytes=None, events_per_second=None):
    quota = {"tenant": "default", "stored_bytes": stored_bytes, "events_per_second": events_per_second}
    deployment.runtime.topics.append_control(QUOTA_SET, quota)
    deployment.runtime.reader.control.state(max_age=0)


def client_of(deployment, tenant, space="alice"):
    return deployment.memory(space, token=deployment.tokens.issue(tenant, {"*": ["read", "write"]}))


def test_a_full_tenant_is_refused_by_name_until_it_erases_something(deployment, post):
    set_quota(deployment, stored_bytes=5000)
    memory = deployment.memory()
    first = memory.observe("长" * 1000)
    deployment.fold()

    for write in (memory.observe, lambda text: memory.add_document(BytesIO(text.encode()), name="notes.txt")):
        with pytest.raises(InvalidInput, match=r"stores 3,\d+ bytes.*over its quota of 5,000"):
            write("长" * 1000)
    assert "over its quota" in post("add_attachment", base64=b64encode(bytes(3000)).decode()).text
    client_of(deployment, "acme").observe("长" * 3000)
    memory.erase(first.id)
    deployment.fold()

    memory.observe("长" * 1000)


@pytest.mark.kafka
def test_the_rate_holds_across_api_processes_and_never_refuses_an_erasure(deployment):
    set_quota(deployment, events_per_second=1)
    memory = deployment.memory(timeout=10)
    with memory.batch():
        receipts = [memory.remember(f"Note {number}") for number in range(600)]

    with deployment.runtime_with() as runtime, serving(runtime) as other_api:
        headers = {"Authorization": f"Bearer {deployment.token}"}
        reply = httpx.post(
            f"{other_api}/v1/remember", json={"space": "bob", "text": "x"}, headers=headers, timeout=60
        )

    assert reply.status_code == 429 and 300 < int(reply.headers["Retry-After"]) <= 600
    with pytest.raises(Unavailable, match="over its quota of 1 events a second"):
        memory.remember("One more")
    memory.erase(receipts[0].id)
    client_of(deployment, "acme").remember("Not limited")


def test_without_valkey_each_process_still_limits_the_rate(deployment):
    with closing(RateLimiter(replace(deployment.settings, valkey_url="redis://127.0.0.1:1"))) as rates:
        assert rates.book("acme", rate=1, events=600) == 0
        assert 300 < rates.book("acme", rate=1, events=1) < 600
        assert rates.book("acme", rate=1, events=1, force=True) == 0


def test_a_direct_writer_is_measured_and_reported(deployment):
    deployment.treemem("quota", "--tenant", "default", "--stored-bytes", "1,000", "--events-per-second", "1")
    deployment.runtime.reader.control.state(max_age=0)
    deployment.produce(*(cloud_event("alice", content={"text": f"Note {number}"}) for number in range(200)))
    deployment.fold()

    samples = scrape(deployment.url)
    assert samples["treemem_tenants_over_quota{stored_bytes}"] == 1
    assert samples["treemem_tenants_over_quota{events_per_second}"] == 1
    assert "'default' is over its quota of stored bytes" in deployment.treemem("status", status=1).stdout
    (shown,) = json.loads(
        deployment.treemem("quota", "--tenant", "default", "--events-per-second", "none", "--json").stdout
    )
    assert shown["quota"] == {"stored_bytes": 1000, "events_per_second": None}
    assert shown["usage"]["stored_bytes"] > 200 * len("Note 100")
    assert "expected a size" in deployment.treemem("quota", "--stored-bytes", "1,5GB", status=2).stderr


def test_a_bulk_write_waits_for_the_fold_only_where_it_has_neighbours(deployment, monkeypatch):
    monkeypatch.setattr(backpressure, "MAX_LAG_EVENTS", 2)
    monkeypatch.setattr(backpressure, "MAX_PACING_SECONDS", 600)
    bulk = [make_event(Remembered, "default", {"space": "alice", "text": "x"})] * backpressure.BULK_EVENTS
    backlog = [cloud_event("alice", content={"text": "x"}) for _ in range(3)]
    with closing(Backpressure(deployment.runtime)) as pressure:
        deployment.produce(*backlog)
        pressure.start("default", bulk).result(60)
        client_of(deployment, "acme").remember("A neighbour")
        deployment.fold()
        deployment.produce(*backlog)

        assert pressure.start("default", bulk[1:]) is None
        held = pressure.start("default", bulk)
        with pytest.raises(TimeoutError):
            held.result(1)
        deployment.fold()
        held.result(60)


def test_upkeep_takes_the_tenants_in_turn(deployment):
    for tenant, space in (("a", "1"), ("a", "2"), ("a", "3"), ("b", "1"), ("c", "1"), ("c", "2")):
        client_of(deployment, tenant, space).remember("x")
    deployment.fold()
    with deployment.runtime.database.read() as connection:
        assert [tenant for tenant, _ in upkeep.spaces_due(connection, 0, True)] == list("abcaca")


@pytest.mark.kafka
def test_a_direct_bulk_writer_asks_the_api_first_and_goes_on_without_it(deployment, monkeypatch):
    asked, start_for = [], Backpressure.start_for
    monkeypatch.setattr(Backpressure, "start_for", lambda *call: asked.append(call[1:]) or start_for(*call))

    for url in (deployment.url, "http://127.0.0.1:1"):
        memory = deployment.memory(url=url, kafka=deployment.settings.kafka)
        memory.remember("One alone")
        with memory.batch():
            for _ in range(backpressure.BULK_EVENTS):
                memory.remember("One of many")

    assert asked == [("default", ["alice"])]
    assert deployment.runtime.reader.end_offset(0) == 2 * (1 + backpressure.BULK_EVENTS)
