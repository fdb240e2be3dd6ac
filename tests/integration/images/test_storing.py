"""Images go to the archive's store, and come back only to those who may read their space."""

import asyncio
import os
from pathlib import Path

import pytest

from support.images import base64_of, hash_of, in_store, message_with, png, show
from support.traces import traces
from treemem import AsyncMemory, InvalidInput, Memory, NotFound, Unauthorized
from treemem_infra.stack import free_port

RED, BLUE = png("red"), png("blue")


def test_an_image_comes_back_by_each_way_and_is_in_neither_the_log_nor_the_tables(
    deployment, memory, post, tmp_path
):
    turn = show(memory, RED)
    by_route = post("observe_messages", messages=[message_with(BLUE)]).json()
    deployment.fold()

    async def read_async():
        async with AsyncMemory("alice", deployment.url, deployment.token) as client:
            return await client.attachment(hash_of(BLUE))

    (reference,) = memory.get(turn.id).metadata["attachments"]
    assert memory.attachment(hash_of(RED)) == memory.attachment(reference) == RED
    assert (asyncio.run(read_async()), by_route["notices"]) == (BLUE, [])
    assert traces(deployment, base64_of(RED)) == set()
    deployment.env |= {"TREEMEM_URL": deployment.url, "TREEMEM_TOKEN": deployment.token}
    deployment.treemem("attachment", "--space", "alice", hash_of(RED), "-o", str(tmp_path / "red.png"))
    assert (tmp_path / "red.png").read_bytes() == RED


def test_a_whole_history_uploads_only_what_is_new_so_an_erased_image_stays_away(deployment, memory, post):
    deployment.keep_folding()
    history = [message_with(RED), {"role": "assistant", "content": "I see"}, message_with(BLUE)]
    memory.erase(memory.observe_messages(history[:2], "s", whole_history=True)[0].id)
    deployment.upkeep()

    memory.observe_messages(history, "s", whole_history=True)
    post("observe_messages", messages=history, session="s", whole_history=True).raise_for_status()

    assert in_store(deployment) == {hash_of(BLUE)}


def test_an_image_is_of_one_tenant_and_space_and_needs_the_right_scopes(deployment, memory, post):
    issue = deployment.tokens.issue
    show(memory, RED)
    claimed = {"attachments": [f"image/png;sha256:{hash_of(RED)}"]}
    strangers = deployment.memory("bob"), deployment.memory(token=issue("other"))
    for stranger in strangers:
        stranger.observe("I know its hash", metadata=claimed)
    deployment.fold()

    for stranger in strangers:
        with pytest.raises(NotFound, match="never stored; its node has only the reference"):
            stranger.attachment(hash_of(RED))
    with pytest.raises(Unauthorized, match="may not read"):
        deployment.memory(token=issue("default", {"*": ["write"]})).attachment(hash_of(RED))
    assert post("add_attachment", issue("default", {"*": ["read"]}), base64="AAAA").status_code == 403
    assert "has the hash" in post("add_attachment", base64="AAAA", sha256=hash_of(RED)).json()["message"]
    with pytest.raises(InvalidInput, match="sha256"):
        memory.attachment("../secret")


def test_the_reply_s_type_follows_from_the_bytes_so_no_script_is_served(deployment, memory, post):
    svg = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
    memory.observe_messages([message_with(svg, RED, media_type="image/svg+xml")])
    deployment.fold()

    replies = [post("attachment", sha256=hash_of(image)) for image in (svg, RED)]

    assert [reply.headers["Content-Type"] for reply in replies] == ["application/octet-stream", "image/png"]
    assert (replies[0].content, replies[0].headers["X-Content-Type-Options"]) == (svg, "nosniff")


def test_an_image_may_be_larger_than_a_request_but_not_than_its_own_limit(deploy):
    deployment = deploy(max_request_bytes=50_000, max_attachment_bytes=100_000)
    memory, largest = deployment.memory(), os.urandom(100_000)
    show(memory, largest)
    for size in (100_001, 3_000_000):
        with pytest.raises(InvalidInput, match="TREEMEM_MAX_ATTACHMENT_BYTES"):
            show(memory, os.urandom(size))
    deployment.fold()

    assert (memory.attachment(hash_of(largest)), len(memory.nodes())) == (largest, 1)
    assert in_store(deployment) == {hash_of(largest)}


def test_a_message_is_stored_and_says_so_if_its_image_cannot_be(deployment, memory, post, caplog):
    show(memory, "A", RED)
    assert "keeps only the reference: the attachment is not valid Base64" in caplog.text
    deployment.fold()
    assert memory.attachment(hash_of(RED)) == RED

    archive = Path(deployment.settings.archive)
    archive.rename(archive.with_name("away"))
    archive.write_text("a file, where the folder should be")
    show(memory, BLUE)
    by_route = post("observe_messages", messages=[message_with(BLUE)]).json()
    assert "keeps only the reference: the archive cannot use" in caplog.text
    assert "the archive cannot use" in by_route["notices"][0]

    deployment.reconfigure(archive="")
    show(memory, BLUE)
    assert "TREEMEM_ARCHIVE is not set" in caplog.text
    deployment.fold()
    assert len(memory.nodes()) == 4


@pytest.mark.kafka
def test_a_client_that_writes_to_kafka_needs_no_api(deployment, memory, caplog, monkeypatch):
    monkeypatch.setenv("TREEMEM_KAFKA_TOPIC", deployment.name)
    for url in (None, f"http://127.0.0.1:{free_port()}", deployment.url):
        with Memory("alice", url, deployment.token, kafka=deployment.env["TREEMEM_KAFKA"]) as direct:
            show(direct, BLUE if url == deployment.url else RED)
    deployment.fold()

    no_api, api_down = [record.message for record in caplog.records if record.name == "treemem"]
    assert "only the reference: this client has no API" in no_api and "does not answer" in api_down
    assert (len(memory.nodes()), in_store(deployment)) == (3, {hash_of(BLUE)})
