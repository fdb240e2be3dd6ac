"""Streams an export from the API into a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import TextIOBase
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

import httpx

from treemem._transport import Transport, error_from_response, without_credentials
from treemem_schemas.api import Export
from treemem_schemas.errors import InvalidInput, TreememError, Unavailable

File = str | os.PathLike[str] | BinaryIO
# The API replays the whole space before it sends the first byte.
_REPLAY_TIMEOUT_SECONDS = 600.0


async def download(transport: Transport, request: Export, file: File) -> int:
    """Writes an export to the file, and returns its size in bytes. It retries until the first byte comes."""
    if isinstance(file, TextIOBase):
        raise InvalidInput("the file is open for text; open it with 'wb', or give its path")

    async def attempt(timeout: float) -> int:
        return await transport.backend.call(partial(_fetch, transport, request, file, max(timeout, 1)))

    return await transport.retry(attempt, transport.settings.timeout)


def _fetch(transport: Transport, request: Export, file: File, seconds: float) -> int:
    """Makes one blocking attempt at the download."""
    url, size = transport.settings.url, 0
    timeout = httpx.Timeout(seconds, read=max(seconds, _REPLAY_TIMEOUT_SECONDS))
    body, headers = request.model_dump_json(), transport.settings.headers
    try:
        with (
            open_output(file) as output,
            httpx.stream("POST", f"{url}/v1/export", content=body, headers=headers, timeout=timeout) as reply,
        ):
            if reply.status_code != 200:
                raise error_from_response(url, reply)
            for chunk in reply.iter_bytes():
                output.write(chunk)
                size += len(chunk)
    except httpx.RequestError as error:
        cause = str(error) or type(error).__name__
        if size:  # Bytes that have gone down a pipe cannot be taken back, so this error is not retried.
            raise TreememError(f"the export broke off after {size} bytes ({cause}); run it again") from error
        raise Unavailable(f"the API at {without_credentials(url)} does not answer: {cause}") from error
    return size


@contextmanager
def open_output(file: File) -> Iterator[BinaryIO]:
    """Opens the file for writing. A regular file is replaced atomically, and only its owner may read it."""
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = Path(file)
    try:
        if path.exists() and not path.is_file():  # It is a pipe or a device.
            with path.open("wb") as output:
                yield output
            return
        path = path.resolve()
        temporary = path.with_name(f".treemem-{token_hex(4)}.part")
        try:
            with open(temporary, "xb", opener=partial(os.open, mode=0o600)) as output:
                yield output
                output.flush()
                os.fsync(output.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot write {os.fspath(file)}: {error.strerror}") from None
