"""Reads a document for the API, in a child process unless it is a short text.

A damaged or hostile file can then crash its reader, or run it out of time or memory, and the API goes on.
"""

import pickle
import resource
import subprocess
import sys
from collections.abc import Mapping
from io import BytesIO
from typing import Any

from treemem._files.documents.document import Document
from treemem._files.documents.source import DocumentOptions
from treemem_schemas.errors import InvalidInput
from treemem_schemas.limits import KIB, MIB, Limits

DEADLINE_SECONDS = 120
_MAX_MEMORY_BYTES = 2048 * MIB
_MAX_SHORT_BYTES = 64 * KIB


def read_document(
    data: bytes, options: DocumentOptions, tenant: str, write_params: Mapping[str, Any], limits: Limits
) -> Document:
    """Returns the document in a file's bytes, or raises `InvalidInput`. It blocks."""
    arguments = (BytesIO(data), options, tenant, write_params, limits)
    if len(data) <= _MAX_SHORT_BYTES and b"%PDF" not in data:
        return Document(*arguments)
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps(arguments),
            capture_output=True,
            timeout=DEADLINE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InvalidInput(f"the document took over {DEADLINE_SECONDS} seconds to read; split it") from None
    if child.returncode:
        raise InvalidInput("the document's reader crashed or ran out of memory; the file may be damaged")
    result: Document | str = pickle.loads(child.stdout)
    if isinstance(result, str):
        raise InvalidInput(result)
    return result


def _answer_parent() -> None:
    """Reads `Document`'s arguments from standard input, and writes out the document or its fault."""
    if sys.platform == "linux":  # macOS does not enforce this limit
        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        if ceiling == resource.RLIM_INFINITY or ceiling > _MAX_MEMORY_BYTES:
            resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, ceiling))
    try:
        result: Document | str = Document(*pickle.load(sys.stdin.buffer))
    except InvalidInput as error:
        result = str(error)
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _answer_parent()
