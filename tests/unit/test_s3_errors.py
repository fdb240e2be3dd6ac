"""The archive's errors on S3, against a server that gives S3's documented error replies."""

import pytest

from support.stand_ins import http_server, use_dummy_aws
from treemem_events.archive.stores import open_store
from treemem_schemas.errors import InvalidInput, Unavailable


@pytest.fixture
def error(monkeypatch):
    """The code that the server answers with. Its endpoint is `http://`, and AWS_ALLOW_HTTP is not set."""
    error = {"code": "NoSuchBucket"}
    with http_server(
        lambda *_: (404, f"<?xml version='1.0'?>\n<Error><Code>{error['code']}</Code></Error>")
    ) as url:
        use_dummy_aws(monkeypatch, url)
        yield error


@pytest.mark.parametrize("call", [("create", "a", b"x"), ("read", "a"), ("list_files", "a"), ("delete", "a")])
def test_a_missing_bucket_is_named(error, call):
    with pytest.raises(Unavailable, match="bucket logs does not exist"):
        getattr(open_store("s3://logs/treemem"), call[0])(*call[1:])


def test_a_missing_file_is_not_an_outage_unless_it_was_to_be_written(error):
    error["code"] = "NoSuchKey"
    store = open_store("s3://logs/treemem")

    store.delete("a")
    with pytest.raises(FileNotFoundError):
        store.read("a")
    with pytest.raises(Unavailable, match="cannot use a"):
        store.create("a", b"x")


def test_an_http_endpoint_is_refused_by_name_if_the_operator_forbids_http(error, monkeypatch):
    monkeypatch.setenv("AWS_ALLOW_HTTP", "false")

    with pytest.raises(InvalidInput, match="AWS_ENDPOINT_URL is an http:// address, which AWS_ALLOW_HTTP"):
        open_store("s3://logs/treemem")
