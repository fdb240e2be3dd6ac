"""`upkeep --now` and `reopen`."""

import time
from argparse import Namespace
from collections import Counter

from treemem_cli.output import pluralise
from treemem_core import logs
from treemem_core.projections import reopen as reopening
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints
from treemem_schemas.errors import Halted, TreememError
from treemem_workers.jobs.upkeep import run


def upkeep(arguments: Namespace) -> None:
    """One partition's trouble does not hold up the others."""
    logs.configure("upkeep")
    done, problems = Counter[str](), []
    with Runtime() as runtime:
        runtime.settings.require("kafka", "database_url")
        with runtime.database.read() as connection:
            partitions = checkpoints.every(connection)
        for checkpoint in partitions:
            try:
                done += _when_free(runtime, checkpoint.partition, arguments.repair)
            except TreememError as error:
                problems.append(str(error))
        if not runtime.settings.archive:
            problems.append(
                "TREEMEM_ARCHIVE is not set, so nothing was purged, trimmed or blanked in the log"
            )
    print(f"Copied {pluralise(done['records'], 'record')} to the archive.")
    print(f"Finished the erasures of {pluralise(done['erasures'], 'space')}.")
    print(
        "Nodes: " + ", ".join(f"{done[action]} {action}" for action in ("archived", "purged", "merged")) + "."
    )
    if problems:
        raise Halted("; ".join(dict.fromkeys(problems)))


def reopen(arguments: Namespace) -> int:
    logs.configure("reopen")
    with Runtime() as runtime:
        runtime.settings.require("kafka", "database_url", "archive")
        lost = reopening.beyond_the_archive(runtime, reopening.last_epoch(runtime))
        known = (
            ""
            if lost is None
            else f" The database has folded {pluralise(lost, 'such record')}, which it will drop."
        )
        print(f"All that was written after the last upkeep is lost, erasures included.{known}")
        if not arguments.yes:
            print("Nothing was changed; to go ahead, add --yes.")
            return 1
        epoch = reopening.reopen(runtime)
    print(f"Opened epoch {epoch.number}. Restart every role, and every agent that writes straight to Kafka.")
    return 0


def _when_free(runtime: Runtime, partition: int, repair: bool) -> Counter[str]:
    while True:
        with runtime.database.lock(f"upkeep:{partition}") as held:
            if held:
                return run(runtime, partition, thorough=True, repair=repair)
        time.sleep(0.1)
