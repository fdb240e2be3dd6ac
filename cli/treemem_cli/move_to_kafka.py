"""Implements `move-to-kafka`, which turns an embedded stack into one whose log is in Kafka.

No record is copied to Kafka. The whole embedded log goes into the archive, and a new, empty topic continues
from there as the next epoch. The stack's mode records how far the move has got, so it can be run again.
"""

import os
import shutil
import threading
from argparse import Namespace
from collections import Counter

from treemem_cli.output import pluralise, print_progress
from treemem_cli.stack import detach
from treemem_cli.supervisor import forget_other_servers, once_kafka_answers
from treemem_core import logs
from treemem_core.projections.reopen import reopen
from treemem_core.projections.verify import verify
from treemem_core.runtime import Runtime
from treemem_infra import servers
from treemem_infra.programs import fetch_programs
from treemem_infra.stack import Stack, stack_folder, start_lock
from treemem_infra.supervisor import open_supervisor, stop_stack
from treemem_schemas.errors import Conflict, Halted
from treemem_workers.jobs.archive import archive


def move_to_kafka(arguments: Namespace) -> int:
    """Stops the stack, moves its log, verifies every space, and starts the stack again in the background."""
    folder = Stack.load(stack_folder(arguments.dir)).folder
    with start_lock(folder):
        stack = Stack.load(folder)  # again, because its mode may have changed during the wait for the lock
        if stack.config.mode not in ("embedded", "moving"):
            raise Conflict(f"the stack in {folder} has no embedded log to move")
        programs = fetch_programs()
        logs.configure("move")
        print_progress("If this is interrupted, run it again.")
        stop_stack(stack)
        with open_supervisor(stack, threading.Event(), print_progress) as supervisor:
            stack.choose_ports([*servers.PORT_NAMES, *stack.postgres_services])
            print_progress("Starting Kafka and Postgres")
            supervisor.start([servers.kafka(stack, programs), *servers.databases(stack, programs)])
            if stack.config.mode == "embedded":
                with _open_runtime(stack, embedded=True) as runtime:
                    _archive_whole_log(runtime)
                    # Up to this point, a failure leaves an embedded stack that still works.
                    stack.set_mode("moving")
            with _open_runtime(stack, embedded=False) as runtime:
                space_count = _continue_in_kafka(runtime)
        # The old file must go, because later erasures would not reach the text in it.
        shutil.rmtree(stack.embedded_log.parent, ignore_errors=True)
        stack.set_mode("kafka")
        print(f"Moved the log to Kafka, with the history of {pluralise(space_count, 'space')}.", flush=True)
        return detach(stack, arguments.workers)


def _open_runtime(stack: Stack, embedded: bool) -> Runtime:
    """Points this process's environment at the stack's embedded log or its Kafka, and opens a runtime."""
    forget_other_servers()
    os.environ.update(stack.environment(embedded))
    return Runtime()


def _archive_whole_log(runtime: Runtime) -> None:
    """Folds and archives every partition to its end. Raises `Conflict` if the log has grown meanwhile."""
    partitions = range(runtime.reader.require_epoch().partitions)
    archived_ends = []
    for partition in partitions:
        home = runtime.home_of(partition)
        home.tree_projection.catch_up(partition)
        archived_ends.append(archive(home, partition, thorough=True, repair=True, counts=Counter()))
    if archived_ends != runtime.reader.end_offsets(partitions):
        raise Conflict("something is still writing to the embedded log; stop it, and try again")


def _continue_in_kafka(runtime: Runtime) -> int:
    """Opens the next epoch in Kafka, verifies every space against the log, and returns their number."""
    once_kafka_answers(runtime.reader.epoch, threading.Event())
    reopen(runtime)
    verdicts = list(verify(runtime))
    for verdict in verdicts:
        # A parked space was waiting for an operator before the move too.
        if verdict.problem and not verdict.problem.startswith("parked"):
            raise Halted(f"the space {verdict.space!r} did not survive the move: {verdict.problem}")
    return len(verdicts)
