"""`upkeep --now`."""

import time
from argparse import Namespace

from treemem_cli.output import counted
from treemem_core import logs
from treemem_core.projection.verify import await_fold
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints
from treemem_schemas.errors import Halted, TreememError
from treemem_workers.archive import Report, archive_now


def upkeep(arguments: Namespace) -> None:
    """One partition's trouble does not hold up the others."""
    logs.configure("upkeep")
    reports, problems = [], []
    with Runtime() as runtime:
        runtime.settings.require("kafka", "database_url", "archive")
        with runtime.database.read() as connection:
            partitions = checkpoints.every(connection)
        for checkpoint in partitions:
            await_fold(runtime, checkpoint)
            try:
                reports.append(_when_free(runtime, checkpoint.partition, arguments.repair))
            except TreememError as error:
                problems.append(str(error))
    archived, erased = sum(r.archived for r in reports), sum(r.erasures for r in reports)
    print(f"Archived {counted(archived, 'record')}, and finished the erasures of {counted(erased, 'space')}.")
    if problems:
        raise Halted("; ".join(dict.fromkeys(problems)))


def _when_free(runtime: Runtime, partition: int, repair: bool) -> Report:
    while True:
        with runtime.database.lock(f"archive:{partition}") as held:
            if held:
                return archive_now(runtime, partition, thorough=True, repair=repair)
        time.sleep(0.1)
