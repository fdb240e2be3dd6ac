"""Queues writes on disk until treemem's log has them, so that no exit or outage loses one."""

import json
import logging
import os
import threading
import time
from pathlib import Path
from secrets import token_hex
from typing import Any

from .api import Api, ApiError, to_json

# A route, and the body to post to it.
Write = tuple[str, dict[str, Any]]
_SEND_TIMEOUT_SECONDS = 30
_FIRST_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 30
_INVALID_INPUT_STATUSES = (413, 422)
log = logging.getLogger(__name__)


def make_write(route: str, **body: Any) -> Write:
    """Returns a write with a new idempotency key, so that it is applied once however often it is sent."""
    return route, body | {"idempotency_key": token_hex(12)}


def warn_of_masking(space: str, reply: dict[str, Any]) -> str:
    """Logs the kinds of secret that the API masked in a write, and returns them as text."""
    if kinds := ", ".join(reply.get("masked", ())):
        log.warning(
            "treemem: the node %s of the space %r was stored with %s masked, which cannot be undone; "
            "the API's TREEMEM_MASK sets what is masked",
            reply["id"],
            space,
            kinds,
        )
    return kinds


class Outbox:
    """A folder of unsent writes, and a background thread that sends them while there are any.

    Each `.json` file holds the writes of one `put`, and its name sorts by time. Processes may share a folder.
    """

    def __init__(self, folder: Path, api: Api) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._api = folder, api
        self._changed = threading.Condition()
        self._flushes_requested = self._flushes_done = self._last_timestamp = 0
        self._is_sending = self._is_closed = False

    def put(self, *writes: Write) -> None:
        """Saves the writes durably, and starts sending them without waiting."""
        with self._changed:
            self._last_timestamp = max(time.time_ns(), self._last_timestamp + 1)
            draft = self._folder / f"{self._last_timestamp:020}-{token_hex(4)}.draft"
        with draft.open("wb") as file:
            file.write(to_json(writes))
            file.flush()
            os.fsync(file.fileno())
        draft.rename(draft.with_suffix(".json"))
        self.flush(0)

    def flush(self, timeout: float) -> None:
        """Asks for one more attempt at every file, whoever saved it, and waits up to `timeout` seconds."""
        with self._changed:
            self._flushes_requested = requested = self._flushes_requested + 1
            if not self._is_sending:
                try:
                    threading.Thread(target=self._send_until_done, name="treemem-outbox", daemon=True).start()
                except RuntimeError:
                    return  # Python 3.12 starts no thread at exit. The next start sends what is left.
                self._is_sending = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._flushes_done >= requested, timeout)

    def close(self, timeout: float) -> None:
        """Makes a last attempt for up to `timeout` seconds, and warns of any writes that are left."""
        self._is_closed = True
        self.flush(timeout)
        if unsent := len(list(self._folder.glob("*.json"))):
            log.warning("treemem: %d writes wait in %s, and are sent at the next start", unsent, self._folder)

    def _send_until_done(self) -> None:
        """Retries with back-off until all is sent or the outbox is closed, and no flush is waiting."""
        backoff = _FIRST_BACKOFF_SECONDS
        while True:
            requested = self._flushes_requested
            try:
                problem = self._send_all()
            except (ApiError, OSError) as error:
                problem = error
            if problem and backoff == _FIRST_BACKOFF_SECONDS:
                log.warning("treemem: writes are kept in %s for now: %s", self._folder, problem)
            with self._changed:
                self._flushes_done = requested
                self._changed.notify_all()
                if self._flushes_requested == requested:
                    if self._is_closed or not problem:
                        self._is_sending = False
                        return
                    self._changed.wait(backoff)
            backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS) if problem else _FIRST_BACKOFF_SECONDS

    def _send_all(self) -> Exception | None:
        """Sends every file, oldest first, and returns the error of a space that the token may not write to.

        Such a space keeps its files, and does not block the others.
        """
        forbidden: dict[str, ApiError] = {}
        for path in sorted(self._folder.glob("*.json")):
            try:
                self._send_file(path, forbidden)
            except FileNotFoundError:  # Another of Hermes's agents has sent it.
                continue
        return next(iter(forbidden.values()), None)

    def _send_file(self, path: Path, forbidden: dict[str, ApiError]) -> None:
        """Sends one file's writes and deletes it. A space that the API forbids is added to `forbidden`."""
        try:
            writes = [(route, body, body["space"]) for route, body in json.loads(path.read_bytes())]
        except (ValueError, LookupError, TypeError):
            return _set_aside(path, "the file is damaged")
        refusal = None
        for route, body, space in writes:
            if space in forbidden:
                return None
            try:
                warn_of_masking(space, self._api.post(route, body, _SEND_TIMEOUT_SECONDS))
            except ApiError as error:
                if error.status == 403:
                    forbidden[space] = error
                    return None
                if error.status not in _INVALID_INPUT_STATUSES:
                    raise
                refusal = str(error)
        return _set_aside(path, refusal) if refusal else path.unlink()


def _set_aside(path: Path, cause: str) -> None:
    """Renames a file that can never be sent to `.refused`, so that it is kept but not retried."""
    log.warning("treemem: a write is set aside as %s: %s", path.rename(path.with_suffix(".refused")), cause)
