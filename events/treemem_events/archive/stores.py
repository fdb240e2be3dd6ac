"""Where the archive's files are. A file is written once, whole, and never changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import Any, Protocol

from treemem_schemas.errors import InvalidInput, Unavailable

_UNFINISHED = ".part"


class Store(Protocol):
    """A file that is not there raises FileNotFoundError."""

    def create(self, name: str, data: bytes) -> bool:
        """False if the name is taken."""

    def read(self, name: str) -> bytes: ...

    def open(self, name: str) -> Any:
        """A file that can seek."""

    def names(self, folder: str) -> list[str]: ...

    def delete(self, name: str) -> None: ...


def open_store(location: str) -> Store:
    if location.startswith("s3://"):
        return S3(location)
    if "://" in location or not Path(location).is_absolute():
        raise InvalidInput("TREEMEM_ARCHIVE must be a folder's absolute path, or s3://bucket/prefix")
    return Folder(Path(location))


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def create(self, name: str, data: bytes) -> bool:
        path = self._root / name
        draft = path.with_name(f"{path.name}.{token_hex(4)}{_UNFINISHED}")
        with self._translated(name, missing_ok=False):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                with draft.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                os.link(draft, path)  # unlike a rename, this fails if the name is taken
            except FileExistsError:
                return False
            finally:
                draft.unlink(missing_ok=True)
            for folder in path.parents[: len(Path(name).parents)]:
                handle = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(handle)
                finally:
                    os.close(handle)
        return True

    def read(self, name: str) -> bytes:
        with self._translated(name):
            return (self._root / name).read_bytes()

    def open(self, name: str) -> Any:
        with self._translated(name):
            return (self._root / name).open("rb")

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError), self._translated(folder):
            return sorted(f"{folder}/{path.name}" for path in (self._root / folder).iterdir())
        return []

    def delete(self, name: str) -> None:
        with self._translated(name):
            (self._root / name).unlink(missing_ok=True)

    @contextmanager
    def _translated(self, name: str, missing_ok: bool = True) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if missing_ok and isinstance(error, FileNotFoundError):
                raise
            raise Unavailable(f"the archive cannot use {name}: {error.strerror}") from None


class S3:
    """Takes its credentials, region and endpoint from the usual `AWS_*` variables."""

    def __init__(self, url: str) -> None:
        from obstore.store import S3Store

        with self._translated(url):
            self._store = S3Store.from_url(url)

    def create(self, name: str, data: bytes) -> bool:
        from obstore.exceptions import AlreadyExistsError

        with self._translated(name):
            try:
                self._store.put(name, data, mode="create")
            except AlreadyExistsError:
                return False
        return True

    def read(self, name: str) -> bytes:
        with self._translated(name):
            return bytes(self._store.get(name).bytes())

    def open(self, name: str) -> Any:
        from obstore import open_reader

        with self._translated(name):
            return _Ranges(open_reader(self._store, name))

    def names(self, folder: str) -> list[str]:
        with self._translated(folder):
            return sorted(found["path"] for page in self._store.list(folder) for found in page)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), self._translated(name):
            self._store.delete(name)

    @contextmanager
    def _translated(self, name: str) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except BaseError as error:
            cause = str(error).partition("\n")[0][:300]
            raise Unavailable(f"the archive cannot use {name}: {cause}") from None


class _Ranges:
    """obstore's reader, as the file that pyarrow expects."""

    closed = False

    def __init__(self, reader: Any) -> None:
        self._reader, self.seek, self.tell, self.close = reader, reader.seek, reader.tell, reader.close

    def read(self, size: int) -> bytes:
        return bytes(self._reader.read(size))
