"""Implements the subcommands of `key`, which manage the keys that encrypt the log."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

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
        key = runtime.reader.keyring.sealing_key(tenant, runtime.reader.control.state())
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
    with _encrypted_log(check=False) as (runtime, store):
        runtime.settings.require("database_url")
        if tenant not in runtime.reader.control.state().key_ids:
            raise NotFound(f"the tenant {tenant!r} has never had a key")
        if not arguments.yes:
            spaces = pluralise(len(spaces_of_tenant(runtime, tenant)), "space")
            print(f"This erases {spaces} of {tenant!r} for good, and makes their backups unreadable.")
            print("Nothing was changed; to go ahead, add --yes.")
            return 1
        keys, erased = destroy_keys(runtime, store, tenant)
    print(f"Destroyed {pluralise(keys, 'key')}, and erased {pluralise(erased, 'space')}.")
    print("Delete any backup of TREEMEM_KEYS that was made before now.")
    return 0


@contextmanager
def _encrypted_log(check: bool = True) -> Iterator[tuple[Runtime, KeyStore]]:
    """Yields a runtime and its key store. With `check`, that store must have every key of the log."""
    logs.configure("key")
    with Runtime() as runtime:
        runtime.settings.require("kafka")
        if not (store := runtime.key_store):
            raise InvalidInput("this command needs TREEMEM_MASTER_KEY and TREEMEM_KEYS")
        runtime.reader.require_epoch()
        if check:
            runtime.reader.keyring.check(runtime.reader.control.state())
        yield runtime, store
