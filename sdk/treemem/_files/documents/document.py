"""Reads a whole document, checks it against the limits, and makes the events that store it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from io import BytesIO
from pathlib import PurePath
from typing import Any

from treemem._download import File
from treemem._files.decoding import TextFile
from treemem._files.documents.blocks import Block
from treemem._files.documents.html import read_page
from treemem._files.documents.markdown import read_markdown
from treemem._files.documents.passages import Passage, cut_passages
from treemem._files.documents.source import (
    RTF_SIGNATURE,
    ZIP_SIGNATURE,
    DocumentOptions,
    format_by_name,
    is_pdf,
    path_of,
    read_bytes,
)
from treemem._files.documents.text import read_text
from treemem_events.codec import encode
from treemem_events.codec.masking import mask
from treemem_schemas import ids
from treemem_schemas.api import DocumentFormat, Node
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import DocumentStored, Event, PassageStored, document_branch
from treemem_schemas.limits import Limits
from treemem_schemas.writes import make_event

_TEXT_READERS = {"markdown": read_markdown, "text": read_text}
_START_OF_HTML = re.compile(r"\s*(?:<\?xml[^<>]*>\s*)?<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_MARKDOWN_HEADING = re.compile(r"^#{1,6} \S", re.MULTILINE)
_OFFICE_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0", RTF_SIGNATURE)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
# A file is binary if more than this share of its first characters are control characters.
_MAX_CONTROL_SHARE = 0.02
_MIN_BINARY_CONTROLS = 8
_SAMPLE_CHARS = 4096
# What a passage's id takes in the event that lists them all.
_LISTED_ID_BYTES = 27


class Document:
    """A document that has been read and found valid. The constructor raises `InvalidInput` otherwise.

    `write_params` are the space, agent and release of the events.

    Attributes:
        name: The name that was given, or else the file's own.
        branch: The path of the branch that holds the passages.
        format: The format that was given or detected.
        encoding: The text encoding in which it was read, or `binary` for a PDF.
        ids: The ids of its passages, in reading order.
        notices: What the user should know about how the file was read.
        masked: The kinds of secret that were masked in it.
    """

    def __init__(
        self,
        file: File,
        options: DocumentOptions,
        tenant: str,
        write_params: Mapping[str, Any],
        limits: Limits,
    ) -> None:
        self._tenant, self._limits = tenant, limits
        data = read_bytes(file, limits)
        if data.startswith(_OFFICE_SIGNATURES):
            raise InvalidInput(
                "the file is an office document or a zip archive; save it as PDF, HTML or text"
            )
        self.name = options.name_for(file)
        self._params = {**write_params, "name": self.name, "task": options.task}
        self.branch = document_branch(self.name, options.task)
        self.notices: list[str] = []
        format = options.format or format_by_name(path_of(file)) or format_by_name(self.name)
        blocks = self._read_blocks(data, format, options)
        title = PurePath(self.name).stem if format_by_name(self.name) else self.name
        self._passages = self._by_key(cut_passages(self._within_limit(blocks), title, limits.masks))
        if not self._passages:
            raise InvalidInput("the document has no text")
        self.ids = [ids.keyed_id(self.branch, key) for key in self._passages]
        self.masked = sorted({kind for passage in self._passages.values() for kind in passage.masked})
        # Passages differ only in what cutting has bounded, so the longest stands for all of them.
        longest = max(self._passages, key=lambda key: len(self._passages[key].text.encode()))
        for event in (self._passage_event(longest), self.closing_event()):
            encode(event, limits)

    def passage_events(self, stored: Iterable[Node] = ()) -> Iterator[Event]:
        """Yields an event for each passage, unless it is among the `stored` nodes exactly as it is here."""
        current = {node.key: node for node in stored if node.status in ("active", "quarantined")}
        for key, passage in self._passages.items():
            node, metadata = current.get(key), mask(self._metadata(passage), self._limits.masks)
            expected = (passage.text, metadata, "observation", None)
            if node is None or (node.text, node.metadata, node.type, node.expires_at) != expected:
                yield self._passage_event(key)

    def closing_event(self) -> Event:
        """Returns the event that follows the passages, and removes those of earlier versions."""
        return make_event(DocumentStored, self._tenant, self._params | {"passages": self.ids})

    def _passage_event(self, key: str) -> Event:
        passage = self._passages[key]
        fields = {"key": key, "text": passage.text, "metadata": self._metadata(passage)}
        return make_event(PassageStored, self._tenant, self._params | fields)

    def _metadata(self, passage: Passage) -> dict[str, Any]:
        page = {"page": passage.page} if passage.page else {}
        return {"document": self.name, "headings": passage.headings, **page}

    def _read_blocks(
        self, data: bytes, format: DocumentFormat | None, options: DocumentOptions
    ) -> Iterator[Block]:
        """Settles the format and the encoding, and returns what the format's reader yields."""
        if not data:
            raise InvalidInput("the file is empty")
        if format == "pdf" or is_pdf(data):
            from treemem._files.documents.pdf import read_pdf  # only this format needs an extra

            self.format: DocumentFormat = "pdf"
            self.encoding = "binary"
            return read_pdf(data, self._limits, self.notices)
        with ExitStack() as resources:
            text_file = TextFile(resources, BytesIO(data), options.encoding)
            try:
                text = "".join(text_file.chunks())
            except InvalidInput:
                _require_text(data[:_SAMPLE_CHARS].decode("latin-1") if text_file.encoding == "utf-8" else "")
                raise
            _require_text(text[:_SAMPLE_CHARS])
            self.encoding = text_file.encoding
            self.notices += filter(None, [text_file.encoding_notice()])
        self.format = format or _format_by_content(text)
        return read_page(text, self.notices) if self.format == "html" else _TEXT_READERS[self.format](text)

    def _within_limit(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Passes the blocks through, and counts them. A table's text grows as its cells are labelled."""
        size = 0
        for block in blocks:
            size += len(block.text)
            self._limits.check("document_bytes", "the length of the document's text, so far,", size)
            yield block

    def _by_key(self, passages: Iterable[Passage]) -> dict[str, Passage]:
        """Gives each passage a key that follows from its text, and so is the same in every version."""
        keyed: dict[str, Passage] = {}
        repeats: Counter[str] = Counter()
        for passage in passages:
            repeats[passage.text] += 1
            keyed[ids.derive("passage", passage.text, str(repeats[passage.text]))] = passage
            what = f"the size in bytes of the list of the document's first {len(keyed)} passages"
            self._limits.check("event_bytes", what, _LISTED_ID_BYTES * len(keyed))
        return keyed


def _require_text(sample: str) -> None:
    if len(_CONTROLS.findall(sample)) > max(_MIN_BINARY_CONTROLS, _MAX_CONTROL_SHARE * len(sample)):
        raise InvalidInput("the file is binary; a document is Markdown, text, HTML or PDF")


def _format_by_content(text: str) -> DocumentFormat:
    if _START_OF_HTML.match(text):
        return "html"
    return "markdown" if _MARKDOWN_HEADING.search(text) else "text"
