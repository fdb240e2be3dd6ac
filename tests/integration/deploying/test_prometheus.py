"""A real Prometheus scrapes real roles, with the shipped settings but for their addresses and pace."""

import json
import math
import socket
import subprocess
import sys
from contextlib import suppress
from itertools import count

import httpx
import pytest
import yaml

from support.deployment import Deployment, cloud_event, logged
from support.endpoint import Endpoint
from support.local import ROOT, run
from support.waiting import until
from treemem_infra.programs import conda_prefix
from treemem_infra.stack import free_port
from treemem_workers.worker import JOBS

pytestmark = pytest.mark.extras


@pytest.fixture(scope="module")
def fleet(stack, tmp_path_factory):
    with Endpoint() as llm:
        llm.says = json.dumps(
            {"facts": [{"text": "The user lives in Oslo", "turns": [1], "confidence": 0.9}]}
        )
        variables = {"llm": "stand-in", "llm_url": llm.url, "upkeep_seconds": 2}
        deployment = Deployment(stack.env, tmp_path_factory.mktemp("fleet"), variables)
        yield deployment
        deployment.close()


@pytest.fixture(scope="module")
def addresses(fleet):
    """Two APIs, a dispatcher and a worker for each queue, by the name of their job."""
    apis = [fleet.spawn("api", "--port", "0") for _ in range(2)]
    queues = [queue for queue in JOBS if queue not in ("graph", "pack", "ocr")]  # which others serve
    workers = {queue: fleet.spawn("worker", "--queues", queue) for queue in queues}
    dispatcher = fleet.spawn("dispatcher")
    urls = {queue: [logged(role, "worker ready")["metrics"]] for queue, role in workers.items()}
    urls["dispatcher"] = [logged(dispatcher, "dispatcher ready")["metrics"]]
    urls["api"] = [logged(role, "api ready")["url"] for role in apis]
    return {f"treemem-{role}": [url.split("/")[2] for url in found] for role, found in urls.items()}


@pytest.fixture(scope="module")
def prometheus(scraping, addresses, tmp_path_factory):
    """Gives a function that asks its API, once every target has been scraped."""
    program = conda_prefix("prometheus", "Prometheus", ["prometheus >=2.34"]) / "bin/prometheus"
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    jobs = [
        {name: value for name, value in job.items() if name != "dns_sd_configs"}
        | {"static_configs": [{"targets": addresses[job["job_name"]]}]}
        for job in scraping["scrape_configs"]
    ]
    settings = {
        "global": dict.fromkeys(scraping["global"], "3s"),
        "rule_files": [str(ROOT / "infra/prometheus" / name) for name in scraping["rule_files"]],
        "scrape_configs": jobs,
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))

    def ask(path, **parameters):
        answer = httpx.get(f"http://{address}/api/v1/{path}", params=parameters, timeout=60)
        return answer.raise_for_status().json()["data"]

    def scraped():
        assert server.poll() is None
        with suppress(httpx.HTTPError):
            return [s["value"][1] for s in ask("query", query="up")["result"]] == ["1"] * targets

    targets = sum(map(len, addresses.values()))
    with subprocess.Popen([program, f"--web.listen-address={address}"], cwd=folder) as server:
        try:
            until(scraped)
            yield ask
        finally:
            server.kill()


def firing(prometheus):
    return sorted(a["labels"]["alertname"] for a in prometheus("alerts")["alerts"] if a["state"] == "firing")


def values(prometheus, query):
    result = prometheus("query", query=query.replace("$__rate_interval", "2m"))["result"]
    return [value for sample in result if math.isfinite(value := float(sample["value"][1]))]


def test_alerts_are_quiet_until_there_is_trouble_and_then_fire_once(fleet, prometheus, rules):
    def evaluated():
        loaded = [rule for group in prometheus("rules")["groups"] for rule in group["rules"]]
        return {rule["name"]: rule["lastEvaluation"] for rule in loaded if rule["health"] == "ok"}

    until(lambda: evaluated().keys() == rules.keys())
    perhaps_before_the_scrapes = evaluated().items()
    until(lambda: evaluated().items().isdisjoint(perhaps_before_the_scrapes))
    assert firing(prometheus) == []

    fleet.produce(b"not an event", key="default/broken")
    fleet.produce(cloud_event("from-the-future", version=99, text="Likes tea"))

    until(lambda: firing(prometheus) == ["TreememDeadLetters", "TreememSpaceParked"])


def test_every_query_of_the_dashboard_returns_data(fleet, addresses, prometheus, queries):
    fleet.produce(b"for the panel of alerts", key="default/broken")
    memory = fleet.memory("busy", url=f"http://{addresses['treemem-api'][0]}")
    memory.set_policy(capacity=5)
    numbers, empty = count(), list(queries)

    def work_and_look():
        number = next(numbers)
        memory.observe(f"I live at {number} Harbour Street in Oslo.")
        for _ in range(2):
            memory.remember(f"Supplier {number} asks 3800")
        memory.remember("Budget is at most 5000", type="constraint", task="laptops", key="budget")
        memory.settle()
        memory.feedback(memory.recall("budget")[0].id, "irrelevant")
        memory.resume("laptops")
        empty[:] = [query for query in empty if not values(prometheus, query)]
        return not empty

    try:
        until(work_and_look)
    finally:
        print("without data:", *empty, sep="\n")
    assert 1 in values(prometheus, next(query for query in queries if 'result="ok"' in query))


def test_the_containers_health_check_tells_a_ready_role_from_none(addresses):
    services = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"]

    def check(service, port):
        _, _, *arguments, _ = services[service]["healthcheck"]["test"]
        return run([sys.executable, *arguments, str(port)], status=None).returncode

    for job, found in addresses.items():
        assert check(job.removeprefix("treemem-"), found[0].split(":")[1]) == 0
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert check("api", silent.getsockname()[1]) == 1
