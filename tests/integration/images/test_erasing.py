"""An image lasts as long as a node that refers to it."""

import pytest

from support.images import base64_of, hash_of, in_store, png, show
from support.traces import problems, traces
from treemem import NotFound
from treemem_core.projections.rebuild import rebuild

RED, BLUE, GREEN = png("red"), png("blue"), png("green")


def assert_gone(memory, image):
    with pytest.raises(NotFound, match="never stored, or its node has been erased"):
        memory.attachment(hash_of(image))


def test_erasing_its_last_node_hides_an_image_at_once_and_upkeep_deletes_it(deployment, memory):
    first, second = show(memory, RED, BLUE, idempotency_key="first"), show(memory, BLUE)
    memory.observe(f"It quotes [image/png;sha256:{hash_of(RED)}], which is no reference")
    elsewhere = deployment.memory("bob")
    show(elsewhere, GREEN)
    memory.erase(first.id)
    deployment.fold()

    assert_gone(memory, RED)
    show(memory, RED, BLUE, idempotency_key="first")  # a late retry
    deployment.upkeep()
    assert in_store(deployment) == {hash_of(BLUE), hash_of(GREEN)}
    assert memory.attachment(hash_of(BLUE)) == BLUE

    memory.erase(second.id)
    deployment.upkeep()
    assert (in_store(deployment), traces(deployment, hash_of(BLUE))) == ({hash_of(GREEN)}, set())
    assert (elsewhere.attachment(hash_of(GREEN)), problems(deployment)) == (GREEN, [])


def test_erasing_a_space_takes_all_that_came_before_and_nothing_after(deployment, memory, post):
    show(memory, RED, BLUE)
    post("add_attachment", base64=base64_of(GREEN))
    memory.erase_all()
    show(memory, BLUE)
    deployment.fold()

    assert_gone(memory, RED)
    deployment.upkeep()
    assert (in_store(deployment), memory.attachment(hash_of(BLUE))) == ({hash_of(BLUE)}, BLUE)


def test_an_upload_waits_a_while_for_its_event(deployment, memory, post, monkeypatch):
    """That holds even if an earlier node with the same image is erased meanwhile."""
    memory.erase(show(memory, RED).id)
    post("add_attachment", base64=base64_of(RED))
    post("add_attachment", base64=base64_of(BLUE))
    post("add_attachment", space="without events", base64=base64_of(GREEN))
    deployment.upkeep()
    assert len(in_store(deployment)) == 3
    assert_gone(memory, RED)

    memory.observe("Late", metadata={"attachments": [f"image/png;sha256:{hash_of(RED)}"]})
    monkeypatch.setattr("treemem_core.attachments.GRACE_SECONDS", 0)
    deployment.upkeep()

    assert (in_store(deployment), memory.attachment(hash_of(RED))) == ({hash_of(RED)}, RED)


def test_purged_nodes_past_versions_and_forks_keep_their_images_through_a_rebuild(
    deployment, memory, monkeypatch
):
    monkeypatch.setattr("treemem_core.attachments.GRACE_SECONDS", 0)
    memory.set_policy(grace_days=0)
    purged, changed, forked = show(memory, RED), show(memory, BLUE), show(memory, GREEN, task="t")
    deployment.fold()
    memory.fork("t", "copy", at=forked.position)
    memory.update(changed.id, metadata={"attachments": []})
    for turn in (purged, forked):
        memory.forget(turn.id)
    memory.erase(memory.remember("This has the log scrubbed").id)
    assert deployment.upkeep()["purged"] == 2
    rebuild(deployment.runtime)
    deployment.upkeep()

    assert [memory.attachment(hash_of(image)) for image in (RED, BLUE, GREEN)] == [RED, BLUE, GREEN]
    for id in (purged.id, changed.id, memory.nodes(task="copy")[0].id):
        memory.erase(id)
    deployment.upkeep()
    assert in_store(deployment) == set()
