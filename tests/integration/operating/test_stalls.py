"""A role whose loop or job has stalled fails its probe, and passes it again when the work goes on."""

import httpx
import pytest

from support.deployment import logged
from support.waiting import until


def health(url):
    reply = httpx.get(f"{url}/healthz", timeout=60)
    return reply.status_code, reply.json().get("stalled")


@pytest.mark.kafka
def test_the_dispatcher_fails_its_probe_while_its_loop_is_blocked(deploy):
    deployment = deploy(stall_seconds=3)
    url = logged(deployment.spawn("dispatcher"), "dispatcher ready")["metrics"].removesuffix("/metrics")
    until(lambda: httpx.get(f"{url}/readyz", timeout=60).status_code == 200)

    with deployment.connect() as blocker:
        blocker.execute("LOCK TABLE embed_queue")
        until(lambda: health(url) == (503, ["dispatcher"]))
    until(lambda: health(url) == (200, None))


@pytest.mark.kafka
def test_a_worker_fails_its_probe_while_a_job_is_blocked(deploy):
    deployment = deploy(job_stall_seconds=1)
    worker = deployment.spawn("worker", "--queues", "fold", "--no-projections")
    url = logged(worker, "worker ready")["metrics"].removesuffix("/metrics")
    assert health(url) == (200, None)

    with deployment.connect() as blocker:
        blocker.execute("LOCK TABLE checkpoints")
        deployment.runtime.job_queue.enqueue("fold", 0)
        until(lambda: health(url) == (503, ["fold"]))
    until(lambda: health(url) == (200, None))


def test_an_embedded_server_fails_its_probe_while_its_dispatcher_is_blocked(deploy, tmp_path):
    deployment = deploy(kafka="", valkey_url="", embedded_log=tmp_path / "log.sqlite", stall_seconds=3)
    url = logged(deployment.spawn("serve", "--port", "0"), "api ready")["url"]

    with deployment.connect() as blocker:
        blocker.execute("LOCK TABLE embed_queue")
        until(lambda: health(url)[0] == 503)
    until(lambda: health(url)[0] == 200)
