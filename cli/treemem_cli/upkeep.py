"""Implements `upkeep --now` and `reopen`, the commands that write to the archive and recover from it."""

import time
from argparse import Namespace
from collections import Counter

from treemem_cli.output import pluralise
from treemem_core import logs
from treemem_core.homes import served_checkpoints
from treemem_core.projections import reopen as recovery
from treemem_core.runtime import Runtime
from treemem_schemas.errors import Halted, TreememError
from treemem_workers.jobs.upkeep import run


def upkeep(arguments: Namespace) -> None:
    """Runs upkeep on every partition now, and prints what it did.

    A failure in one partition does not stop the others. All failures are raised together at the end.
    """
    logs.configure("upkeep")
    totals, problems = Counter[str](), []
    with Runtime() as runtime:
        runtime.settings.require("kafka", "database_url")
        for home, checkpoint in list(served_checkpoints(runtime)):
            try:
                totals += _run_under_lock(home, checkpoint.partition, arguments.repair)
            except TreememError as error:
                problems.append(str(error))
        if not runtime.settings.archive:
            problems.append(
                "TREEMEM_ARCHIVE is not set, so nothing was purged, trimmed or blanked in the log"
            )
    print(f"Copied {pluralise(totals['records'], 'record')} to the archive.")
    print(f"Finished the erasures of {pluralise(totals['erasures'], 'space')}.")
    print(
        "Nodes: "
        + ", ".join(f"{totals[action]} {action}" for action in ("archived", "purged", "merged"))
        + "."
    )
    if totals["overviews"] or totals["findings"]:
        made = pluralise(totals["overviews"], "overview"), pluralise(totals["findings"], "finding")
        print(f"Consolidation wrote {made[0]}, and its review made {made[1]}.")
    if problems:
        raise Halted("; ".join(dict.fromkeys(problems)))


def reopen(arguments: Namespace) -> int:
    """Continues from the archive in a new topic, after the old topic has been lost.

    Without `--yes`, only says what would be lost, and returns 1.
    """
    logs.configure("reopen")
    with Runtime() as runtime:
        runtime.settings.require("kafka", "database_url", "archive")
        lost = recovery.records_not_archived(runtime, recovery.last_epoch(runtime))
        warning = "All that was written after the last upkeep is lost, erasures included."
        if lost is not None:
            warning += f" The database has folded {pluralise(lost, 'such record')}, which it will drop."
        print(warning)
        if not arguments.yes:
            print("Nothing was changed; to go ahead, add --yes.")
            return 1
        epoch = recovery.reopen(runtime)
    print(f"Opened epoch {epoch.number}. Restart every role, and every agent that writes straight to Kafka.")
    return 0


def _run_under_lock(runtime: Runtime, partition: int, repair: bool) -> Counter[str]:
    """Waits until no worker is doing a partition's upkeep, then does it, and counts what it did."""
    while True:
        with runtime.database.lock(f"upkeep:{partition}") as acquired:
            if acquired:
                return run(runtime, partition, thorough=True, repair=repair)
        time.sleep(0.1)
