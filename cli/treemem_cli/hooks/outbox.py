"""Keeps captured events on disk until treemem's log has them, so that an outage loses none."""

import fcntl
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from treemem_schemas.errors import Unavailable

MAX_BYTES = 64 * 2**20
# A small file counts as a block, which also bounds the number of files.
_BLOCK_BYTES = 4096
_MAX_LOG_BYTES = 2**20


class Outbox:
    """A private folder with one file for each unsent event. The files' names sort by time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log_file = folder / "hooks.log"

    def put(self, event: dict[str, Any]) -> None:
        """Saves an event. Raises `Unavailable` if the outbox is full."""
        # A terminal can leave half of an emoji in a text, for which the API would refuse the whole text.
        content = json.dumps(event, ensure_ascii=False).encode(errors="replace")
        self._make_folder()
        if self._size() + len(content) > MAX_BYTES:
            raise Unavailable(f"this event is not captured, because {self.folder} is full")
        draft = self.folder / f"{time.time_ns():020}-{os.getpid()}.draft"
        draft.write_bytes(content)
        draft.rename(draft.with_suffix(".json"))

    def waiting(self) -> list[Path]:
        """Returns the files of the unsent events, oldest first."""
        return sorted(self.folder.glob("*.json"))

    def lock(self, name: str, wait: bool) -> BinaryIO:
        """Takes a lock, which lasts until every process has closed the file that is returned.

        Raises:
            BlockingIOError: Another process has the lock, and `wait` is false.
        """
        self._make_folder()
        file = (self.folder / f"{name}.lock").open("wb")
        try:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            file.close()
            raise
        return file

    def open_log(self) -> BinaryIO:
        """Opens the log of the background processes for appending. A long one is begun afresh."""
        self._make_folder()
        if self.log_file.exists() and self.log_file.stat().st_size > _MAX_LOG_BYTES:
            self.log_file.unlink(missing_ok=True)
        return self.log_file.open("ab")

    def _make_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _size(self) -> int:
        total = 0
        with os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # It has just been sent.
                    total += max(entry.stat().st_size, _BLOCK_BYTES)
        return total
