"""One tenant's backlog does not keep the others waiting."""

import re

from treemem_core.store import extract_queue
from treemem_workers.jobs.embed import BATCH_PASSAGES, embed


def memory_of(deployment, tenant):
    return deployment.memory(token=deployment.tokens.issue(tenant))


def test_a_tenant_s_write_is_in_the_next_batch_wherever_it_stands_in_the_queue(deploy, endpoint):
    deployment = deploy(embedder="openai:bag-64", embedder_url=endpoint.url)
    importer, neighbour = memory_of(deployment, "importer"), memory_of(deployment, "neighbour")
    importer.observe(" ".join(f"Clause {number} is long." for number in range(8000)), extract=False)
    # Writes that are folded together enter the queue in any order, so the oldest is folded first.
    importer.remember("earlier import 0")
    deployment.fold()
    for half in ("earlier", "later"):
        with importer.batch():
            for number in range(1, 2 * BATCH_PASSAGES + 1):
                importer.remember(f"{half} import {number}")
        deployment.fold()
        if half == "earlier":
            neighbour.remember("the neighbour's note")
            deployment.fold()
    importer.space("chat").remember("a fresh note")
    deployment.fold()

    embed(deployment.runtime)
    embedded = [text for request in endpoint.requests for text in request["input"]]
    first_batch = [text for text in embedded if re.search("Clause|import|note", text)][:BATCH_PASSAGES]

    assert {"the neighbour's note", "a fresh note", "earlier import 0"} <= set(first_batch)
    deployment.settle()
    assert deployment.sql("SELECT FROM embed_queue") == []


def test_each_tenant_s_first_extraction_comes_before_any_tenant_s_second(deploy):
    deployment = deploy(extract_turns=1)
    for tenant, spaces in (("importer", 5), ("neighbour", 1)):
        for number in range(spaces):
            memory_of(deployment, tenant).space(f"space-{number}").observe("I play oboe")
            deployment.fold()

    with deployment.runtime.database.read() as connection:
        due = extract_queue.due(connection, deployment.settings.extraction, 3)

    assert {(one.tenant, one.space) for one in due[:2]} == {("importer", "space-0"), ("neighbour", "space-0")}
    assert due[2].space == "space-1"
