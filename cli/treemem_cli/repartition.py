"""Implements `repartition`, which gives the log more partitions."""

from argparse import Namespace

from treemem_cli.output import pluralise, print_progress
from treemem_core import logs
from treemem_core.projections.repartition import repartition as grow_log
from treemem_core.runtime import Runtime


def repartition(arguments: Namespace) -> None:
    """Grows the log while agents write, and returns once the fold has entered the new epoch."""
    logs.configure("repartition")
    with Runtime() as runtime:
        runtime.settings.require("kafka", "database_url")
        print_progress("If this is interrupted, run it again.")
        epoch = grow_log(runtime, arguments.partitions)
    print(f"The log has {pluralise(epoch.partitions, 'partition')}, in epoch {epoch.number}.")
