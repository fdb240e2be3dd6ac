"""Destroys a tenant's keys, and takes what they protected out of the database too."""

import time
from datetime import UTC, datetime

from treemem_core.homes import served_checkpoints
from treemem_core.runtime import Runtime
from treemem_core.store import reads
from treemem_events.codec import encode
from treemem_events.control import KEY_DESTROYED, LEASE_SECONDS
from treemem_events.encryption.key_store import KeyStore
from treemem_schemas.events import ErasedAll
from treemem_schemas.writes import make_event


def destroy_keys(runtime: Runtime, store: KeyStore, tenant: str) -> tuple[int, int]:
    """Destroys a tenant's keys, erases its spaces, and returns how many there were of each.

    The erasures are sealed with a new key. Each makes the fold read its space again, now without the records
    that cannot be opened, and has upkeep blank any plain ones. It is safe to run again.
    """
    control = runtime.reader.control
    key_ids = control.state(max_age=0).key_ids.get(tenant, ())
    for key_id in key_ids:
        runtime.topics.append_control(
            KEY_DESTROYED, {"tenant": tenant, "id": key_id, "time": datetime.now(UTC)}
        )
    for key_id in control.state(max_age=0).destroyed_keys:
        store.delete(key_id)
    time.sleep(LEASE_SECONDS)  # after which no process uses those keys
    _fold_everything(runtime)
    spaces = spaces_of_tenant(runtime, tenant)
    erasures = [make_event(ErasedAll, tenant, {"space": space}) for space in spaces]
    runtime.writer.append([encode(erasure, runtime.settings.limits) for erasure in erasures])
    _fold_everything(runtime)
    return len(key_ids), len(spaces)


def spaces_of_tenant(runtime: Runtime, tenant: str) -> list[str]:
    """Returns the names of a tenant's spaces."""
    names: set[str] = set()
    for home in runtime.on_each_home():
        with home.database.read() as connection:
            names.update(reads.spaces_of_tenant(connection, tenant))
    return sorted(names)


def _fold_everything(runtime: Runtime) -> None:
    for home, checkpoint in served_checkpoints(runtime):
        home.tree_projection.catch_up(checkpoint.partition)
