"""The calls that export a space to a file, and import one."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from os import PathLike
from typing import BinaryIO

from treemem._download import download
from treemem._space import Space
from treemem_schemas.api.transfer import DateOrder, Export, ExportFormat, ImportFormat, ImportReport
from treemem_schemas.fields import validated

File = str | PathLike[str] | BinaryIO


class Transfer:
    _space: Space

    async def export(self, file: File, format: ExportFormat = "history") -> int:
        """Writes the space's `history`, or its tree as `json` or `markdown`, and returns the size in bytes.

        `file` is a path, which is replaced only by a whole export, or a file open for writing bytes.
        """
        request = validated(Export, self._space.writer | {"format": format})
        await self._space.flush()
        return await download(self._space.link, request, file)

    async def import_file(
        self,
        file: File,
        format: ImportFormat | None = None,
        *,
        session: str | None = None,
        task: str | None = None,
        encoding: str | None = None,
        date_order: DateOrder | None = None,
        idempotency_key: str | None = None,
        dry_run: bool = False,
        progress: Callable[[int, int], object] | None = None,
    ) -> ImportReport:
        """Imports a `history`, a `chat` log, `mem0`'s memories or `facts`; by default the file tells which.

        All of the file is checked before any of it is written. What an earlier import wrote is not written
        again, unless the `idempotency_key` differs. `progress` is called with the items done and their total.
        """
        # The readers load libraries that an agent which never imports should not wait for.
        from treemem._files.items import Options
        from treemem._files.plan import Plan
        from treemem._files.sending import send

        given = {"format": format, "session": session, "task": task, "encoding": encoding}
        options = validated(Options, given | {"date_order": date_order, "idempotency_key": idempotency_key})
        link = self._space.link
        with ExitStack() as opened:
            writer = (link.settings.tenant, self._space.writer, link.settings.limits)
            plan = await link.waiting.call(partial(Plan, opened, file, options, *writer))
            return plan.report() if dry_run else await send(self._space, plan, progress)
