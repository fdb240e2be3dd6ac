"""Runs the commands that recover from the log: `replay`, `rebuild`, `verify` and `skip`."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter

from rich.console import Console
from rich.progress import Progress

from treemem_cli.output import one_line, pluralise, print_json
from treemem_cli.tenant import tenant_of
from treemem_core import logs
from treemem_core.machine import usable_cpu_count
from treemem_core.projections import rebuild as rebuilding
from treemem_core.projections import repair
from treemem_core.projections.replay import require_unparked
from treemem_core.projections.verify import verify as compare_trees
from treemem_core.runtime import Runtime
from treemem_core.tree.digest import digest
from treemem_schemas.api import to_moment
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import Model, Name, Tenant, validated
from treemem_schemas.position import Position
from treemem_services.recovery import Replay
from treemem_services.recovery import replay as replay_space

_MAX_PROCESSES = 8


class _SpaceName(Model):
    """Validates `--tenant` and `--space`."""

    tenant: Tenant
    space: Name


def _space_key(arguments: Namespace) -> tuple[str, str]:
    """Returns the tenant and the space that the arguments name, once they are known to be valid names."""
    tenant = tenant_of(arguments)
    name = validated(_SpaceName, {"tenant": tenant, "space": arguments.space})
    return name.tenant, name.space


def _optional_space_key(arguments: Namespace) -> tuple[str, str] | None:
    """Returns the tenant and the space, or None if the command is to cover every space."""
    if arguments.space is None and arguments.tenant is not None:
        raise InvalidInput("--tenant goes with --space; without them, this works on every tenant")
    return None if arguments.space is None else _space_key(arguments)


@contextmanager
def _runtime(role: str) -> Iterator[Runtime]:
    """Opens a runtime that logs only errors."""
    logs.configure(role)
    logging.disable(logging.WARNING)  # folding again meets every old dead letter
    with Runtime() as runtime:
        yield runtime


def replay(arguments: Namespace) -> None:
    """Prints a space as the log alone gives it."""
    try:
        end = None if arguments.end is None else to_moment(arguments.end)
    except ValueError as error:
        raise InvalidInput(f"--to: {error}") from None
    with _runtime("replay") as runtime:
        replayed = replay_space(runtime, *_space_key(arguments), arguments.start, end)
    if arguments.json:
        print_json(replayed)
    else:
        _print_replay(replayed)


def rebuild(arguments: Namespace) -> None:
    """Rebuilds one projection, one space, or all tables."""
    with _runtime("rebuild") as runtime:
        if arguments.database is not None:
            _check_database(runtime, arguments)
        if arguments.projection is not None:
            if _optional_space_key(arguments):
                raise InvalidInput("--projection covers every space; give it without --space")
            rebuilding.rebuild_projection(runtime, arguments.projection)
            return print(f"Rebuilt the {arguments.projection} projection.")
        if space_key := _optional_space_key(arguments):
            tree = repair.rebuild_space(runtime, *space_key)
            require_unparked(tree.space)
            return print(
                f"Rebuilt {space_key[1]} from {pluralise(len(tree.journal), 'event')}; digest {digest(tree)}"
            )
        records = sum(runtime.reader.end_offsets(range(runtime.reader.require_epoch().partitions)))
        console, jobs = Console(stderr=True), arguments.jobs or min(usable_cpu_count(), _MAX_PROCESSES)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("Folding", total=records)
            count = rebuilding.rebuild(
                runtime,
                lambda offsets: progress.advance(bar, offsets),
                jobs=jobs,
                only_database=arguments.database,
            )
    return print(f"Rebuilt the tables from {pluralise(count, 'record')}.")


def _check_database(runtime: Runtime, arguments: Namespace) -> None:
    if arguments.space is not None or arguments.projection is not None:
        raise InvalidInput("--database rebuilds all of a database; give it without --space and --projection")
    if arguments.database not in (names := runtime.settings.database_names):
        raise InvalidInput(f"there is no database {arguments.database!r}; there is {', '.join(names)}")


def verify(arguments: Namespace) -> int:
    """Compares the live trees with replayed ones, and returns 1 if any differ."""
    with _runtime("verify") as runtime:
        comparisons = list(compare_trees(runtime, _optional_space_key(arguments)))
    failed = [comparison for comparison in comparisons if comparison.problem]
    if arguments.json:
        print_json(comparisons)
    elif failed:
        for comparison in failed:
            print(f"{comparison.tenant}/{comparison.space}: {comparison.problem}")
        print(f"{len(failed)} of {pluralise(len(comparisons), 'space')} failed.")
    else:
        print(f"Live and replayed trees are equal in {pluralise(len(comparisons), 'space')}.")
    return int(bool(failed))


def skip(arguments: Namespace) -> None:
    """Passes over one event, and fails if its space is still parked after that."""
    chosen = None if arguments.position is None else Position.parse(arguments.position)
    with _runtime("skip") as runtime:
        logging.disable(logging.ERROR)  # a worker logs an item that is set aside, but here that is the aim
        position, tree = repair.skip(runtime, *_space_key(arguments), chosen)
    print(f"Skipped the event at {position}.", flush=True)
    require_unparked(tree.space)


def _print_replay(replayed: Replay) -> None:
    """Prints a replay's tasks, nodes and changes for a person."""
    print(f"{replayed.space} at {replayed.position or 'its start'}, digest {replayed.digest}")
    for task in replayed.tasks:
        print(f"task {task.name}: {task.status}" + (f", at the stage {task.stage}" if task.stage else ""))
    for path, nodes in groupby(sorted(replayed.nodes, key=attrgetter("path")), attrgetter("path")):
        print(path)
        for node in nodes:
            print(f"  {node.weight:.2f}  {node.type:<12}{one_line(node.text)}")
    if replayed.start:
        print(f"\nSince {replayed.start}: {pluralise(replayed.events, 'event')}")
    for change in replayed.changes:
        before, after = change.before, change.after
        was = f"{one_line(before.text)} -> " if before and before.text != after.text else ""
        print(f"  {change.change:<10}{was}{one_line(after.text)}")
