"""Runs the commands `export` and `import`."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from io import TextIOWrapper
from os import SEEK_END
from pathlib import Path
from typing import BinaryIO, Self, get_args

import orjson
from tqdm import tqdm  # type: ignore[import-untyped]
from tqdm.utils import CallbackIOWrapper  # type: ignore[import-untyped]

from treemem import ImportReport, Memory
from treemem._download import File
from treemem._files.decoding import open_seekable
from treemem._files.detection import is_document, is_notes
from treemem._files.documents.document import Document
from treemem._files.documents.source import DocumentOptions, path_of
from treemem._files.plan import ImportPlan
from treemem._files.readers.notes import is_memory_file
from treemem._files.records import ImportOptions
from treemem_cli.output import escape_controls, pluralise, print_json, print_progress
from treemem_events.codec import Message, encode
from treemem_schemas.api import DocumentFormat, ExportFormat
from treemem_schemas.errors import InvalidInput, Unauthorized
from treemem_schemas.fields import DEFAULT_TENANT, validated
from treemem_schemas.limits import Limits

_ITEM_NOUNS = {"history": "event", "chat": "message", "mem0": "memory", "facts": "fact"}
_ITEM_NOUNS |= {"claude": "item", "letta": "item"}  # These hold both messages and memories.
_FORMAT_BY_SUFFIX: dict[str, ExportFormat] = {".md": "markdown", ".json": "json"}


def export(arguments: Namespace) -> None:
    """Writes a space to a file or to standard output. Without `--format`, the file's suffix decides it."""
    output = arguments.output
    default_format: ExportFormat = _FORMAT_BY_SUFFIX.get(Path(output).suffix.lower(), "history")
    format: ExportFormat = arguments.format or default_format
    with Memory(arguments.space) as memory:
        size = memory.export(sys.stdout.buffer if output == "-" else output, format)
    if output == "-":
        return
    if arguments.json:
        print_json({"file": output, "format": format, "bytes": size})
    else:
        content = "history" if format == "history" else "tree"
        print(f"Wrote the {content} to {output}: {pluralise(size, 'byte')}.")


def import_file(arguments: Namespace) -> None:
    """Imports a file or standard input into a space, and prints the report. A dry run needs no server."""
    file = sys.stdin.buffer if arguments.file == "-" else arguments.file
    with ExitStack() as resources:
        if arguments.name or arguments.format in get_args(DocumentFormat):
            _import_document(arguments, file, path_of(file))
            return
        source = open_seekable(resources, file)
        path, encoding = path_of(file), arguments.encoding
        if arguments.format or is_memory_file(Path(path).name) or not is_document(source, path, encoding):
            _import_records(arguments, source)
            return
        if is_notes(source, path, encoding):
            _print_notices(
                ["the file is read as a document; to make a memory of each item, give --format notes"]
            )
        _import_document(arguments, source, path)


def _import_document(arguments: Namespace, file: File, path: str) -> None:
    if arguments.format not in (None, *get_args(DocumentFormat)):
        raise InvalidInput(f"the name does not apply to a file of the format {arguments.format}")
    for option in ImportOptions.model_fields:
        if option not in DocumentOptions.model_fields and getattr(arguments, option):
            raise InvalidInput(f"the {option} does not apply to a document")
    options = {option: getattr(arguments, option) for option in DocumentOptions.model_fields}
    name = options["name"] = arguments.name or Path(path).name or None
    if arguments.dry_run:
        limits = Limits.from_env()
        target = (DEFAULT_TENANT, {"space": arguments.space}, limits)
        document = Document(file, validated(DocumentOptions, options), *target)
        _print_events((encode(event, limits) for event in document.passage_events()), arguments.json)
        _print_notices(document.notices)
        print_progress(f"Read {pluralise(len(document.ids), 'passage')}; a dry run writes nothing.")
        return
    with Memory(arguments.space) as memory:
        receipts = memory.add_document(file, **options)
        with suppress(Unauthorized):  # A token that may only write cannot learn the outcome.
            receipts[-1].wait()
    if arguments.json:
        print_json({"document": name, "passages": len(receipts)})
    else:
        print(f"Stored the document {name!r}: {pluralise(len(receipts), 'passage')}.")


def _import_records(arguments: Namespace, file: BinaryIO) -> None:
    options = {name: getattr(arguments, name) for name in ImportOptions.model_fields}
    if arguments.dry_run:
        with ExitStack() as resources:
            target = (DEFAULT_TENANT, {"space": arguments.space}, Limits.from_env())
            with _ProgressBar(file) as bar:
                plan = ImportPlan(resources, bar.file, validated(ImportOptions, options), *target)
            _print_events(map(plan.encode, plan.items()), arguments.json)
        _print_notices(plan.notices)
        print_progress(f"Read {_count_items(plan.report())}; a dry run writes nothing.")
        return
    with Memory(arguments.space) as memory, _ProgressBar(file) as bar:
        report = memory.import_file(bar.file, progress=bar.show_items, **options)
    if arguments.json:
        print_json(report)
    else:
        _print_notices(report.notices)
        outcome = f"{report.written:,} written, {report.duplicates:,} there already"
        print(f"Read {_count_items(report)}: {outcome}.")


class _ProgressBar:
    """Shows on a terminal how far `file` has been checked, and then how many items have been imported."""

    def __init__(self, file: BinaryIO) -> None:
        size = file.seek(0, SEEK_END)
        file.seek(0)
        self._bar = tqdm(
            desc="checking", total=size, unit="B", unit_scale=True, disable=None, leave=False, miniters=1
        )
        self._is_checking = True
        self.file: BinaryIO = CallbackIOWrapper(lambda _: self._show_position(file), file, "read")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def show_items(self, done: int, total: int) -> None:
        if self._is_checking:
            self._is_checking = False
            self._bar.desc, self._bar.unit, self._bar.unit_scale = "importing", "", False
            self._bar.reset(total)
        self._bar.update(done - self._bar.n)

    def _show_position(self, file: BinaryIO) -> None:
        if self._is_checking:
            if file.tell() < self._bar.n:  # Each pass over the file begins again.
                self._bar.reset()
            self._bar.update(file.tell() - self._bar.n)


def _print_events(messages: Iterable[Message], as_json: bool) -> None:
    """Prints each event as the log would get it, after masking."""
    if isinstance(sys.stdout, TextIOWrapper):  # JSON is UTF-8 in any locale.
        sys.stdout.reconfigure(encoding="utf-8" if as_json else None, errors="backslashreplace")
    for message in messages:
        event = orjson.loads(message.value)
        if as_json:
            print_json({name: event[name] for name in ("id", "type", "data")})
        else:
            fields = (event["data"].pop("content", None) or {}) | event["data"]
            pairs = (f"{name}={orjson.dumps(value).decode()}" for name, value in fields.items())
            print(escape_controls(f"{event['type'].split('.')[1]}  {' '.join(pairs)}"))
    sys.stdout.flush()


def _count_items(report: ImportReport) -> str:
    """Returns a phrase such as "3 messages"."""
    noun = _ITEM_NOUNS.get(report.reader or "") or _ITEM_NOUNS[report.format]
    return pluralise(report.items, noun).replace("memorys", "memories")


def _print_notices(notices: list[str]) -> None:
    for notice in notices:
        print_progress(f"treemem: {notice}")
