"""Defines the calls that store, forget and erase documents."""

from functools import partial

from treemem._client_call import client_call
from treemem._download import File
from treemem._outbox import Outbox, PendingWrite
from treemem._receipts import AsyncReceipt
from treemem._space import Space
from treemem_schemas.api import DocumentFormat, DocumentWritten, EraseDocument
from treemem_schemas.events import DocumentForgotten
from treemem_schemas.fields import validated


class Documents:
    """The client's calls for documents. `AsyncMemory` documents the errors that any call can raise."""

    _space: Space

    @client_call
    async def add_document(
        self,
        path: File,
        name: str | None = None,
        task: str | None = None,
        *,
        format: DocumentFormat | None = None,
        encoding: str | None = None,
    ) -> list[AsyncReceipt]:
        """Stores a file of Markdown, text, HTML or PDF, as passages that keep their headings and pages.

        Nothing is extracted from a document, and it never speaks as the user.

        Args:
            path: A path, or a file open for reading bytes.
            name: By default, the file's name without its folder. The same name again replaces the document.
            task: The task that it belongs to.
            format: `markdown`, `text`, `html` or `pdf`. By default it is detected.
            encoding: The file's text encoding, such as `"cp1252"`. By default it is detected.

        Returns:
            A receipt for each passage, in reading order. Waiting for one waits for the whole document.

        Raises:
            InvalidInput: The file is unreadable, too large, without text, or a scanned or encrypted PDF.
            ImportError: The file is a PDF, and the extra `pdf` is not installed.
        """
        # These are imported here, because they load libraries that most agents should not have to wait for.
        from treemem._files.documents.document import Document
        from treemem._files.documents.sending import send_document
        from treemem._files.documents.source import DocumentOptions

        space, settings = self._space, self._space.transport.settings
        options = validated(
            DocumentOptions, {"name": name, "task": task, "format": format, "encoding": encoding}
        )
        read = partial(Document, path, options, settings.tenant, space.write_params, settings.limits)
        document = await space.transport.backend.call(read)
        space.transport.log_notices([f"{document.name}: {notice}" for notice in document.notices])
        write = await send_document(space, document)
        return [AsyncReceipt(space, node_id, write) for node_id in document.ids]

    @client_call
    async def forget_document(
        self, name: str, *, task: str | None = None, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Hides all of a document's passages. Adding the document again brings them back.

        Args:
            name: The document's name.
            task: The task that it belongs to.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt, whose `wait` raises `NotFound` if there is no such document.
        """
        params = {"name": name, "task": task, "idempotency_key": idempotency_key}
        return AsyncReceipt(self._space, *await self._space.write(DocumentForgotten, params))

    @client_call
    async def erase_document(self, name: str, *, task: str | None = None) -> list[AsyncReceipt]:
        """Erases for good the passages of every version of a document. It needs the `erase` scope.

        Args:
            name: The document's name.
            task: The task that it belongs to.

        Returns:
            A receipt for each passage. Waiting for any of them waits for all.

        Raises:
            NotFound: There is no such document.
        """
        space = self._space
        params = {"name": name, "task": task, "release": space.write_params["release"]}
        erased = await space.read("erase_document", EraseDocument, DocumentWritten, {}, **params)
        space.transport.positions.record(space.name, erased.position)
        write = PendingWrite(space.name, Outbox(space.transport, is_batching=False), erased.position)
        return [AsyncReceipt(space, node_id, write) for node_id in erased.ids]
