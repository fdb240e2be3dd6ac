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

from treemem._transport import Transport, refusal, shown
from treemem_schemas.api.transfer import Export
from treemem_schemas.errors import InvalidInput, TreememError, Unavailable

# The API replays the whole space before it sends the first byte.
_REPLAY_SECONDS = 600.0


async def download(link: Transport, request: Export, file: str | os.PathLike[str] | BinaryIO) -> int:
    if isinstance(file, TextIOBase):
        raise InvalidInput("the file is open for text; open it with 'wb', or give its path")

    async def attempt(seconds: float) -> int:
        return await link.waiting.call(partial(_fetch, link, request, file, max(seconds, 1)))

    return await link._persist(attempt, link.settings.given.timeout)


def _fetch(link: Transport, request: Export, file: str | os.PathLike[str] | BinaryIO, seconds: float) -> int:
    url, size = link.settings.url, 0
    timeout = httpx.Timeout(seconds, read=max(seconds, _REPLAY_SECONDS))
    body, headers = request.model_dump_json(), link.settings.headers
    try:
        with (
            _opened(file) as out,
            httpx.stream(
                "POST", f"{url}/v1/export", content=body, headers=headers, timeout=timeout
            ) as answer,
        ):
            if answer.status_code != 200:
                raise refusal(url, answer)
            for chunk in answer.iter_bytes():
                out.write(chunk)
                size += len(chunk)
    except httpx.RequestError as error:
        cause = str(error) or type(error).__name__
        if size:  # what has gone down a pipe cannot be taken back, so this is not retried
            raise TreememError(f"the export broke off after {size} bytes ({cause}); run it again") from error
        raise Unavailable(f"the API at {shown(url)} does not answer: {cause}") from error
    return size


@contextmanager
def _opened(file: str | os.PathLike[str] | BinaryIO) -> Iterator[BinaryIO]:
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = Path(file)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device
            with path.open("wb") as out:
                yield out
            return
        path = path.resolve()
        draft = path.with_name(f".treemem-{token_hex(4)}.part")
        try:
            with open(draft, "xb", opener=partial(os.open, mode=0o600)) as out:
                yield out
                out.flush()
                os.fsync(out.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot write {os.fspath(file)}: {error.strerror}") from None
