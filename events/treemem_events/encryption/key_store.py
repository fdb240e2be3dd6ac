"""Stores the tenants' keys, each encrypted with the master key, in a folder or on S3.

    <topic>/<key's id>.<master key's id>.key

They are kept apart from the log and the archive, so that no backup of those holds a key.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from treemem_events.archive.stores import open_store
from treemem_events.encryption.cipher import Key
from treemem_schemas.errors import Halted, Unavailable

_SUFFIX = ".key"


class KeyStore:
    """Reads and writes the key files of one log. It writes with the first master key, and reads with any."""

    def __init__(self, location: str, topic: str, master_keys: Sequence[Key]) -> None:
        self._store = open_store(location, "TREEMEM_KEYS")
        self._topic = topic
        self._master_keys = master_keys

    def add(self, key: Key) -> None:
        """Stores a key durably."""
        master_key = self._master_keys[0]
        with _naming_the_store():
            self._store.create(
                self._file(key.id, master_key), master_key.encrypt(key.secret, key.id.encode())
            )

    def load(self, key_id: str) -> Key | None:
        """Returns a key, or None if it has no file. Raises `Halted` if no master key opens its file."""
        # The first is tried again, since a rotation may replace a file between two attempts.
        for master_key in (*self._master_keys, self._master_keys[0]):
            name = self._file(key_id, master_key)
            with suppress(FileNotFoundError), _naming_the_store():
                if not (secret := master_key.decrypt(self._store.read(name), key_id.encode())):
                    raise Halted(f"the file {name} in TREEMEM_KEYS is damaged; restore it from a backup")
                return Key(secret)
        self.check()
        return None

    def check(self) -> set[str]:
        """Returns the ids of the stored keys. Raises `Halted` if one needs a master key that is not set."""
        files, known = self._list(), {master_key.id for master_key in self._master_keys}
        stored = {key_id for key_id, _ in files.values()}
        if locked := stored - {key_id for key_id, master_id in files.values() if master_id in known}:
            raise Halted(
                f"TREEMEM_MASTER_KEY does not open the key {min(locked)} in TREEMEM_KEYS; set the right one, "
                "or during a rotation set the other as TREEMEM_FALLBACK_MASTER_KEY"
            )
        return stored

    def rotate(self) -> int:
        """Encrypts every key with the first master key alone, and returns how many files that replaced."""
        self.check()
        current = self._master_keys[0].id
        outdated = {name: key_id for name, (key_id, master) in self._list().items() if master != current}
        for name, key_id in outdated.items():
            if key := self.load(key_id):
                self.add(key)
                self.load(key_id)  # which reads the new file back
            with _naming_the_store():
                self._store.delete(name)
        return len(outdated)

    def delete(self, key_id: str) -> None:
        """Deletes every file of a key, including a draft that a crash has left."""
        with _naming_the_store():
            for name in self._store.list_files(self._topic):
                if name.startswith(f"{self._topic}/{key_id}."):
                    self._store.delete(name)

    def _list(self) -> dict[str, tuple[str, str]]:
        """Returns the id of the key and that of the master key for each file, by its name."""
        with _naming_the_store():
            names = [name for name in self._store.list_files(self._topic) if name.endswith(_SUFFIX)]
        ids = [name.rpartition("/")[2].removesuffix(_SUFFIX).partition(".") for name in names]
        return {name: (key_id, master_id) for name, (key_id, _, master_id) in zip(names, ids, strict=True)}

    def _file(self, key_id: str, master_key: Key) -> str:
        return f"{self._topic}/{key_id}.{master_key.id}{_SUFFIX}"


@contextmanager
def _naming_the_store() -> Iterator[None]:
    """Says in an outage's error that it is of the keys, since a file store takes itself for the archive."""
    try:
        yield
    except Halted:
        raise
    except Unavailable as error:
        raise Unavailable(
            str(error).replace("the archive", "the key store").replace("_ARCHIVE", "_KEYS")
        ) from None
