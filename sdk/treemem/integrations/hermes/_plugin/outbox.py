"""Writes on their way to treemem. Each is on disk until the log has it, so no exit or outage loses one."""

import json
import logging
import os
import threading
import time
from pathlib import Path
from secrets import token_hex
from typing import Any

from .api import Api, Failure, encoded

Write = tuple[str, dict[str, Any]]
_SEND_SECONDS, _FIRST_PAUSE, _LONGEST_PAUSE = 30, 0.5, 30
_INVALID = (413, 422)
log = logging.getLogger(__name__)


def keyed(route: str, **body: Any) -> Write:
    """With a key, a write is applied once, however often and by however many processes it is sent."""
    return route, body | {"idempotency_key": token_hex(12)}


class Outbox:
    def __init__(self, folder: Path, api: Api) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._api = folder, api
        self._changed = threading.Condition()
        self._asked = self._tried = self._stamp = 0
        self._sending = self._closed = False

    def put(self, *writes: Write) -> None:
        with self._changed:
            self._stamp = max(time.time_ns(), self._stamp + 1)
            draft = self._folder / f"{self._stamp:020}-{token_hex(4)}.draft"
        with draft.open("wb") as file:
            file.write(encoded(writes))
            file.flush()
            os.fsync(file.fileno())
        draft.rename(draft.with_suffix(".json"))
        self.flush(0)

    def flush(self, seconds: float) -> None:
        """Has all that is on disk tried once more, an earlier process's too, and waits so long for that."""
        with self._changed:
            self._asked = asked = self._asked + 1
            if not self._sending:
                try:
                    threading.Thread(target=self._run, name="treemem-outbox", daemon=True).start()
                except RuntimeError:
                    return  # Python 3.12 starts no thread at exit; the next start sends what is left
                self._sending = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._tried >= asked, seconds)

    def close(self, seconds: float) -> None:
        self._closed = True
        self.flush(seconds)
        if left := len(list(self._folder.glob("*.json"))):
            log.warning("treemem: %d writes wait in %s, and are sent at the next start", left, self._folder)

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            asked = self._asked
            try:
                problem = self._send_all()
            except (Failure, OSError) as error:
                problem = error
            if problem and pause == _FIRST_PAUSE:
                log.warning("treemem: writes are kept in %s for now: %s", self._folder, problem)
            with self._changed:
                self._tried = asked
                self._changed.notify_all()
                if self._asked == asked:
                    if self._closed or not problem:
                        self._sending = False
                        return
                    self._changed.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE) if problem else _FIRST_PAUSE

    def _send_all(self) -> Exception | None:
        """Oldest first. A space that the token may not write to holds up no other."""
        forbidden: dict[str, Failure] = {}
        for path in sorted(self._folder.glob("*.json")):
            try:
                self._send(path, forbidden)
            except FileNotFoundError:  # another of Hermes's agents has sent it
                continue
        return next(iter(forbidden.values()), None)

    def _send(self, path: Path, forbidden: dict[str, Failure]) -> None:
        try:
            writes = [(route, body, body["space"]) for route, body in json.loads(path.read_bytes())]
        except (ValueError, LookupError, TypeError):
            return _set_aside(path, "the file is damaged")
        refusal = None
        for route, body, space in writes:
            if space in forbidden:
                return None
            try:
                self._api.post(route, body, _SEND_SECONDS)
            except Failure as failure:
                if failure.status == 403:
                    forbidden[space] = failure
                    return None
                if failure.status not in _INVALID:
                    raise
                refusal = str(failure)
        return _set_aside(path, refusal) if refusal else path.unlink()


def _set_aside(path: Path, cause: str) -> None:
    log.warning("treemem: a write is set aside as %s: %s", path.rename(path.with_suffix(".refused")), cause)
