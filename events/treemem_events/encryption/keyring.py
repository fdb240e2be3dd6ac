"""Gives a server process the key of any tenant, and creates a tenant's key at its first write."""

import re
import threading
from collections.abc import Callable
from typing import Any

from treemem_events.control import KEY_CREATED, ControlState
from treemem_events.encryption.cipher import Key
from treemem_events.encryption.key_store import KeyStore
from treemem_schemas.errors import Halted

_KEY_ID = re.compile("[0-9a-f]{16}")
_NO_MASTER_KEY = "this log is encrypted, but TREEMEM_MASTER_KEY and TREEMEM_KEYS are not set"


class Keyring:
    """Implements `SealingKeys` on a key store. Without a store, it seals nothing and opens nothing.

    The control topic says which keys each tenant has, so a lost file is noticed, and is never replaced
    by a new key. `append_control(type, data)` adds an event to that topic.
    """

    def __init__(
        self,
        store: KeyStore | None = None,
        append_control: Callable[[str, dict[str, Any]], None] | None = None,
    ) -> None:
        self.store = store
        self._append_control = append_control
        self._loaded: dict[str, Key] = {}
        self._created: dict[str, Key] = {}  # by tenant, since a copy of the control topic may lack them
        self._create_lock = threading.Lock()

    def sealing_key(self, tenant: str, state: ControlState) -> Key | None:
        """Returns the tenant's key, after creating it if need be. Raises `Halted` if it cannot be had."""
        if not (self.store and self._append_control):
            self.check(state)
            return None
        if key_ids := state.key_ids.get(tenant):
            return self.opening_key(key_ids[0], state)
        with self._create_lock:
            key = self._created.get(tenant)
            if not key or key.id in state.destroyed_keys:
                self.check(state)
                key = Key.generate()
                self.store.add(key)
                self._append_control(KEY_CREATED, {"tenant": tenant, "id": key.id})
                self._created[tenant] = key
            return key

    def opening_key(self, key_id: str, state: ControlState) -> Key | None:
        """Returns the key with this id, or None if it was destroyed or was never this log's.

        Raises `Halted` if the log has such a key, and this process cannot get it.
        """
        if key_id in state.destroyed_keys or not _KEY_ID.fullmatch(key_id):
            return None
        if not self.store:
            if state.key_ids:
                raise Halted(_NO_MASTER_KEY)
            return None
        if key := self._loaded.get(key_id) or self.store.load(key_id):
            self._loaded[key_id] = key
        else:
            _require_stored({key_id}, state)
        return key

    def check(self, state: ControlState) -> None:
        """Raises `Halted` unless this process can get every key that the log needs."""
        if self.store:
            _require_stored(
                {one for ids in state.key_ids.values() for one in ids} - self.store.check(), state
            )
        elif state.requires_encryption:
            raise Halted(_NO_MASTER_KEY)


def _require_stored(missing_ids: set[str], state: ControlState) -> None:
    """Raises `Halted` if one of these keys, which have no file, is a key of the log."""
    for tenant, key_ids in state.key_ids.items() if missing_ids else ():
        if lost := missing_ids.intersection(key_ids):
            raise Halted(
                f"TREEMEM_KEYS lacks the key {min(lost)} of the tenant {tenant!r}; "
                "set the right folder, or restore the file from a backup"
            )
