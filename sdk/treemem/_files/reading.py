"""Decides whether a file to import holds records or is a document, and reads it as that."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, get_args

from treemem._download import File
from treemem._files.csv_records import NO_HEADER
from treemem._files.decoding import open_seekable
from treemem._files.documents.document import Document
from treemem._files.documents.source import DocumentOptions, format_by_name, is_pdf, path_of
from treemem._files.plan import ImportPlan
from treemem._files.records import ImportOptions
from treemem_schemas.api import DocumentFormat
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import validated
from treemem_schemas.limits import Limits

_SNIFFED_BYTES = 1024


def read_file(
    resources: ExitStack,
    file: File,
    options: ImportOptions,
    tenant: str,
    write_params: Mapping[str, Any],
    limits: Limits,
) -> ImportPlan | Document:
    """Reads and checks a whole file. One that could be either records or a document is read as records."""
    target = (tenant, write_params, limits)
    if options.name or options.format in get_args(DocumentFormat):
        return Document(file, _document_options(options), *target)
    if options.format:
        return ImportPlan(resources, file, options, *target)

    source, by_name = open_seekable(resources, file), format_by_name(path_of(file))
    start = source.read(_SNIFFED_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()
    source.seek(0)
    notices = []
    if not (is_pdf(start) or (by_name == "html" and start.startswith(b"<"))):
        try:
            plan = ImportPlan(resources, source, options, *target)
        except InvalidInput as error:
            is_broken_json = by_name == "text" and start.startswith((b"{", b"[{", b"[\n", b"[\r"))
            if not by_name or is_broken_json:
                raise
            if NO_HEADER not in str(error):
                notices.append(f"the file was read as a document, since it is no valid table: {error}")
        else:
            if by_name and plan.format == "facts":
                plan.notices.append(f"the file was read as facts; for a document, give --format {by_name}")
            return plan
    source.seek(0)
    named = _document_options(options)
    document = Document(source, named.model_copy(update={"name": named.name_for(file)}), *target)
    document.notices += notices
    return document


def _document_options(options: ImportOptions) -> DocumentOptions:
    given = options.model_dump(exclude_none=True)
    if inapplicable := given.keys() - DocumentOptions.model_fields.keys():
        raise InvalidInput(f"the {min(inapplicable)} does not apply to a document")
    if options.format not in (None, *get_args(DocumentFormat)):
        raise InvalidInput(f"the name does not apply to a file of the format {options.format}")
    return validated(DocumentOptions, given)
