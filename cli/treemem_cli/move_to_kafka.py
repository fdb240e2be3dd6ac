"""`move-to-kafka`. The embedded log's whole history goes into the archive, and Kafka goes on from there."""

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
    folder = Stack.load(stack_folder(arguments.dir)).folder
    with start_lock(folder):
        stack = Stack.load(folder)
        if stack.config.mode not in ("embedded", "moving"):
            raise Conflict(f"the stack in {folder} has no embedded log to move")
        programs = fetch_programs()
        logs.configure("move")
        print_progress("If this is interrupted, run it again.")
        stop_stack(stack)
        with open_supervisor(stack, threading.Event(), print_progress) as supervisor:
            stack.choose_ports(servers.PORT_NAMES)
            print_progress("Starting Kafka and Postgres")
            supervisor.start([servers.kafka(stack, programs), servers.postgres(stack, programs)])
            if stack.config.mode == "embedded":
                with _runtime(stack, embedded=True) as runtime:
                    _archive_all(runtime, stack)
            with _runtime(stack, embedded=False) as runtime:
                spaces = _go_on_in_kafka(runtime)
        shutil.rmtree(stack.embedded_log.parent, ignore_errors=True)  # no later erasure would reach it
        stack.set_mode("kafka")
        print(f"Moved the log to Kafka, with the history of {pluralise(spaces, 'space')}.", flush=True)
        return detach(stack, arguments.workers)


def _runtime(stack: Stack, embedded: bool) -> Runtime:
    forget_other_servers()
    os.environ.update(stack.environment(embedded))
    return Runtime()


def _archive_all(runtime: Runtime, stack: Stack) -> None:
    """Until the mode changes, a failure leaves an embedded stack that works."""
    partitions = range(runtime.reader.require_epoch().partitions)
    ends = []
    for partition in partitions:
        runtime.tree_projection.catch_up(partition)
        ends.append(archive(runtime, partition, thorough=True, repair=True, done=Counter()))
    if ends != runtime.reader.end_offsets(partitions):
        raise Conflict("something is still writing to the embedded log; stop it, and try again")
    stack.set_mode("moving")


def _go_on_in_kafka(runtime: Runtime) -> int:
    once_kafka_answers(runtime.reader.epoch, threading.Event())
    reopen(runtime)
    verdicts = list(verify(runtime))
    if wrong := [one for one in verdicts if one.problem and not one.problem.startswith("parked")]:
        raise Halted(f"the space {wrong[0].space!r} did not survive the move: {wrong[0].problem}")
    return len(verdicts)
