"""Defines the calls that export a space to a file, and import a file into a space."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from treemem._client_call import client_call
from treemem._download import File, download
from treemem._space import Space
from treemem_schemas.api import DateOrder, Export, ExportFormat, ImportFormat, ImportReport, ToolFormat
from treemem_schemas.fields import validated


class Transfer:
    """The client's export and import. `AsyncMemory` documents the errors that any call can raise."""

    _space: Space

    @client_call
    async def export(self, file: File, format: ExportFormat = "history") -> int:
        """Writes the space to a file.

        Args:
            file: A path, which is replaced only once the export is whole, or a file open for writing bytes.
            format: `history` has every event, and can be imported. `json` and `markdown` show the tree.

        Returns:
            The size of the export in bytes.

        Raises:
            InvalidInput: The file cannot be written.
            NotFound: The space does not exist.
            TreememError: The download broke off.
        """
        request = validated(Export, self._space.write_params | {"format": format})
        await self._space.flush()
        return await download(self._space.transport, request, file)

    @client_call
    async def import_file(
        self,
        file: File,
        format: ImportFormat | ToolFormat | None = None,
        *,
        session: str | None = None,
        task: str | None = None,
        encoding: str | None = None,
        date_order: DateOrder | None = None,
        idempotency_key: str | None = None,
        dry_run: bool = False,
        progress: Callable[[int, int], object] | None = None,
    ) -> ImportReport:
        """Imports JSON, JSON Lines, CSV, Markdown notes or a zip archive, after checking all of it.

        Args:
            file: A path, or a file open for reading bytes.
            format: `history`, `chat`, `mem0` or `facts`, or another tool's, such as `chatgpt` or `notes`.
                By default it is detected from the content.
            session: The session for the messages of a chat log.
            task: The task for the items that name none.
            encoding: The file's text encoding, such as `"cp1252"`. By default it is detected.
            date_order: How to read a date such as 01/02/2025: `dmy`, `mdy` or `ymd`.
            idempotency_key: What an earlier import wrote is not written again, unless this key differs.
            dry_run: Only checks the file.
            progress: Is called after each page, with the number of items done and their total.

        Returns:
            The counts of items, and `notices` about what was guessed or left out, such as the encoding.

        Raises:
            InvalidInput: The file cannot be read, and the message names the line and the cause. Or it is
                a document, which `add_document` stores.
            Conflict: Some items were rejected and the rest written, or a history's space is not empty.
        """
        # These are imported here, because they load libraries that most agents should not have to wait for.
        from treemem._files.detection import plan_import
        from treemem._files.records import ImportOptions
        from treemem._files.sending import send

        params = {"format": format, "session": session, "task": task, "encoding": encoding}
        params |= {"date_order": date_order, "idempotency_key": idempotency_key}
        options, transport = validated(ImportOptions, params), self._space.transport
        with ExitStack() as resources:
            target = (transport.settings.tenant, self._space.write_params, transport.settings.limits)
            plan = await transport.backend.call(partial(plan_import, resources, file, options, *target))
            return plan.report() if dry_run else await send(self._space, plan, progress)
