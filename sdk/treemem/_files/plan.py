"""Checks all of a file, or of the files in a zip archive, before any of it is written."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any, BinaryIO

from treemem._download import File
from treemem._files.archives import is_exported, open_archive
from treemem._files.changes import Changes
from treemem._files.dates import DateReader
from treemem._files.decoding import TextFile, open_seekable
from treemem._files.documents.source import ZIP_SIGNATURE, format_by_name, path_of
from treemem._files.history import read_attachments, read_header
from treemem._files.json_tokens import read_tokens
from treemem._files.reading import RecordFile
from treemem._files.records import KNOWN_SHAPES, ImportOptions, Item, errors_on_line
from treemem_events.codec import Message, encode_and_report
from treemem_schemas.api import HistoryAttachment, ImportReport
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Erased
from treemem_schemas.limits import Limits

_MAX_NAMED_FILES = 10


class ImportPlan:
    """A file that has been read through and found valid. `items` reads it again, so it is not held in memory.

    The constructor raises `InvalidInput` at the first fault. `write_params` are the space, agent and release
    of the events, and whatever is opened is closed with `resources`.

    Attributes:
        format: The general format that was given or detected. For an archive, that of its first file.
        history_id: The id in the file's header, if it is a history.
        count: The number of items.
        has_erasure: Whether an item erases a node, which the token must allow.
        changes: What the file says about the memories and turns of earlier imports.
        notices: What the user should know about how the file was read.
    """

    def __init__(
        self,
        resources: ExitStack,
        file: File,
        options: ImportOptions,
        tenant: str,
        write_params: Mapping[str, Any],
        limits: Limits,
    ) -> None:
        self.options, self._dates = options, DateReader(options.date_order)
        self._tenant, self._write_params, self._limits = tenant, write_params, limits
        # How many items have each kind of secret.
        self._masked: Counter[str] = Counter()
        self.history_id: str | None = None
        self.count, self.has_erasure, self.changes = 0, False, Changes()
        # The files to read, by their paths in the archive. A file that is in none has the path "".
        self._files, self._unread = self._open(resources, open_seekable(resources, file), path_of(file))
        self._first = next(iter(self._files.values()))
        encoding_notices = [self._check_file(path, one) for path, one in self._files.items()]
        self.format = self._first.format
        self.notices = list(filter(None, [*encoding_notices, self._dates.decide_order(), *self._omissions()]))

    def items(self) -> Iterator[Item]:
        """Reads the file from its start, and yields the events to append."""
        self.changes = Changes()
        for file in self._files.values():
            yield from self._items_of(file)

    def attachments(self) -> Iterator[HistoryAttachment]:
        """Reads the file from its start, and yields the attachments of a history."""
        return read_attachments(self._first.text.chunks(), self._limits) if self.history_id else iter(())

    def encode(self, item: Item) -> Message:
        """Returns what the log would store for an item, or raises `InvalidInput` if it is past a limit."""
        return self._encode_and_report(item)[0]

    def report(self, written: int = 0, duplicates: int = 0) -> ImportReport:
        """Returns the import's result. The defaults are those of a dry run."""
        return ImportReport(
            format=self.format,
            reader=self._first.reader,
            encoding=self._first.text.encoding,
            items=self.count,
            written=written,
            duplicates=duplicates,
            notices=self.notices,
        )

    def _open(
        self, resources: ExitStack, source: BinaryIO, path: str
    ) -> tuple[dict[str, RecordFile], list[str]]:
        """Returns the files to read, and the paths of an archive's other files.

        Of several files in an archive, only those of another tool are read. The rest may be anything.
        """

        def opened(file: BinaryIO, path: str) -> RecordFile:
            text = TextFile(resources, file, self.options.encoding)
            return RecordFile(text, PurePath(path).name, self.options, self._dates)

        is_archive = source.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE
        source.seek(0)
        if not is_archive:
            return {"": opened(source, path)}, []
        (members, unread), files = open_archive(resources, source, self._limits), {}
        for inner_path, member in members.items():
            must_be_readable = len(members) == 1 or is_exported(inner_path)
            with _errors_in(inner_path), nullcontext() if must_be_readable else suppress(InvalidInput):
                file, is_markdown = opened(member, inner_path), format_by_name(inner_path) == "markdown"
                may_be_general = len(members) == 1 and not is_markdown
                is_table = inner_path.lower().endswith((".csv", ".tsv"))
                if may_be_general or (not is_table and file.find_reader()):
                    files[inner_path] = file
            if inner_path not in files:
                unread.append(inner_path)
        if not files:
            raise InvalidInput(
                f"the file is a zip archive of {_listed(unread)}, and none has the shape of another tool's "
                f"export; unpack it, and import each file. {KNOWN_SHAPES}"
            )
        return files, sorted(unread)

    def _check_file(self, path: str, file: RecordFile) -> str | None:
        """Reads and encodes every item of a file, and counts them. Returns any notice about its encoding."""
        notice = file.text.encoding_notice()
        with _errors_in(path, notice):  # A wrong encoding may be the real cause of an error.
            file.detect()
            # The options that each format refuses. A format that is not listed refuses only `session`.
            inapplicable = {"history": ["session", "task", "idempotency_key"], "chat": []}
            for option in inapplicable.get(file.format, ["session"]):
                if getattr(self.options, option):
                    raise InvalidInput(f"the {option} does not apply to a file of the format {file.format}")
            if file.format == "history":
                self.history_id = read_header(read_tokens(file.text.chunks())).id
            for _ in self.attachments():
                pass  # reading one checks it
            for item in self._items_of(file):
                self._masked.update(self._encode_and_report(item)[1])
                self.count += 1
                self.has_erasure |= isinstance(item.event.data, Erased)
        return f"{path}: {notice}" if path and notice else notice

    def _items_of(self, file: RecordFile) -> Iterator[Item]:
        return file.items(self._tenant, self._write_params, self._limits, self.changes)

    def _encode_and_report(self, item: Item) -> tuple[Message, tuple[str, ...]]:
        with errors_on_line(item.line):
            return encode_and_report(replace(item.event, space=self._write_params["space"]), self._limits)

    def _omissions(self) -> Iterator[str]:
        """Yields a notice for each thing in the file that the import leaves out or does not keep apart."""
        for kind, count in sorted(self._masked.items()):
            yield f"{kind} are masked in {count} of the items, for good; TREEMEM_MASK sets what is masked"
        left_out = Counter[str]()
        for file in self._files.values():
            yield from file.omissions()
            left_out.update(file.left_out())
        yield from (f"{what} are left out: {count:,}" for what, count in left_out.items() if count)
        if self._unread:
            yield f"these files in the archive are left out: {_listed(self._unread)}"


@contextmanager
def _errors_in(path: str, notice: str | None = None) -> Iterator[None]:
    """Adds a file's path in its archive, and a notice, to any `InvalidInput` that the block raises."""
    try:
        yield
    except InvalidInput as error:
        message = f"{path}: {error}" if path else str(error)
        raise InvalidInput(f"{message}; {notice}" if notice else message) from None


def _listed(paths: list[str]) -> str:
    """Names some files, and those nearest the archive's top first."""
    named = sorted(paths, key=lambda path: (path.count("/"), not path.endswith(".json")))[:_MAX_NAMED_FILES]
    more = len(paths) - len(named)
    return ", ".join(map(repr, named)) + (f" and {more:,} more" if more else "")
