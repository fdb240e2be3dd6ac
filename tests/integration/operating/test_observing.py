import json
import re
from dataclasses import replace

import httpx
import pytest
from prometheus_client.metrics import MetricWrapperBase

from support.deployment import cloud_event, logged, scrape, serving
from support.local import ROOT
from support.waiting import until
from treemem import Memory, TreememError, Unavailable
from treemem_core import metrics
from treemem_core.runtime import Runtime
from treemem_infra.stack import free_port


def test_lag_shows_in_events_and_seconds_until_the_fold_catches_up(deployment):
    memory = deployment.memory()
    kept, dropped = memory.remember("kept", idempotency_key="1"), memory.remember("dropped")
    memory.remember("kept", idempotency_key="1")
    memory.forget(dropped.id)
    memory.forget("nothing")
    memory.feedback(kept.id, "irrelevant")

    behind = scrape(deployment.url)
    deployment.fold()
    level = scrape(deployment.url)

    assert behind["treemem_fold_lag_events{0}"] == behind["treemem_queue_backlog{fold}"] == 6
    assert behind["treemem_fold_lag_seconds{0}"] > 0
    wanted = {
        "treemem_appends_total{0}": 6,
        "treemem_fold_lag_events{0}": 0,
        "treemem_fold_lag_seconds{0}": 0,
        "treemem_events_total{applied}": 4,
        "treemem_events_total{duplicate}": 1,
        "treemem_events_total{rejected}": 1,
        "treemem_nodes{active}": 1,
        "treemem_nodes{discarded}": 1,
        "treemem_feedback_total{irrelevant}": 1,
        "treemem_spaces": 1,
    }
    assert {name: level[name] for name in wanted} == wanted


def test_recoveries_and_recalled_nodes_are_counted(deployment):
    memory = deployment.memory()
    memory.remember("must " * 100, type="constraint", task="buy")
    before = scrape(deployment.url)

    with pytest.raises(Unavailable):
        memory.resume("buy", timeout=0)
    deployment.fold()
    memory.resume("buy", touch=False)
    memory.resume("buy", budget=10, touch=False)
    memory.recall("must")

    grown = {name: value - before.get(name, 0) for name, value in scrape(deployment.url).items()}
    assert [grown[f"treemem_recoveries_total{{{end}}}"] for end in ("ok", "failed_check", "error")] == [
        1,
        1,
        1,
    ]
    assert (grown["treemem_recovery_seconds_count"], grown["treemem_recalled_nodes_total"]) == (3, 1)


def test_no_metric_names_a_space_or_a_path_that_was_asked_for(stack, memory):
    url = stack.env["TREEMEM_URL"]
    memory.remember("note").wait()
    httpx.post(f"{url}/v1/{memory.name}", headers={"Authorization": f"Bearer {stack.env['TREEMEM_TOKEN']}"})

    assert until(lambda: scrape(url)["treemem_job_seconds_count{fold}"])
    assert not [name for name in scrape(url) if memory.name in name]


def test_a_worker_serves_its_own_job_times_and_failures(deployment):
    worker = deployment.spawn("worker", "--queues", "fold")
    url = logged(worker, "worker ready")["metrics"].removesuffix("/metrics")
    assert [httpx.get(f"{url}/{probe}", timeout=60).status_code for probe in ("healthz", "readyz")] == [
        200,
        200,
    ]

    deployment.sql(f"DROP SCHEMA {deployment.name} CASCADE")
    deployment.runtime.job_queue.enqueue("fold", 0)

    assert "lacks its tables" in logged(worker, "job failed")["error"]
    until(lambda: scrape(url)["treemem_job_seconds_count{fold}"] == 1)
    assert scrape(url)["treemem_job_failures_total{fold}"] == 1
    assert httpx.get(f"{url}/readyz", timeout=60).json() == {"ok": False, "down": ["postgres"]}


@pytest.mark.kafka
def test_a_plain_write_needs_only_kafka(deployment):
    nowhere = f"127.0.0.1:{free_port()}"
    settings = replace(
        deployment.settings, database_url=f"postgresql://{nowhere}/x", valkey_url=f"redis://{nowhere}"
    )
    with Runtime(settings) as runtime, serving(runtime) as url:
        deployment.memory(url=url).remember("through the API")
        up = scrape(url)
    with Memory("alice", kafka=settings.kafka) as straight:
        straight.remember("with no API")

    deployment.fold()
    assert [node.text for node in deployment.memory().nodes()] == ["through the API", "with no API"]
    assert [up[f"treemem_server_up{{{server}}}"] for server in ("kafka", "postgres", "valkey")] == [1, 0, 0]


def test_logs_are_json_lines_with_no_content_even_when_things_fail(deploy):
    deployment, secret = deploy(log_level="debug"), "ZX91"
    api, worker = deployment.spawn("api", "--port", "0"), deployment.spawn("worker")
    deployment.spawn("dispatcher")
    memory = deployment.memory(url=logged(api, "api ready")["url"])
    memory.remember(secret, tags=[secret], metadata={secret: secret}, task="buy").wait()
    memory.recall(secret)
    deployment.produce(secret.encode(), cloud_event("bob", version=99, content={"text": secret}))
    logged(worker, "dead letter")
    logged(worker, "space parked")

    # Postgres quotes the row that breaks a constraint, and pydantic the value that it refuses.
    deployment.sql("""UPDATE nodes SET content = '{"text": ["ZX91"]}' WHERE content IS NOT NULL""")
    with pytest.raises(TreememError, match="the server failed with ValidationError"):
        memory.nodes()
    deployment.sql("ALTER TABLE nodes ADD CHECK (key IS NULL)")
    memory.remember(secret, key="refused")

    assert logged(api, "a request failed")["stack"]
    assert logged(worker, "job failed")["error"] == "CheckViolation"
    for log in deployment.logs:
        text = log.read_text().rpartition("\n")[0]
        assert secret.lower() not in text.lower()
        assert all(
            {"time", "level", "role", "message"} <= json.loads(line).keys() for line in text.splitlines()
        )


def test_the_manual_s_table_is_the_catalogue_of_metrics():
    rows = []
    for metric in vars(metrics).values():
        if isinstance(metric, metrics.Derived):
            rows.append((metric.name, [metric.label] if metric.label else [], metric.help))
        elif isinstance(metric, MetricWrapperBase):
            name = metric._name + "_total" * (metric._type == "counter")
            rows.append((name, metric._labelnames, metric._documentation))
    manual = (ROOT / "docs/metrics.md").read_text()

    assert re.findall(r"^\| `treemem_.*", manual, re.MULTILINE) == [
        f"| `{name}` | {', '.join(labels)} | {about} |" for name, labels, about in rows
    ]
    named = {re.sub("_bucket$", "", name) for name in re.findall(r"treemem_\w+", manual)}
    assert named == {name for name, *_ in rows}


def test_an_erasure_s_age_shows_until_it_is_finished_and_no_embedder_means_no_embed_backlog(deployment):
    memory = deployment.memory()
    memory.erase(memory.remember("note").id)
    deployment.fold()
    deployment.sql("UPDATE journal SET time = time - interval '1 hour'")

    pending = scrape(deployment.url)
    deployment.upkeep()

    assert pending["treemem_pending_erasure_seconds"] >= 3600
    assert scrape(deployment.url)["treemem_pending_erasure_seconds"] == 0
    assert "treemem_queue_backlog{embed}" not in pending
