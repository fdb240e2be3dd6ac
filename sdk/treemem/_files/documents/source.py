"""Says what a document's file is called and which format it has, and reads its bytes within the limit."""

import os
import re
from contextlib import ExitStack
from pathlib import PurePath

from treemem._download import File
from treemem._files.decoding import open_binary
from treemem_schemas.api import DocumentFormat
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import Model, Name, validated
from treemem_schemas.limits import Limits

ZIP_SIGNATURE = b"PK\x03\x04"
RTF_SIGNATURE = b"{\\rtf"
_FORMAT_BY_SUFFIX: dict[str, DocumentFormat] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".txt": "text",
    ".text": "text",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
    ".pdf": "pdf",
}
_START_OF_PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-\d")
_CHUNK_BYTES = 2**20


class DocumentOptions(Model):
    """The arguments of `add_document` that decide how a file is read, and where it is stored."""

    name: Name | None = None
    task: Name | None = None
    format: DocumentFormat | None = None
    encoding: Name | None = None

    def name_for(self, file: File) -> str:
        """Returns the document's name. By default it is the file's own, without its folder."""
        if self.name:
            return self.name
        if not (name := PurePath(path_of(file)).name):
            raise InvalidInput("the document needs a name, since its file has none; give --name (name=)")
        validated(DocumentOptions, {"name": name})
        return name


def path_of(file: File) -> str:
    """Returns the path of a file, or "" for a stream that has none."""
    path = os.fspath(file) if isinstance(file, str | os.PathLike) else getattr(file, "name", "")
    return path if isinstance(path, str) and path != "<stdin>" else ""


def format_by_name(name: str) -> DocumentFormat | None:
    """Returns the format that the suffix of a name stands for, if any."""
    return _FORMAT_BY_SUFFIX.get(PurePath(name).suffix.lower())


def is_pdf(start: bytes) -> bool:
    """Returns whether a file that begins with these bytes is a PDF."""
    return bool(_START_OF_PDF.match(start))


def read_bytes(file: File, limits: Limits) -> bytes:
    """Returns the rest of a file. One that is too large is refused unread, and a pipe as soon as it is."""
    what = "the size of the document in bytes"
    with ExitStack() as resources:
        source = open_binary(resources, file)
        if source.seekable():
            start = source.tell()
            limits.check("document_bytes", what, source.seek(0, os.SEEK_END) - start)
            source.seek(start)
        data = bytearray()
        while chunk := source.read(_CHUNK_BYTES):
            data += chunk
            limits.check("document_bytes", f"{what}, so far,", len(data))
    return bytes(data)
