"""Which tokens have been issued and revoked. That is in the control topic, so it outlives any database."""

import logging
import threading
from datetime import UTC, datetime
from typing import Any

from treemem_core.runtime import Runtime
from treemem_schemas.access import Access
from treemem_schemas.errors import TreememError, Unauthorized, Unavailable

ISSUED, REVOKED = "treemem.token_issued.v1", "treemem.token_revoked.v1"
TAIL_SECONDS = 1.0
log = logging.getLogger(__name__)


class Revocations:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.issued: dict[str, dict[str, Any]] = {}
        self.revoked: dict[str, str] = {}
        self._offset = 0
        self._unread: str | None = "it is being read"
        self.tried, self._stop = threading.Event(), threading.Event()

    def refresh(self) -> "Revocations":
        events, self._offset = self._runtime.reader.read_control(self._offset)
        if not self._offset and self._unread and self._runtime.settings.archive:  # Kafka's data is lost
            events = self._runtime.archive.saved_control()
        for event in events:
            if event["type"] == ISSUED:
                self.issued[event["data"]["id"]] = event["data"]
            elif event["type"] == REVOKED:
                self.revoked.setdefault(event["data"]["id"], event["data"]["time"])
        self._unread = None
        return self

    def record(self, access: Access) -> None:
        """Its claims, and never the token itself."""
        expires = access.exp and datetime.fromtimestamp(access.exp, UTC)
        claims = access.model_dump(exclude={"jti", "exp"}) | {"expires": expires}
        self._runtime.topics.append_control(ISSUED, {"id": access.jti, "time": datetime.now(UTC), **claims})

    def revoke(self, token_id: str) -> None:
        self._runtime.topics.append_control(REVOKED, {"id": token_id, "time": datetime.now(UTC)})

    def check(self, access: Access) -> None:
        if self._unread:
            raise Unavailable(f"the API does not know yet which tokens are revoked: {self._unread}")
        if access.jti in self.revoked:
            raise Unauthorized("the token has been revoked")

    def tail(self) -> None:
        """Until `close`. While Kafka is away nothing can be revoked, so what was last read holds."""
        while not self._stop.is_set():
            try:
                self.refresh()
            except TreememError as error:
                self._unread = self._unread and str(error)
            except Exception:
                log.exception("the control topic could not be read")
            self.tried.set()
            self._stop.wait(TAIL_SECONDS)

    def close(self) -> None:
        self._stop.set()
