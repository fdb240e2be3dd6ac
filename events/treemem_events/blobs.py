"""Keeps the bytes of attachments in the archive's store, beside the archive of the log.

    <topic>/blobs/spaces/<space's hash>.json                  the tenant and the name of a space
    <topic>/blobs/<space's hash>/<attachment's hash>/<file>   one upload of an attachment

Each upload is a new file, which replaces the older ones. Upkeep deletes only the files that it has listed,
so it never takes away an upload that arrives while it runs.
"""

import re
import time
from base64 import b64encode
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from secrets import token_hex
from typing import NamedTuple

import orjson

from treemem_events.archive.stores import FileStore
from treemem_events.encryption.blob_cipher import BlobCipher
from treemem_schemas import attachments
from treemem_schemas.errors import Halted, Unavailable
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position

_BYTES_SUFFIX = ".bin"
# Base64 that is not in the standard form is kept as text, since its hash cannot be had from the bytes.
_TEXT_SUFFIX = ".base64"
# This follows either of those in the name of an encrypted file.
_SEALED_SUFFIX = ".sealed"
_UPLOAD_NAME = re.compile(r".*/([0-9a-f]{64})/([0-9.]{22})_([0-9]+)_[^/]+")
_MAX_READ_ATTEMPTS = 5


class Upload(NamedTuple):
    """Describes the file of one upload."""

    file: str
    sha256: str
    log_end: Position
    """Where the space's partition ended then. The event that it was sent for lies there or later."""
    unix_time: int

    @property
    def is_complete(self) -> bool:
        """Whether the file is whole, and not a draft that is being written or that a crash has left."""
        return self.file.removesuffix(_SEALED_SUFFIX).endswith((_BYTES_SUFFIX, _TEXT_SUFFIX))


class SpaceBlobs:
    """Stores and reads the attachments of one space. It does not know which of them a node refers to."""

    def __init__(
        self, store: FileStore, topic: str, tenant: str, space: str, cipher: BlobCipher | None = None
    ) -> None:
        self._store = store
        self._cipher = cipher
        self.tenant, self.space = tenant, space
        # A name may hold any character, so it cannot be part of a path.
        space_hash = sha256(stream_key(tenant, space).encode()).hexdigest()
        self._folder = f"{topic}/blobs/{space_hash}"
        self._name_file = f"{_names_folder(topic)}/{space_hash}.json"

    def add(self, base64: str, log_end: Position) -> tuple[str, int]:
        """Stores an attachment, and returns its hash and its size. Raises `InvalidInput` for bad Base64."""
        data = attachments.decode(base64)
        hash, text = attachments.hash_of(base64), base64.encode()
        content, suffix = (data, _BYTES_SUFFIX) if b64encode(data) == text else (text, _TEXT_SUFFIX)
        name = f"{self._folder}/{hash}/{log_end}_{int(time.time())}_{token_hex(4)}{suffix}"
        self._store.create(self._name_file, orjson.dumps([self.tenant, self.space]))
        if sealed := self._seal(hash, content):
            name, content = name + _SEALED_SUFFIX, sealed
        self._store.create(name, content)
        for upload in self.uploads(hash):
            if upload.is_complete and upload.file < name:
                self.delete(upload)
        return hash, len(data)

    def read(self, hash: str) -> bytes | None:
        """Returns an attachment's bytes, or None if the store lacks them."""
        base64 = self.read_base64(hash)
        return None if base64 is None else attachments.decode(base64)

    def read_base64(self, hash: str) -> str | None:
        """Returns an attachment as it was sent, or None. Raises `Halted` if it does not match its hash."""
        for _ in range(_MAX_READ_ATTEMPTS):
            files = [upload.file for upload in self.uploads(hash) if upload.is_complete]
            if not files:
                return None
            with suppress(FileNotFoundError):  # a newer upload has replaced it since it was listed
                if (content := self._open(hash, files[-1])) is None:
                    return None
                is_bytes = files[-1].removesuffix(_SEALED_SUFFIX).endswith(_BYTES_SUFFIX)
                text = b64encode(content) if is_bytes else content
                if sha256(text).hexdigest() != hash:
                    raise Halted(f"the archive's file {files[-1]} is damaged")
                return text.decode()
        raise Unavailable("the attachment is being uploaded again")

    def uploads(self, hash: str | None = None) -> list[Upload]:
        """Lists the uploads of one attachment, oldest first, or those of all the space's attachments."""
        names = self._store.list_tree(f"{self._folder}/{hash}" if hash else self._folder)
        matches = filter(None, map(_UPLOAD_NAME.fullmatch, names))
        return [Upload(match[0], match[1], Position(match[2]), int(match[3])) for match in matches]

    def seal_plain_uploads(self) -> int:
        """Replaces each upload that is not encrypted with one that is, and returns how many those were."""
        count = 0
        for upload in self.uploads():
            if upload.is_complete and not upload.file.endswith(_SEALED_SUFFIX):
                with suppress(FileNotFoundError):  # it has been deleted since it was listed
                    if sealed := self._seal(upload.sha256, self._store.read(upload.file)):
                        self._store.create(upload.file + _SEALED_SUFFIX, sealed)
                        self.delete(upload)
                        count += 1
        return count

    def stored_bytes(self) -> int:
        """Returns the size of all the space's uploads together."""
        return self._store.tree_bytes(self._folder)

    def delete(self, upload: Upload) -> None:
        """Deletes an upload's file, and its folder if that was the last, since the folder shows the hash."""
        self._store.delete(upload.file)
        self._store.delete_folder_if_empty(f"{self._folder}/{upload.sha256}")

    def _seal(self, hash: str, content: bytes) -> bytes | None:
        return self._cipher.seal(self.tenant, content, f"{self._folder}/{hash}") if self._cipher else None

    def _open(self, hash: str, file: str) -> bytes | None:
        """Returns a file's content, or None if it is sealed with a key that has been destroyed."""
        content = self._store.read(file)
        if self._cipher and file.endswith(_SEALED_SUFFIX):
            return self._cipher.open(content, f"{self._folder}/{hash}")
        return content


def spaces_with_blobs(store: FileStore, topic: str) -> list[tuple[str, str]]:
    """Returns the tenant and name of each space that was ever sent an attachment, even one with no event."""
    names = [name for name in store.list_files(_names_folder(topic)) if name.endswith(".json")]
    return [_read_name_file(store, name) for name in names]


@lru_cache(maxsize=100_000)  # such a file never changes, and a quota's measurement asks for all of them
def _read_name_file(store: FileStore, name: str) -> tuple[str, str]:
    tenant, space = orjson.loads(store.read(name))
    return tenant, space


def _names_folder(topic: str) -> str:
    return f"{topic}/blobs/spaces"
