"""A file as text, whatever it was saved as, and as often as it is needed."""

import codecs
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import IO, BinaryIO

from charset_normalizer import from_bytes

from treemem_schemas.errors import InvalidInput

# What English and Chinese are saved as. Among all that exist, a short file fits too many.
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "big5", "cp1252"]
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"\x1f\x8b": "compressed; unpack it with gunzip",
}
_SAMPLE_BYTES, _SAMPLE_LINES, _PIECE = 2**16, 500, 2**16
# Two accented letters in a row, as in "Größe", make one Chinese character.
_WITHIN_A_WORD = re.compile("(?<=[A-Za-z])[^\0-\x7f](?=[a-z])")
_UNDECODED = re.compile("[\udc80-\udcff]")


class Text:
    def __init__(
        self, opened: ExitStack, file: str | os.PathLike[str] | BinaryIO, encoding: str | None
    ) -> None:
        self._file = _rereadable(opened, file)
        head = self._file.read(_SAMPLE_BYTES)
        for start, what in _NOT_TEXT.items():
            if head.startswith(start):
                raise InvalidInput(f"the file is {what}")
        try:
            self.encoding = codecs.lookup(encoding or self._detect(head)).name
            "".encode(self.encoding)
        except LookupError:
            raise InvalidInput(f"there is no text encoding {encoding!r}; try utf-8, gbk or cp1252") from None

    def pieces(self) -> Iterator[str]:
        """From the start, with every line ending as a line feed."""
        self._file.seek(0)
        decoder = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
        newlines, line, first = io.IncrementalNewlineDecoder(None, translate=True), 1, True
        while True:
            raw = self._file.read(_PIECE)
            try:
                piece = newlines.decode(decoder.decode(raw, not raw), not raw)
            except UnicodeError as error:
                good = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
                raise self._undecodable(line + good.count(b"\n")) from None
            if bad := _UNDECODED.search(piece):
                raise self._undecodable(line + piece.count("\n", 0, bad.start()))
            yield piece.lstrip("\ufeff") if first else piece
            line, first = line + piece.count("\n"), False
            if not raw:
                return

    def lines(self) -> Iterator[str]:
        rest = ""
        for piece in self.pieces():
            *whole, rest = (rest + piece).split("\n")
            yield from (f"{line}\n" for line in whole)
        if rest := rest.rstrip("\x1a"):
            yield rest

    def _undecodable(self, line: int) -> InvalidInput:
        return InvalidInput(f"line {line}: it is not valid {self.encoding}; mend it, or give the --encoding")

    def _detect(self, head: bytes) -> str:
        wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 20 * head.count(0) > len(head)
        if not wide:
            self._file.seek(0)
            telling = list(islice((line for line in self._file if not line.isascii()), _SAMPLE_LINES))
            head = b"".join(telling)
            # A stray byte in UTF-8 is a fault to name, and no reason to read all the rest as something else.
            text = head.decode(errors="replace")
            if len(text) - len(text.encode("ascii", "ignore")) >= 2 * text.count("\ufffd"):
                return "utf-8"
            # A few Chinese characters are too few for statistics, and little else is valid GB2312.
            if "\ufffd" not in (chinese := head.decode("gb2312", "replace")):
                return "cp1252" if _WITHIN_A_WORD.sub("", chinese).isascii() else "gb18030"
        among = [name for name in _ENCODINGS if name.startswith("utf") == wide]
        if not (best := from_bytes(head, cp_isolation=among, threshold=1, preemptive_behaviour=False).best()):
            raise InvalidInput("the file is not text in a known encoding; give its --encoding")
        return best.encoding


def _rereadable(opened: ExitStack, file: str | os.PathLike[str] | BinaryIO) -> IO[bytes]:
    if isinstance(file, io.TextIOBase):
        raise InvalidInput("the file is open for text; open it with 'rb', or give its path")
    if isinstance(file, str | os.PathLike):
        try:
            source: BinaryIO = opened.enter_context(Path(file).open("rb"))  # noqa: SIM115
        except OSError as error:
            raise InvalidInput(f"cannot read {os.fspath(file)}: {error.strerror}") from None
    else:
        source = file
    if source.seekable() and source.tell() == 0:
        return source
    copy = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.seek(0)
    return copy
