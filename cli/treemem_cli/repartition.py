"""Implements `repartition` and `move-partition`, which give the log more partitions and spread them out."""

import logging
from argparse import Namespace

from treemem_cli.output import pluralise, print_progress
from treemem_core import logs
from treemem_core.projections.move_partition import move_partition as move_rows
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


def move_partition(arguments: Namespace) -> None:
    """Moves a partition's rows to another database while agents write, and returns once it serves them."""
    logs.configure("move-partition")
    logging.disable(logging.WARNING)  # folding again meets every old dead letter
    partition, to = arguments.partition, arguments.to.lower()
    with Runtime() as runtime:
        runtime.settings.require("kafka", "database_url")
        print_progress("If this is interrupted, run it again.")
        former = move_rows(runtime, partition, to, print_progress)
    print(
        f"Partition {partition} is in the database {to}."
        if former == to
        else f"Moved partition {partition} from {former} to {to}."
    )
