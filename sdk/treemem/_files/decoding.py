"""Turns a file's bytes into text, in bounded memory, as many times as the import needs to read it."""

import codecs
import io
import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from charset_normalizer import from_bytes

from treemem._download import File
from treemem_schemas.errors import InvalidInput

# What English and Chinese are saved as. A short file would fit too many of all the encodings that exist.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb2312", "gb18030", "big5", "cp1252"]
_WIDE_ENCODINGS = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_BINARY_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"\x1f\x8b": "compressed; unpack it with gunzip",
}
_CHUNK_BYTES = 2**16
# Blocks are short, so that the plain ASCII around a rare character does not drown it in the sample.
_BLOCK_BYTES = 16
_SAMPLE_BYTES = 2**16
# This is more than the text of one event may have, so a file that reaches it would be refused anyway.
_MAX_BLOCK_BYTES = 2**23
# This bounds the memory that a file takes whose first line never ends, as in a crafted zip archive.
_MAX_PART_CHARS = 2**27
_MAX_QUOTED_PATH_CHARS = 500
_SURROGATE = re.compile("[\ud800-\udfff]")
_NON_ASCII = re.compile("[^\0-\x7f]")
_NEWLINE = re.compile("\n")


class TextFile:
    """A file's text, in the `encoding` that the caller gave or else the one that charset-normalizer finds.

    Whatever this opens is closed with `resources`.
    """

    def __init__(self, resources: ExitStack, file: File, encoding: str | None) -> None:
        self._file = open_seekable(resources, file)
        head = self._file.read(_CHUNK_BYTES)
        for signature, description in _BINARY_FORMATS.items():
            if head.startswith(signature):
                raise InvalidInput(f"the file is {description}")
        try:
            self.encoding = codecs.lookup(encoding or _detect_encoding(head, _read_sample(self._file))).name
            "".encode(self.encoding)  # Refuses a codec that is not for text, such as base64.
        except (LookupError, UnicodeError):
            raise InvalidInput(f"there is no text encoding {encoding!r}; try utf-8, gbk or cp1252") from None

    def chunks(self) -> Iterator[str]:
        """Yields the text from its start, without a byte order mark, and with `\\n` for every line ending."""
        self._file.seek(0)
        decoder = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
        newlines, line, is_first = io.IncrementalNewlineDecoder(None, translate=True), 1, True
        while True:
            raw = self._file.read(_CHUNK_BYTES)
            try:
                chunk = newlines.decode(decoder.decode(raw, not raw), not raw)
            except UnicodeError as error:
                valid_part = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
                raise self._decoding_error(line + valid_part.count(b"\n")) from None
            if not chunk.isascii() and (undecoded := _SURROGATE.search(chunk)):
                raise self._decoding_error(line + chunk.count("\n", 0, undecoded.start()))
            yield chunk.lstrip("\ufeff") if is_first else chunk
            line, is_first = line + chunk.count("\n"), False
            if not raw:
                return

    def lines(self) -> Iterator[str]:
        """Yields the lines with their endings. A Ctrl-Z, with which DOS ends a file, is dropped."""
        return (line.rstrip("\x1a") for line in split_after(_NEWLINE, self.chunks()))

    def encoding_notice(self) -> str | None:
        """Returns a notice if the encoding is not UTF, with a decoded line by which the user can judge it."""
        if self.encoding.startswith("utf"):
            return None
        example = ""
        for number, line in enumerate(self.lines(), 1):
            if match := _NON_ASCII.search(line):
                excerpt = line[max(0, match.start() - 30) : match.start() + 50].strip()
                example = f", in which line {number} has {excerpt!r}"
                break
        return f"the file was read as {self.encoding}{example}; if that is wrong, give --encoding (encoding=)"

    def _decoding_error(self, line: int) -> InvalidInput:
        return InvalidInput(f"line {line}: it is not valid {self.encoding}; mend it, or give the --encoding")


def split_after(pattern: re.Pattern[str], chunks: Iterable[str]) -> Iterator[str]:
    """Yields the text of the chunks in parts that each end with a match, and then whatever is left."""
    unfinished: list[str] = []
    size = 0
    for chunk in chunks:
        start = 0
        for match in pattern.finditer(chunk):
            yield "".join([*unfinished, chunk[start : match.end()]])
            unfinished, size, start = [], 0, match.end()
        unfinished.append(chunk[start:])
        if (size := size + len(chunk) - start) > _MAX_PART_CHARS:
            raise InvalidInput(
                f"the file is damaged: it has a value or a row of over {_MAX_PART_CHARS:,} characters"
            )
    if rest := "".join(unfinished):
        yield rest


def _detect_encoding(head: bytes, sample: bytes) -> str:
    """Returns the encoding that charset-normalizer finds for a sample of the file that begins with `head`.

    Without a byte order mark, almost any bytes are valid UTF-16, so it is a candidate only if a twentieth
    of the head is zero bytes, as ASCII makes it. The library ranks what fits by statistics, for which a
    few words are too few. So UTF-8 wins if it fits, and GB2312 wins over Big5: both seldom fit by accident.
    """
    candidates = _WIDE_ENCODINGS if 20 * head.count(0) > len(head) else _ENCODINGS
    matches = from_bytes(sample, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    best = matches.best()
    if best is None or "utf_8" in fitting:  # If nothing fits, reading it as UTF-8 names the line at fault.
        return "utf_8"
    # GB18030 contains GB2312 and GBK, so it also reads a rarer character that comes after the sample.
    return "gb18030" if "gb2312" in fitting and best.encoding != "cp1252" else best.encoding


def _read_sample(file: BinaryIO) -> bytes:
    """Returns up to about 64 KiB of the file's blocks that are not plain ASCII, wherever they stand.

    A block ends at a multiple of four bytes and with a byte below 0x30, so it never ends inside a character.
    """
    file.seek(0)
    sample = bytearray()
    while len(sample) < _SAMPLE_BYTES and (chunk := file.read(_CHUNK_BYTES)):
        if chunk.isascii() and 0 not in chunk:
            continue
        rest = io.BytesIO(chunk)
        while len(sample) < _SAMPLE_BYTES and (block := bytearray(rest.read(_BLOCK_BYTES))):
            block += file.read(_BLOCK_BYTES - len(block))
            if not block.isascii() or 0 in block:
                while block[-1] >= 0x30 and len(block) < _MAX_BLOCK_BYTES:
                    if not (more := rest.read(4) or file.read(4)):
                        break
                    block += more
                sample += block
    return bytes(sample)


def open_binary(resources: ExitStack, file: File) -> BinaryIO:
    """Returns the file, open for reading bytes. If this opens it, it is closed with `resources`."""
    if isinstance(file, io.TextIOBase):
        raise InvalidInput("the file is open for text; open it with 'rb', or give its path")
    if not isinstance(file, str | os.PathLike):
        if not hasattr(file, "read"):
            raise InvalidInput(
                f"expected a path, or a file open for reading bytes, not {type(file).__name__}"
            )
        return file
    try:
        return resources.enter_context(Path(file).open("rb"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InvalidInput(f"cannot read {os.fspath(file)[:_MAX_QUOTED_PATH_CHARS]}: {cause}") from None


def open_seekable(resources: ExitStack, file: File) -> BinaryIO:
    """Returns the file, open at its start. A pipe, or a partly read file, is copied to a temporary file."""
    source = open_binary(resources, file)
    if source.seekable() and source.tell() == 0:
        return source
    copy = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.seek(0)
    return copy
