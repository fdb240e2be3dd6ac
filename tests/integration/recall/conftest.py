"""Runs the tests of ranking on both kinds of index."""

import os
from unittest.mock import patch

import pytest

from support.caching import share_default_model
from support.deployment import serving
from treemem_core.runtime import Runtime
from treemem_core.search.cached_index import CachedIndex
from treemem_core.settings import Settings

_OF_RANKING = ("asking", "finding", "hops", "index", "scoring", "todays_truth", "typed_queries")


def pytest_generate_tests(metafunc):
    if metafunc.definition.path.stem.removeprefix("test_") in _OF_RANKING:
        metafunc.parametrize("index_kind", ["in memory", "packed"], indirect=True)


@pytest.fixture(autouse=True)
def index_kind(request, monkeypatch):
    """With "packed", every API in this process packs each index, however small, and never unpacks it."""
    if (kind := getattr(request, "param", None)) == "packed":
        monkeypatch.setattr(CachedIndex, "_packed_capacity", lambda *_: 1)
        monkeypatch.setattr(CachedIndex, "could_be_unpacked", False)
    return kind


@pytest.fixture(scope="package")
def api_in_this_process(stack):
    share_default_model()
    with patch.dict(os.environ, stack.env):
        settings = Settings.from_env()
    with Runtime(settings) as runtime, serving(runtime) as url:
        yield url


@pytest.fixture
def connect(connect, index_kind, request):
    """The shared stack's API cannot be told to pack, so a packed test reads through one of its own."""
    if index_kind != "packed":
        return connect
    url = request.getfixturevalue("api_in_this_process")
    return lambda *name, **arguments: connect(*name, **{"url": url} | arguments)
