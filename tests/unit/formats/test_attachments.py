"""The Base64 of attachments, and their files in a local store."""

from base64 import b64encode, encodebytes, urlsafe_b64encode
from hashlib import sha256

import pytest

from treemem_events.archive.stores import FolderStore
from treemem_events.blobs import SpaceBlobs, spaces_with_blobs
from treemem_events.codec.masking import mask
from treemem_schemas.api.attachments import GetAttachment
from treemem_schemas.attachments import check_size, references_in
from treemem_schemas.errors import Halted, InvalidInput
from treemem_schemas.fields import validated
from treemem_schemas.limits import MASKS, Limits
from treemem_schemas.position import Position

DATA = bytes(range(256))
START = Position.of(1, 0, 0)
FORMS = {
    "standard": b64encode(DATA).decode(),
    "lines": encodebytes(DATA).decode(),
    "unpadded": b64encode(DATA).decode().rstrip("="),
    "url_safe": urlsafe_b64encode(DATA).decode(),
}


@pytest.fixture
def blobs(tmp_path):
    return SpaceBlobs(FolderStore(tmp_path), "topic", "acme", "../公司/a")


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_each_form_of_base64_is_kept_under_the_hash_of_its_text(blobs, text):
    hash, size = blobs.add(text, START)

    assert (hash, size) == (sha256(text.encode()).hexdigest(), 256)
    assert (blobs.read(hash), blobs.read_base64(hash)) == (DATA, text)


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_the_limit_is_on_the_bytes(text):
    check_size(text, Limits(attachment_bytes=256))
    with pytest.raises(InvalidInput, match=r"is 256, over the limit of 255 \(TREEMEM_MAX_ATTACHMENT_BYTES"):
        check_size(text, Limits(attachment_bytes=255))


@pytest.mark.parametrize("text", ["", "A", "AA=A", "图片", "AAAA\ud800"])
def test_what_is_not_base64_is_refused_and_leaves_no_file(blobs, tmp_path, text):
    with pytest.raises(InvalidInput, match=r"not valid Base64|empty"):
        blobs.add(text, START)
    assert list(tmp_path.iterdir()) == []


def test_an_upload_replaces_older_ones_and_outlives_their_deletion(blobs, tmp_path):
    hash, _ = blobs.add(FORMS["standard"], START)
    (listed,) = blobs.uploads()
    blobs.add(FORMS["standard"], Position.of(1, 0, 5))
    assert [upload.log_end.offset for upload in blobs.uploads()] == [5]

    blobs.delete(listed)

    assert spaces_with_blobs(FolderStore(tmp_path), "topic") == [("acme", "../公司/a")]
    assert blobs.read(hash) == DATA


def test_a_damaged_file_is_not_served(blobs, tmp_path):
    hash, _ = blobs.add(FORMS["standard"], START)
    (tmp_path / blobs.uploads()[0].file).write_bytes(b"other")

    with pytest.raises(Halted, match="is damaged"):
        blobs.read(hash)


def test_masking_leaves_references_alone_and_anything_else_is_no_reference():
    hashes = [sha256(bytes(number)).hexdigest() for number in range(2000)] + ["4111111111111111" + "a" * 48]
    listed = [f"image/png;sha256:{hash}" for hash in hashes]
    metadata = {"attachments": [*listed, "https://example.com/a.png", 7, "image/png;sha256:../x"]}

    assert list(references_in(mask(metadata, MASKS))) == hashes
    assert references_in({"attachments": listed[0]}) == references_in(None) == {}


@pytest.mark.parametrize("text", ["zz", "A" * 64, "a" * 64 + "\n"])
def test_a_malformed_hash_is_refused_in_plain_words(text):
    with pytest.raises(InvalidInput, match="sha256: expected an attachment's hash, which is 64 hexadecimal"):
        validated(GetAttachment, {"space": "s", "sha256": text})
