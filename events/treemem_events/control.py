"""Keeps a recent copy of what the control topic says about epochs, databases, encryption keys and quotas.

A process trusts its copy for `LEASE_SECONDS`. Whoever makes a change that others must not miss appends it
to the control topic, and then waits that long.
"""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from treemem_events.epochs import (
    EPOCH_CLOSING,
    EPOCH_OPENED,
    GROWTH_ATTRIBUTE,
    Epoch,
    Growth,
    TopicHistory,
)
from treemem_events.placement import PARTITION_MOVED, Placement
from treemem_schemas.errors import Unavailable

ENCRYPTION_REQUIRED = "treemem.encryption_required.v1"
KEY_CREATED = "treemem.key_created.v1"
KEY_DESTROYED = "treemem.key_destroyed.v1"
QUOTA_SET = "treemem.quota_set.v1"
LEASE_SECONDS = 2.0
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Quota:
    """Limits what one tenant may write through the API. None means no limit."""

    stored_bytes: int | None = None
    events_per_second: int | None = None


@dataclass(frozen=True)
class ControlState:
    """What the control topic's events add up to."""

    epoch: Epoch | None = None
    """The latest epoch, or None if the log has not been created."""
    history: TopicHistory = field(default_factory=TopicHistory)
    is_closing: bool = False
    """Whether the latest epoch is about to end, at offsets that are not known yet."""
    placement: Placement = field(default_factory=Placement)
    requires_encryption: bool = False
    key_ids: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The ids of each tenant's keys, oldest first, without those that were destroyed."""
    destroyed_keys: Mapping[str, datetime] = field(default_factory=dict)
    """When each destroyed key was destroyed, by its id."""
    quotas: Mapping[str, Quota] = field(default_factory=dict)
    """The quota of each tenant that has one."""

    def has_key(self, key_id: str) -> bool:
        """Tells whether a key is one of a tenant's, and has not been destroyed."""
        return key_id in self._live_key_ids

    @cached_property
    def _live_key_ids(self) -> set[str]:
        return {key_id for key_ids in self.key_ids.values() for key_id in key_ids}

    def after(self, event: dict[str, Any]) -> "ControlState":
        """Returns the state after one more event."""
        event_type, data = event["type"], event["data"]
        if event_type == EPOCH_OPENED:
            return self._with_epoch(Epoch(**data), event.get(GROWTH_ATTRIBUTE))
        if event_type == EPOCH_CLOSING and Epoch(**data) == self.epoch:
            return replace(self, is_closing=True)
        if event_type == PARTITION_MOVED:
            return replace(self, placement=self.placement.after_move(data["partition"], data["database"]))
        if event_type == ENCRYPTION_REQUIRED:
            return replace(self, requires_encryption=True)
        if event_type == QUOTA_SET:
            quotas = {**self.quotas, data["tenant"]: Quota(data["stored_bytes"], data["events_per_second"])}
            return replace(self, quotas={tenant: one for tenant, one in quotas.items() if one != Quota()})
        if event_type not in (KEY_CREATED, KEY_DESTROYED):
            return self
        tenant, key_id = data["tenant"], data["id"]
        destroyed = self.destroyed_keys
        if event_type == KEY_DESTROYED:
            destroyed = {key_id: datetime.fromisoformat(data["time"]), **destroyed}
        known = dict.fromkeys([*self.key_ids.get(tenant, ()), key_id])
        live = tuple(one for one in known if one not in destroyed)
        return replace(self, key_ids={**self.key_ids, tenant: live}, destroyed_keys=destroyed)

    def _with_epoch(self, epoch: Epoch, offsets: dict[str, list[int]] | None) -> "ControlState":
        if self.epoch and epoch.number <= self.epoch.number:
            return self  # If two processes opened the same epoch, the first one counts.
        growths: tuple[Growth, ...] = ()
        placement = replace(self.placement, partitions=epoch.partitions)
        if self.epoch and offsets:
            placement = self.placement.grown_to(epoch.partitions)
            growths = (*self.history.growths, Growth(self.epoch, offsets["starts"], offsets["ends"]))
        return replace(
            self, epoch=epoch, history=TopicHistory(growths), is_closing=False, placement=placement
        )


class Control:
    """Reads the control topic when its copy is too old. It may be shared between threads."""

    def __init__(self, read: Callable[[int], tuple[list[dict[str, Any]], int]], timeout: float) -> None:
        self._read = read
        self._timeout = timeout
        self._lock = threading.Lock()
        self._offset = 0
        # The state, and the moment just before the read that gave it.
        self._copy = ControlState(), -math.inf

    def cached(self, max_age: float = LEASE_SECONDS) -> ControlState | None:
        """Returns the state without waiting, or None if the copy is older than `max_age` seconds."""
        state, read_at = self._copy
        return state if state.epoch and time.monotonic() - read_at < max_age else None

    def state(self, max_age: float = LEASE_SECONDS) -> ControlState:
        """Returns the state as it was at most `max_age` seconds before this call.

        With 0, it reads the whole topic again, and so also notices if that has been replaced.
        """
        asked_at = time.monotonic()
        if state := self.cached(max_age):
            return state
        if not self._lock.acquire(timeout=self._timeout):
            raise Unavailable("timed out waiting for the log's control topic to be read")
        try:
            state, read_at = self._copy
            if not state.epoch or read_at <= asked_at - max_age:
                read_at = time.monotonic()
                offset = self._offset if max_age else 0
                events, end = self._read(offset)
                if not 0 < offset <= end:
                    state = ControlState()
                for event in events:
                    state = state.after(event)
                self._copy, self._offset = (state, read_at), end
            return state
        finally:
            self._lock.release()

    def settled(self, max_age: float = LEASE_SECONDS) -> ControlState:
        """Returns the state as `state` does, but first waits for the next epoch if the latest is closing.

        So every record that existed before this call belongs to an epoch that the result knows.
        """
        deadline = time.monotonic() + self._timeout
        state = self.state(max_age)
        while state.is_closing:
            if time.monotonic() > deadline:
                raise Unavailable(
                    "the log is being repartitioned; if this lasts, start a dispatcher, "
                    "or run `treemem repartition` again"
                )
            time.sleep(_POLL_SECONDS)
            state = self.state(_POLL_SECONDS)
        return state
