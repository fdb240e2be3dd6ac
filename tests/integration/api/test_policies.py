"""Every read weighs nodes under its space's policy, even the first read of a new process."""

import json
import threading

import httpx
import pytest

from support.deployment import serving
from support.waiting import until
from treemem import Unavailable
from treemem_core.policies import Policies
from treemem_core.runtime import Runtime
from treemem_services.recovery import replay

# With these coefficients an unused note outside any task weighs exactly 0.5, unlike under the defaults.
RELEVANCE_ONLY = {"base": 0.0, "recency": 0.0, "relevance": 1.0}
FIRST_READS = {
    "nodes": ("nodes", {}),
    "as_of": ("nodes", {"as_of": "2999-01-01"}),
    "recall": ("recall", {"query": "note"}),
    "outline": ("outline", {}),
    "past outline": ("outline", {"event": 1}),
    "export": ("export", {"format": "json"}),
    "revert": ("revert", {"since": "2001-01-01", "dry_run": True}),
}


@pytest.fixture
def note(deployment):
    memory = deployment.memory()
    memory.set_policy(**RELEVANCE_ONLY)
    receipt = memory.remember("note")
    deployment.settle()
    return receipt


def weights_of_notes(reply):
    weights = []

    def collect(record):
        if record.get("text") == "note" and record.get("status", "active") == "active":
            weights.append(record["weight"])
        return record

    json.loads(reply.raise_for_status().text, object_hook=collect)
    return weights


def kafka_is_down(_):
    raise Unavailable("Kafka is down")


def test_the_first_read_of_a_new_api_uses_the_space_s_policy(deployment, note, monkeypatch):
    monkeypatch.setattr(Policies, "follow", lambda *_: None)  # as if the request came before its first round
    headers = {"Authorization": f"Bearer {deployment.token}"}
    weights = {}

    for name, (route, body) in FIRST_READS.items():
        with Runtime(deployment.settings) as runtime, serving(runtime) as url:
            reply = httpx.post(
                f"{url}/v1/{route}", json={"space": "alice"} | body, headers=headers, timeout=60
            )
        weights[name] = weights_of_notes(reply)

    assert weights == {name: [0.5] for name in FIRST_READS}


def test_a_replay_uses_the_space_s_policy(deployment, note):
    with Runtime(deployment.settings) as runtime:
        assert [node.weight for node in replay(runtime, "default", "alice", None, None).nodes] == [0.5]


def test_an_idle_api_learns_of_a_policy_that_another_one_set(deployment, monkeypatch):
    monkeypatch.setattr("treemem_core.policies.REFRESH_SECONDS", 0.01)
    with Runtime(deployment.settings) as runtime, serving(runtime):
        runtime.policies.refresh()
        deployment.memory().set_policy(capacity=7)

        assert until(lambda: runtime.policies.current("default", "alice").capacity == 7)


def test_reads_keep_the_last_policy_while_kafka_is_down(deployment, note, monkeypatch):
    monkeypatch.setattr(deployment.runtime.reader, "read_control", kafka_is_down)

    assert [node.weight for node in deployment.memory().nodes()] == [0.5]


def test_a_process_that_has_never_read_the_policies_does_not_guess(deployment, note, monkeypatch):
    policies = Policies(deployment.runtime.reader, None)
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="Kafka is down"):
        patch.setattr(deployment.runtime.reader, "read_control", kafka_is_down)
        policies.current("default", "alice")

    assert policies.current("default", "alice").relevance == 1.0


def test_the_wait_for_another_thread_s_first_read_has_a_deadline(monkeypatch):
    monkeypatch.setattr("treemem_core.policies.LOCK_TIMEOUT_SECONDS", 0.01)
    entered, release = threading.Event(), threading.Event()

    class StuckReader:
        def read_control(self, offset):
            entered.set()
            release.wait()
            return [], 1

    policies = Policies(StuckReader(), None)
    threading.Thread(target=policies.refresh, daemon=True).start()
    entered.wait()

    with pytest.raises(Unavailable, match="timed out waiting for the policies"):
        policies.current("default", "alice")
    release.set()


def test_the_archive_s_copy_serves_when_kafka_has_lost_the_control_topic(deployment, note, monkeypatch):
    deployment.upkeep()
    monkeypatch.setattr(deployment.runtime.reader, "read_control", lambda _: ([], 0))

    assert Policies(deployment.runtime.reader, None).current("default", "alice").relevance == 1.0
