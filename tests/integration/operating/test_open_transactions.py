"""Another producer's open Kafka transaction holds back every later record of its partition."""

import orjson
import pytest
from confluent_kafka import Producer

from support.deployment import cloud_event, scrape
from treemem import Unavailable


@pytest.mark.kafka
@pytest.mark.parametrize("ending", ["commit_transaction", "abort_transaction"])
def test_a_read_of_the_latest_waits_and_the_lag_says_why(deployment, ending):
    producer = Producer(
        {
            "bootstrap.servers": deployment.env["TREEMEM_KAFKA"],
            "transactional.id": deployment.name,
            "transaction.timeout.ms": 600_000,
        }
    )
    producer.init_transactions(120)
    producer.begin_transaction()
    producer.produce(
        deployment.name, orjson.dumps(cloud_event("bob", content={"text": "Open"})), "default/bob"
    )
    producer.flush(120)
    deployment.memory().remember("Acknowledged")
    deployment.fold()
    reader = deployment.memory()

    with pytest.raises(Unavailable, match="waiting for the fold"):
        reader.nodes(after="latest", timeout=1)
    metrics = scrape(deployment.url)
    assert metrics["treemem_fold_lag_events{0}"] == 2
    assert metrics["treemem_fold_lag_seconds{0}"] > 0
    assert "open Kafka transaction" in deployment.treemem("status", "--max-lag", "0", status=1).stdout

    getattr(producer, ending)(120)
    deployment.keep_folding()
    assert [node.text for node in reader.nodes(after="latest")] == ["Acknowledged"]
