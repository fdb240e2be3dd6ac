"""Implements the subcommands of `key`, which manage the keys that encrypt the log."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from treemem_cli.output import pluralise
from treemem_cli.tenant import checked_tenant
from treemem_core import logs
from treemem_core.key_destruction import destroy_keys, spaces_of_tenant
from treemem_core.runtime import Runtime
from treemem_events.encryption.key_store import KeyStore
from treemem_schemas.errors import InvalidInput, NotFound
from treemem_workers.jobs.segments import seal_old_segments


def show(arguments: Namespace) -> None:
    """Prints a tenant's key, which it creates if the tenant has none yet."""
    tenant = checked_tenant(arguments.tenant)
    with _encrypted_log() as (runtime, _):
        state = runtime.reader.control.state()
        key = runtime.reader.keyring.sealing_key(tenant, state)
    if not state.key_ids.get(tenant):
        print(f"The tenant {tenant!r} had no key, so this one is new.", file=sys.stderr)
    assert key, "a keyring with a store always gives a key"
    print(key.to_text())


def rotate(_: Namespace) -> None:
    """Encrypts every tenant's key with the present master key, so that the fallback is no longer needed."""
    with _encrypted_log() as (_runtime, store):
        count = store.rotate()
    print(f"Encrypted {pluralise(count, 'key')} again. TREEMEM_MASTER_KEY now opens every key by itself.")


def seal_archive(_: Namespace) -> None:
    """Seals the records and attachments that the archive holds plain."""
    with _encrypted_log() as (runtime, _store):
        runtime.settings.require("database_url", "archive")
        segments = seal_old_segments(runtime)
        uploads = sum(blobs.seal_plain_uploads() for blobs in runtime.archive.spaces_with_blobs())
    print(f"Sealed {pluralise(segments, 'segment')} and {pluralise(uploads, 'attachment')}.")


def destroy(arguments: Namespace) -> int:
    """Destroys a tenant's keys and erases its spaces. Without `--yes`, only says so, and returns 1."""
    tenant = checked_tenant(arguments.tenant)
    with _encrypted_log(may_lack=tenant) as (runtime, store):
        runtime.settings.require("database_url")
        if tenant not in runtime.reader.control.state().key_ids:
            raise NotFound(f"the tenant {tenant!r} has never had a key")
        if set(runtime.reader.control.state().key_ids[tenant]) - store.check():
            print(f"TREEMEM_KEYS lacks the key of {tenant!r}. Unless it is lost, that is the wrong folder.")
        if not arguments.yes:
            spaces = pluralise(len(spaces_of_tenant(runtime, tenant)), "space")
            print(f"This erases {spaces} of {tenant!r} for good, and makes their backups unreadable.")
            print("Nothing was changed; to go ahead, add --yes.")
            return 1
        keys, erased = destroy_keys(runtime, store, tenant)
    print(f"Destroyed {pluralise(keys, 'key')}, and erased {pluralise(erased, 'space')}.")
    print("Records that were never sealed stay in the log until the next upkeep.")
    print("Delete any backup of TREEMEM_KEYS that was made before now.")
    return 0


@contextmanager
def _encrypted_log(may_lack: str | None = None) -> Iterator[tuple[Runtime, KeyStore]]:
    """Yields a runtime and its key store. That must have every key, except those of the tenant `may_lack`."""
    logs.configure("key")
    with Runtime() as runtime:
        runtime.settings.require("kafka")
        if not (store := runtime.key_store):
            raise InvalidInput("this command needs TREEMEM_MASTER_KEY and TREEMEM_KEYS")
        runtime.reader.require_epoch()
        state = runtime.reader.control.state()
        needed = {tenant: ids for tenant, ids in state.key_ids.items() if tenant != may_lack}
        runtime.reader.keyring.check(replace(state, key_ids=needed))
        yield runtime, store
