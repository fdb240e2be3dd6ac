"""Stores the archive's files, in a local folder or on S3."""

import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import Any, Protocol

from treemem_schemas.errors import InvalidInput, Unavailable

_DRAFT_SUFFIX = ".part"
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")


class FileStore(Hashable, Protocol):
    """Holds files that are written once, atomically, and never modified. Names are relative paths.

    Reading a file that does not exist raises `FileNotFoundError`. Any other failure raises `Unavailable`.
    """

    def create(self, name: str, data: bytes) -> bool:
        """Writes a new file durably, and returns True. If the name is taken, only returns False."""

    def read(self, name: str) -> bytes:
        """Returns a file's whole content."""

    def open(self, name: str) -> Any:
        """Opens a file for reading, as an object that can seek."""

    def list_files(self, folder: str) -> list[str]:
        """Returns the sorted names of a folder's files, each with the folder in front."""

    def list_tree(self, folder: str) -> list[str]:
        """Returns the sorted names of the files at any depth below a folder, as `list_files` names them."""

    def tree_bytes(self, folder: str) -> int:
        """Returns the total size of the files that `list_tree` lists."""

    def delete(self, name: str) -> None:
        """Deletes a file, if it exists."""

    def delete_folder_if_empty(self, folder: str) -> None:
        """Deletes a folder, if it exists and holds nothing."""


def open_store(location: str, variable: str = "TREEMEM_ARCHIVE") -> FileStore:
    """Returns the store at a location, which is the value of `variable`."""
    if location.startswith("s3://"):
        return S3Store(location)
    if "://" in location or not Path(location).is_absolute():
        raise InvalidInput(f"{variable} must be a folder's absolute path, or s3://bucket/prefix")
    return FolderStore(Path(location))


class FolderStore:
    """Implements `FileStore` on a folder of the local file system."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def create(self, name: str, data: bytes) -> bool:
        path = self._root / name
        draft = path.with_name(f"{path.name}.{token_hex(4)}{_DRAFT_SUFFIX}")
        with self._translate_errors(name, keep_not_found=False):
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
            # A new name survives a power cut only once each folder up to the root has been synced.
            for folder in path.parents[: len(Path(name).parents)]:
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
        return True

    def read(self, name: str) -> bytes:
        with self._translate_errors(name):
            return (self._root / name).read_bytes()

    def open(self, name: str) -> Any:
        with self._translate_errors(name):
            return (self._root / name).open("rb")

    def list_files(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError), self._translate_errors(folder):
            return sorted(f"{folder}/{path.name}" for path in (self._root / folder).iterdir())
        return []

    def list_tree(self, folder: str) -> list[str]:
        def raise_unless_missing(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        with self._translate_errors(folder):
            walk = os.walk(self._root / folder, onerror=raise_unless_missing)
            paths = [Path(parent, name) for parent, _, names in walk for name in names]
        return sorted(str(path.relative_to(self._root)) for path in paths)

    def tree_bytes(self, folder: str) -> int:
        total = 0
        for name in self.list_tree(folder):
            with suppress(FileNotFoundError), self._translate_errors(name):
                total += (self._root / name).stat().st_size
        return total

    def delete(self, name: str) -> None:
        with self._translate_errors(name):
            (self._root / name).unlink(missing_ok=True)

    def delete_folder_if_empty(self, folder: str) -> None:
        with suppress(OSError):
            (self._root / folder).rmdir()

    @contextmanager
    def _translate_errors(self, name: str, keep_not_found: bool = True) -> Iterator[None]:
        """Raises an `OSError` as `Unavailable`. With `keep_not_found`, `FileNotFoundError` passes through."""
        try:
            yield
        except OSError as error:
            if keep_not_found and isinstance(error, FileNotFoundError):
                raise
            raise Unavailable(f"the archive cannot use {name}: {error.strerror}") from None


class S3Store:
    """Implements `FileStore` on S3. The usual `AWS_*` variables give its credentials, region and endpoint.

    obstore is imported on first use, so that a process with a local archive never loads it.
    """

    def __init__(self, url: str) -> None:
        import obstore.store

        self._bucket_name = url.removeprefix("s3://").partition("/")[0]
        with self._translate_errors(url):
            self._bucket = obstore.store.S3Store.from_url(url, client_options={"allow_http": _allows_http()})

    def create(self, name: str, data: bytes) -> bool:
        from obstore.exceptions import AlreadyExistsError

        with self._translate_errors(name, keep_not_found=False):
            try:
                self._bucket.put(name, data, mode="create")
            except AlreadyExistsError:
                return False
        return True

    def read(self, name: str) -> bytes:
        with self._translate_errors(name):
            return bytes(self._bucket.get(name).bytes())

    def open(self, name: str) -> Any:
        from obstore import open_reader

        with self._translate_errors(name):
            return _S3File(open_reader(self._bucket, name))

    def list_files(self, folder: str) -> list[str]:
        with self._translate_errors(folder):
            return sorted(entry["path"] for page in self._bucket.list(folder) for entry in page)

    def list_tree(self, folder: str) -> list[str]:
        return self.list_files(folder)  # S3 has no folders, so it lists every name that begins so

    def tree_bytes(self, folder: str) -> int:
        with self._translate_errors(folder):
            return sum(entry["size"] for page in self._bucket.list(folder) for entry in page)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), self._translate_errors(name):
            self._bucket.delete(name)

    def delete_folder_if_empty(self, folder: str) -> None:
        """Does nothing, since S3 has no folders."""

    @contextmanager
    def _translate_errors(self, name: str, keep_not_found: bool = True) -> Iterator[None]:
        """Raises obstore's errors as `Unavailable`. With `keep_not_found`, that of a missing file passes."""
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            if "NoSuchBucket" in str(error):
                raise Unavailable(
                    f"the archive's bucket {self._bucket_name} does not exist; "
                    "create it, or correct TREEMEM_ARCHIVE"
                ) from None
            if keep_not_found and isinstance(error, FileNotFoundError):
                raise
            cause = str(error).partition("\n")[0][:300]
            raise Unavailable(f"the archive cannot use {name}: {cause}") from None


def _allows_http() -> bool:
    """Tells whether S3 may be reached without TLS: it may if the operator gave an `http://` endpoint.

    obstore would also want `AWS_ALLOW_HTTP`, and without it says only "builder error".
    """
    variable = next((name for name in _ENDPOINT_VARIABLES if os.environ.get(name)), "")
    is_plain = os.environ.get(variable, "").lower().startswith("http://")
    choice = os.environ.get("AWS_ALLOW_HTTP", "").lower()
    if is_plain and choice in ("0", "false", "off", "no", "n"):
        raise InvalidInput(f"{variable} is an http:// address, which AWS_ALLOW_HTTP forbids; use https://")
    return is_plain or choice in ("1", "true", "on", "yes", "y")


class _S3File:
    """Adapts obstore's reader, which fetches byte ranges on demand, to the file that pyarrow expects."""

    closed = False

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        self.seek = reader.seek
        self.tell = reader.tell
        self.close = reader.close

    def read(self, size: int) -> bytes:
        return bytes(self._reader.read(size))
