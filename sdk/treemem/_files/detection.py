"""Tells a document from a file of records. Records speak as the user, so a doubtful file is a document."""

import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import PurePath
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

from treemem._download import File
from treemem._files.csv_records import MAX_HEADER_LINE, TableStart, read_table_start
from treemem._files.decoding import TextFile, open_seekable
from treemem._files.documents.source import RTF_SIGNATURE, ZIP_SIGNATURE, format_by_name, is_pdf, path_of
from treemem._files.names import normalise_name, resolve_fields
from treemem._files.plan import ImportPlan
from treemem._files.readers.notes import looks_like_notes
from treemem._files.records import ImportOptions
from treemem_schemas.errors import InvalidInput
from treemem_schemas.limits import Limits

_SNIFFED_BYTES = 1024
_TABLE_SUFFIXES = {".csv", ".tsv"}
_OFFICE_SUFFIXES = {".doc", ".docx", ".odt", ".rtf", ".pages", ".ppt", ".pptx", ".odp", ".epub"}
_OFFICE_FOLDERS = ("word/", "ppt/")
# A bracket alone does not show JSON: notes may begin with "[ ] Buy milk", "[[Home]]" or "{draft}".
_START_OF_JSON = re.compile(r"""\s*(?:(?:\[\s*)*\{\s*["']|\[\s*"|\[\s*\]\s*$)""")


def plan_import(
    resources: ExitStack,
    file: File,
    options: ImportOptions,
    tenant: str,
    write_params: Mapping[str, Any],
    limits: Limits,
) -> ImportPlan:
    """Reads and checks a file of records. It refuses a document, unless it is notes or has a given format."""
    source, path, encoding = open_seekable(resources, file), path_of(file), options.encoding
    if not options.format and is_document(source, path, encoding) and not is_notes(source, path, encoding):
        raise InvalidInput(
            "the file is a document, so store it with add_document; if it holds records, give their format, "
            "such as facts or notes"
        )
    return ImportPlan(resources, source, options, tenant, write_params, limits)


def is_notes(source: BinaryIO, path: str, encoding: str | None) -> bool:
    """Returns whether a document is Markdown notes. `source` is open at its start, and is left there."""
    if path and format_by_name(path) != "markdown":
        return False
    try:
        with ExitStack() as resources, suppress(InvalidInput):
            return looks_like_notes(PurePath(path).name, next(TextFile(resources, source, encoding).chunks()))
        return False
    finally:
        source.seek(0)


def is_document(source: BinaryIO, path: str, encoding: str | None) -> bool:
    """Returns whether a file is a document. `source` is open at its start, and is left there."""
    try:
        return _is_document(source, path, encoding)
    finally:
        source.seek(0)


def _is_document(source: BinaryIO, path: str, encoding: str | None) -> bool:
    start, suffix = source.read(_SNIFFED_BYTES), PurePath(path).suffix.lower()
    by_name = format_by_name(path)
    if by_name == "markdown" or suffix in _OFFICE_SUFFIXES or is_pdf(start) or _is_office(source, start):
        return True
    if suffix in _TABLE_SUFFIXES:
        return False
    source.seek(0)
    # If the file has no header or cannot be decoded, its name decides, and its reader reports any fault.
    with ExitStack() as resources, suppress(InvalidInput):
        text = TextFile(resources, source, encoding)
        if _START_OF_JSON.match(next((chunk for chunk in text.chunks() if chunk.strip()), "")):
            return False
        table = read_table_start(list(islice(text.lines(), MAX_HEADER_LINE)))
        return not _is_clearly_table(table) if by_name else _is_headed_notes(table)
    return by_name is not None


def _is_office(source: BinaryIO, start: bytes) -> bool:
    """Returns whether a file's content shows it to be a word processor's document or a presentation."""
    if start.startswith(ZIP_SIGNATURE):
        with suppress(BadZipFile, NotImplementedError, ValueError, OSError), ZipFile(source) as archive:
            return any(name.startswith(_OFFICE_FOLDERS) for name in archive.namelist())
    return start.startswith(RTF_SIGNATURE)


def _is_clearly_table(table: TableStart) -> bool:
    """Returns whether a text is a table with two known columns, and not prose that has a table in it."""
    rows = [cells for cells in table.rows if re.search(r"\w", "".join(cells))]
    prose_lines = len(table.titles) + sum(len(cells) == 1 for cells in rows)
    ends_in_prose = [] in table.rows and any(
        len(cells) == 1 and re.search(r"\w", cells[0]) for cells in table.rows[table.rows.index([]) :]
    )
    is_mostly_rows = 2 * prose_lines <= len(table.titles) + 1 + len(rows)
    return len(resolve_fields(dict.fromkeys(table.header))) > 1 and is_mostly_rows and not ends_in_prose


def _is_headed_notes(table: TableStart) -> bool:
    """Returns whether all that looks like a header is the word "Notes", below text or above a blank line."""
    known = [normalise_name(name) for name in resolve_fields(dict.fromkeys(table.header)).values()]
    return known in (["note"], ["notes"]) and (bool(table.titles) or table.rows[:1] == [[]])
