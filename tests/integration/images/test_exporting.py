"""A history carries its images."""

from base64 import encodebytes
from io import BytesIO

import orjson
import pytest

from support.images import base64_of, hash_of, in_store, png, show
from treemem import InvalidInput

RED, BLUE, GREEN = png("red"), png("blue"), png("green")


def exported(memory):
    memory.export(file := BytesIO())
    return file.getvalue()


def test_a_history_carries_the_images_that_were_not_erased(deployment, memory, post):
    deployment.keep_folding()
    memory.remember("No image yet")
    header = orjson.loads(exported(memory).splitlines()[0])
    assert (header["version"], "attachments" in header) == (1, False)
    in_lines = encodebytes(GREEN).decode()
    post("add_attachment", base64=in_lines)
    memory.observe("By hand", metadata={"attachments": [f"image/png;sha256:{hash_of(in_lines)}"]})
    show(memory, RED, "A")
    memory.erase(show(memory, RED, BLUE).id)
    history = exported(memory)
    copy = deployment.memory(token=deployment.tokens.issue("other", {"*": ["read", "write", "erase"]}))

    for damaged, cause in [
        (history.replace(base64_of(RED).encode(), base64_of(BLUE).encode()), "line 3: .* not match its hash"),
        (b"".join(history.splitlines(True)[:2]), "cut short"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            copy.import_file(BytesIO(damaged))
    assert copy.nodes() == []
    copy.import_file(BytesIO(history))

    assert [copy.attachment(hash_of(image)) for image in (RED, in_lines)] == [RED, GREEN]
    assert base64_of(BLUE).encode() not in history
    assert copy.import_file(BytesIO(history)).written == 0
    for client in (memory, copy):
        client.erase_all()
    deployment.upkeep()
    assert in_store(deployment) == set()
