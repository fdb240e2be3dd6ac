"""Shares what is slow to load, and never changes, among all the tests of a process."""

import os
from functools import cache, lru_cache

import httpx._transports.default as transports

_create_ssl_context = transports.create_ssl_context
_LARGE_TOKENIZER_BYTES = 2**20


def share_certificates():
    """Each HTTP client would otherwise parse all of the system's certificates again."""

    @cache
    def context(_file, _folder, **options):
        return _create_ssl_context(**options)

    transports.create_ssl_context = lambda **options: context(
        os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"), **options
    )


@cache
def share_default_model():
    """Each deployment would otherwise spend seconds on the model's tokenizer. Tests' own models are tiny."""
    from treemem_core.models import onnx

    load = onnx.Network
    shared = lru_cache(maxsize=4)(load)
    onnx.Network = lambda files, *arguments: (
        shared if files.tokenizer.stat().st_size > _LARGE_TOKENIZER_BYTES else load
    )(files, *arguments)
