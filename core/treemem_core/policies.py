"""The policies of tenants and spaces, which live in the control topic."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from treemem_events.reader import LogReader
from treemem_schemas.errors import InvalidInput, TreememError
from treemem_schemas.policy import PRESETS, Policy, parse_policy

POLICY_SET = "treemem.policy_set.v1"
STALE_SECONDS = 5.0
Scope = tuple[str, str | None]
_DEFAULT = Policy()


class Policies:
    """A space's own settings lie over its tenant's, which lie over the defaults."""

    def __init__(self, reader: LogReader, announce: Callable[[str, dict[str, Any]], None]) -> None:
        self._reader, self._announce = reader, announce
        self.settings: dict[Scope, dict[str, Any]] = {}
        self.offset, self._asked_at = 0, -STALE_SECONDS
        self._reading = threading.Lock()

    def of(self, tenant: str, space: str | None, own: dict[str, Any] | None = None) -> Policy:
        """As last read. `own` stands in for the scope's settings."""
        wider = self.settings.get((tenant, None), {}) if space else {}
        own = self.settings.get((tenant, space), {}) if own is None else own
        if not (wider or own):
            return _DEFAULT
        # What a later release has added is no reason to fail.
        return Policy.model_validate(wider | own)

    def lately(self, tenant: str, space: str) -> Policy:
        """For reads, which must not wait for Kafka: it is brought up to date in the background."""
        if time.monotonic() - self._asked_at > STALE_SECONDS and not self._reading.locked():
            self._asked_at = time.monotonic()
            threading.Thread(target=self._refresh_quietly, name="policies", daemon=True).start()
        return self.of(tenant, space)

    def refresh(self) -> None:
        with self._reading:
            events, self.offset = self._reader.read_control(self.offset)
            for data in (event["data"] for event in events if event["type"] == POLICY_SET):
                self.settings[data["tenant"], data["space"]] = data["settings"]

    def changed(self, scope: Scope, preset: str | None, changes: dict[str, Any]) -> dict[str, Any]:
        """A scope's settings with changes made. A preset starts afresh, and None takes a setting back."""
        self.refresh()
        start = self.settings.get(scope, {})
        if preset:  # in full, so that none of a tenant's settings shows through a space's preset
            start = Policy.model_validate(PRESETS[preset]).model_dump()
        own = {name: value for name, value in (start | changes).items() if value is not None}
        shares = own.keys() & {"base", "recency", "relevance"}
        if 0 < len(shares) < 3:
            raise InvalidInput("give base, recency and relevance together")
        parse_policy(dict.fromkeys(changes.keys() - Policy.model_fields.keys()) | own)
        return own

    def set(self, scope: Scope, settings: dict[str, Any], token_id: str, agent: str | None) -> None:
        by = {"token_id": token_id, "agent": agent, "time": datetime.now(UTC)}
        self._announce(POLICY_SET, {"tenant": scope[0], "space": scope[1], "settings": settings, **by})
        self.refresh()

    def close(self) -> None:
        self._asked_at = float("inf")

    def _refresh_quietly(self) -> None:
        with suppress(TreememError):
            self.refresh()
