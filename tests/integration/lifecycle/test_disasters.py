import pytest
import redis
from confluent_kafka import KafkaException

from support.chats import texts
from support.traces import problems, traces
from support.waiting import until
from treemem import Unavailable
from treemem_core.projections.rebuild import rebuild
from treemem_core.runtime import Runtime
from treemem_core.store import schema
from treemem_core.store.tables import NAMES


@pytest.fixture
def deployment(deploy):
    return deploy(trim_after_days=0)


def test_postgres_is_lost_after_kafka_was_trimmed(deployment, memory):
    memory.remember("archived")
    deployment.upkeep()
    memory.remember("in Kafka")
    deployment.fold()
    digest = memory.digest()

    schema.drop(deployment.runtime.database)
    rebuild(deployment.runtime)

    assert memory.digest() == digest


def test_after_an_old_backup_is_restored_reads_wait_and_erased_text_goes_again(deployment, memory):
    secret = memory.remember("ZX91")
    deployment.fold()
    backup = f"{deployment.name}_backup"
    deployment.sql(f"CREATE SCHEMA {backup}")
    for table in NAMES:
        deployment.sql(f"CREATE TABLE {backup}.{table} AS TABLE {table}")
    memory.erase(secret.id)
    memory.remember("later")
    deployment.upkeep()

    schema.drop(deployment.runtime.database)
    schema.migrate(deployment.runtime.database)
    for table in NAMES - {"migrations", "projections", "embed_queue", "projection_queue", "ocr_queue"}:
        deployment.sql(f"INSERT INTO {table} TABLE {backup}.{table}")
    deployment.sql(f"DROP SCHEMA {backup} CASCADE")

    with pytest.raises(Unavailable, match="may have been restored"):
        deployment.memory().nodes(timeout=0.3)
    deployment.fold()
    assert (texts(memory.nodes()), traces(deployment, "ZX91")) == (["later"], set())


def test_valkey_loses_every_job_message(deployment, memory):
    receipt = memory.remember("note")
    deployment.spawn("dispatcher")
    until(lambda: deployment.runtime.job_queue.length("fold"))
    with redis.Redis.from_url(deployment.settings.valkey_url) as valkey:
        valkey.delete(*valkey.keys(f"*{deployment.name}*"))

    deployment.spawn("worker")

    assert receipt.wait() == "applied"


def test_kafka_is_lost_and_a_new_epoch_goes_on_from_the_archive(deployment, memory):
    memory.set_policy(capacity=77)
    secret, kept = memory.remember("ZX91"), memory.remember("kept", key="k")
    deployment.upkeep()
    assert "nothing to reopen" in deployment.treemem("reopen", "--yes", status=1).stderr
    memory.remember("lost")
    deployment.fold()
    topics = [deployment.name, f"{deployment.name}.control"]
    for deleted in deployment.admin.delete_topics(topics).values():
        deleted.result()

    def gone():
        try:
            return not deployment.admin.list_topics(timeout=30).topics.keys() & set(topics)
        except KafkaException:
            return False

    until(gone)
    assert "folded 1 such record" in deployment.treemem("reopen", status=1).stdout
    deployment.treemem("reopen", "--yes")

    del deployment.url
    with Runtime(deployment.settings) as deployment.runtime:
        memory = deployment.memory()
        assert (texts(memory.nodes()), memory.policy().capacity) == (["ZX91", "kept"], 77)
        assert memory.remember("new", key="k").position > kept.position
        memory.erase(secret.id)
        deployment.upkeep()
        assert (texts(memory.nodes(as_of=kept.position)), traces(deployment, "ZX91")) == (["kept"], set())
        assert problems(deployment) == []
        rebuild(deployment.runtime)
        assert texts(memory.nodes()) == ["new"]
