"""Opens the files in a zip archive that may hold records. Nothing is unpacked to the disk."""

import re
import zlib
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import BinaryIO, NamedTuple, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from treemem_schemas.errors import InvalidInput
from treemem_schemas.limits import Limits

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".af", ".csv", ".tsv", ".md", ".markdown")
# An export also holds the account's details and whatever was uploaded, so only these files of it are read.
_EXPORTED = re.compile(r"(?:conversations(?:-[0-9]+)?|memories)\.json", re.IGNORECASE)
_CHUNK_BYTES = 2**20
_IS_ENCRYPTED = 0x1


class Archive(NamedTuple):
    """The open files that may hold records, by their paths, and the paths of the other files."""

    members: dict[str, BinaryIO]
    others: list[str]


def open_archive(resources: ExitStack, file: BinaryIO, limits: Limits) -> Archive:
    """Opens an archive's files, after checking their sizes and checksums. They close with `resources`."""
    try:
        archive = resources.enter_context(ZipFile(file))
        files = {info.filename.replace("\\", "/"): info for info in archive.infolist()}
        paths = sorted(path for path in files if not _is_clutter(path))
        chosen = [path for path in paths if is_exported(path)]
        chosen = chosen or [path for path in paths if path.lower().endswith(_SUFFIXES)]
        if not chosen:
            raise InvalidInput(
                "the file is a workbook, or a zip archive with no JSON, CSV or Markdown in it; "
                "save it as CSV, or unpack it"
            )
        # zipfile never unpacks more of a file than the size that the archive states for it.
        size = sum(files[path].file_size for path in chosen)
        limits.check("unpacked_bytes", "the unpacked size of the zip archive in bytes", size)
        members = {path: _open_member(resources, archive, files[path]) for path in chosen}
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError, OSError) as error:
        raise InvalidInput(
            f"the file is a damaged zip archive or workbook ({error}); download it again, or save it as CSV"
        ) from None
    return Archive(members, [path for path in paths if path not in members])


def is_exported(path: str) -> bool:
    """Returns whether a file has a name that the export of another tool gives it."""
    return bool(_EXPORTED.fullmatch(PurePosixPath(path).name))


def _open_member(resources: ExitStack, archive: ZipFile, info: ZipInfo) -> BinaryIO:
    # zipfile puts no bound on the memory that one step of bzip2 or LZMA takes.
    if info.flag_bits & _IS_ENCRYPTED or info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise InvalidInput("the file is a zip archive with a password or an unusual compression; unpack it")
    member = resources.enter_context(archive.open(info))
    while member.read(_CHUNK_BYTES):
        pass  # Reaching the end checks the checksum.
    member.seek(0)
    return cast(BinaryIO, member)


def _is_clutter(path: str) -> bool:
    """Returns whether an entry is a folder, or a file that macOS adds."""
    return path.endswith("/") or PurePosixPath(path).name.startswith(("._", ".DS_Store"))
