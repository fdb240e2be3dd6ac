"""Reads and changes the policies of tenants and spaces, which are stored in the control topic."""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from treemem_core.tree.weights import DEFAULT_POLICY
from treemem_events.archive.log import ArchivedLog
from treemem_events.reader import LogReader
from treemem_schemas.errors import InvalidInput, TreememError, Unavailable
from treemem_schemas.policy import EXTRACTION_SETTINGS, PRESETS, Policy, parse_policy

POLICY_SET = "treemem.policy_set.v1"
REFRESH_SECONDS = 5.0
# How long a refresh waits for another thread's refresh. The log reader has a timeout of its own.
LOCK_TIMEOUT_SECONDS = 10.0
_WEIGHT_COEFFICIENTS = {"base", "recency", "relevance"}
log = logging.getLogger(__name__)

PolicyScope = tuple[str, str | None]
"""A tenant and one of its spaces, or a tenant and None for all of its spaces."""


class Policies:
    """Keeps a copy of every policy in memory, so that reads need Kafka only until it is first loaded.

    A space's settings override its tenant's, which override the defaults. A long-lived process keeps the
    copy up to date with `follow`, or calls `refresh` before it acts on a policy.
    """

    def __init__(self, reader: LogReader, append_control: Callable[[str, dict[str, Any]], None]) -> None:
        """Starts with no policy loaded. `append_control(type, data)` adds a record to the control topic."""
        self._reader = reader
        self._append_control = append_control
        self._settings: dict[PolicyScope, dict[str, Any]] = {}
        self._offset = 0
        self._loaded = False
        self._refresh_lock = threading.Lock()

    def current(self, tenant: str, space: str) -> Policy:
        """Returns a space's policy as of the last refresh, and refreshes first if there has been none.

        Raises:
            Unavailable: The control topic has never been read, and cannot be now. Answering with the
                default policy would give wrong weights in silence.
        """
        if not self._loaded:
            self.refresh()
        return _merge(self._settings.get((tenant, None), {}), self._settings.get((tenant, space), {}))

    def preview(self, space: str, scope: PolicyScope, settings: dict[str, Any]) -> Policy:
        """Returns the policy that a space would have if `scope`, itself or its tenant, had these settings."""
        tenant, scope_space = scope
        if scope_space is None:
            return _merge(settings, self._settings.get((tenant, space), {}))
        return _merge(self._settings.get((tenant, None), {}), settings)

    def refresh(self) -> None:
        """Reads the changes that were appended since the last call. Raises `Unavailable` if it cannot."""
        if not self._refresh_lock.acquire(timeout=LOCK_TIMEOUT_SECONDS):
            raise Unavailable("timed out waiting for the policies to be read from the control topic")
        try:
            events, self._offset = self._reader.read_control(self._offset)
            if self._offset == 0 and not self._loaded and isinstance(self._reader, ArchivedLog):
                events = self._reader.saved_control()  # Kafka has lost the topic, so use the archive's copy
            for data in (event["data"] for event in events if event["type"] == POLICY_SET):
                scope = (data["tenant"], data["space"])
                extraction = data.get("extraction", _extraction_settings(self._settings.get(scope, {})))
                self._settings[scope] = data["settings"] | extraction
            self._loaded = True
        finally:
            self._refresh_lock.release()

    def follow(self, stop: threading.Event) -> None:
        """Refreshes every `REFRESH_SECONDS` until `stop` is set."""
        while not stop.is_set():
            try:
                self.refresh()
            except TreememError:
                pass  # while Kafka is down no policy can change, so what was last read stays true
            except Exception:
                log.exception("the policies could not be read")
            stop.wait(REFRESH_SECONDS)

    def settings_after(
        self, scope: PolicyScope, preset: str | None, changes: dict[str, Any]
    ) -> dict[str, Any]:
        """Returns the settings that a scope would have after some changes, and stores nothing.

        A `preset` replaces all the scope's earlier settings but those for extraction. A value of None in
        `changes` removes a setting. Raises `InvalidInput` if the result is not a valid policy.
        """
        self.refresh()
        base = self._settings.get(scope, {})
        if preset:
            # Every field is spelled out, so that none of a tenant's settings shows through a space's preset.
            from_preset = Policy.model_validate(PRESETS[preset]).model_dump(exclude=set(EXTRACTION_SETTINGS))
            base = from_preset | _extraction_settings(base)
        settings = {name: value for name, value in (base | changes).items() if value is not None}
        if 0 < len(settings.keys() & _WEIGHT_COEFFICIENTS) < len(_WEIGHT_COEFFICIENTS):
            raise InvalidInput("give base, recency and relevance together")
        # This validates. An unknown name is refused even if the change only removes it.
        parse_policy(dict.fromkeys(changes.keys() - Policy.model_fields.keys()) | settings)
        return settings

    def set(self, scope: PolicyScope, settings: dict[str, Any], token_id: str, agent: str | None) -> None:
        """Replaces a scope's settings, and records which token and agent did so.

        Release 0.1.0 refuses to change a policy whose `settings` hold a name that it does not know. So the
        settings for extraction go under a key of their own, and a record without that key leaves them alone.
        """
        tenant, space = scope
        author = {"token_id": token_id, "agent": agent, "time": datetime.now(UTC)}
        extraction = _extraction_settings(settings)
        record = {"settings": {name: value for name, value in settings.items() if name not in extraction}}
        if extraction != _extraction_settings(self._settings.get(scope, {})):
            record["extraction"] = extraction
        self._append_control(POLICY_SET, {"tenant": tenant, "space": space, **record, **author})
        self.refresh()

    def close(self) -> None:
        """Does nothing. `Runtime` closes every object that it makes, and this one owns no resource."""


def _extraction_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in EXTRACTION_SETTINGS}


def _merge(tenant_settings: dict[str, Any], space_settings: dict[str, Any]) -> Policy:
    """Returns the policy that these settings make. One that only a later release knows is ignored."""
    if not tenant_settings and not space_settings:
        return DEFAULT_POLICY
    return Policy.model_validate(tenant_settings | space_settings)
