"""Tracks which tokens have been issued and revoked, in the control topic, which outlives any database."""

import logging
import threading
from datetime import UTC, datetime
from typing import Any, Self

from treemem_events.archive.log import ArchivedLog
from treemem_events.reader import LogReader
from treemem_events.topics import Topics
from treemem_schemas.access import Access
from treemem_schemas.errors import TreememError, Unauthorized, Unavailable

TOKEN_ISSUED = "treemem.token_issued.v1"
TOKEN_REVOKED = "treemem.token_revoked.v1"
REFRESH_SECONDS = 1.0
log = logging.getLogger(__name__)


class Revocations:
    """Keeps a copy of the control topic's records of tokens, and appends new ones.

    Attributes:
        issued: The claims of each recorded token, by its id.
        revoked: When each revoked token was first revoked, by its id.
        first_attempt_done: Set once `follow` has tried to read the topic, whether or not it could.
    """

    def __init__(self, reader: LogReader, topics: Topics) -> None:
        self.issued: dict[str, dict[str, Any]] = {}
        self.revoked: dict[str, str] = {}
        self.first_attempt_done = threading.Event()
        self._reader = reader
        self._topics = topics
        self._offset = 0
        self._loaded = False
        self._why_not_loaded = "it is being read"

    def refresh(self) -> Self:
        """Reads the records that were appended since the last call."""
        events, self._offset = self._reader.read_control(self._offset)
        if self._offset == 0 and not self._loaded and isinstance(self._reader, ArchivedLog):
            events = self._reader.saved_control()  # Kafka has lost the topic, so use the archive's copy
        for event in events:
            if event["type"] == TOKEN_ISSUED:
                self.issued[event["data"]["id"]] = event["data"]
            elif event["type"] == TOKEN_REVOKED:
                self.revoked.setdefault(event["data"]["id"], event["data"]["time"])
        self._loaded = True
        return self

    def record(self, access: Access) -> None:
        """Records that a token was issued. The record holds its claims, and never the token itself."""
        expires = datetime.fromtimestamp(access.exp, UTC) if access.exp else None
        claims = access.model_dump(exclude={"jti", "exp"}) | {"expires": expires}
        self._topics.append_control(TOKEN_ISSUED, {"id": access.jti, "time": datetime.now(UTC), **claims})

    def revoke(self, token_id: str) -> None:
        """Records that a token is revoked. Each API refuses it from its next refresh on."""
        self._topics.append_control(TOKEN_REVOKED, {"id": token_id, "time": datetime.now(UTC)})

    def check(self, access: Access) -> None:
        """Raises `Unauthorized` for a revoked token, and `Unavailable` for any until the topic is read."""
        if not self._loaded:
            raise Unavailable(f"the API does not know yet which tokens are revoked: {self._why_not_loaded}")
        if access.jti in self.revoked:
            raise Unauthorized("the token has been revoked")

    def follow(self, stop: threading.Event) -> None:
        """Refreshes every `REFRESH_SECONDS` until `stop` is set.

        While Kafka is down no token can be revoked, so what was last read stays true.
        """
        while not stop.is_set():
            try:
                self.refresh()
            except TreememError as error:
                self._why_not_loaded = str(error)
            except Exception:
                log.exception("the control topic could not be read")
            self.first_attempt_done.set()
            stop.wait(REFRESH_SECONDS)
