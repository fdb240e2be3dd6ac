"""`replay`, `rebuild`, `verify` and `skip`."""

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
from treemem_core.projections.verify import verify as verdicts
from treemem_core.runtime import Runtime
from treemem_core.tree.digest import digest
from treemem_schemas.api.common import to_moment
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import Model, Name, Tenant, validated
from treemem_schemas.position import Position
from treemem_services.recovery import Replay
from treemem_services.recovery import replay as replay_space

_MOST_JOBS = 8


class _Named(Model):
    tenant: Tenant
    space: Name


def _space(arguments: Namespace) -> tuple[str, str]:
    tenant = tenant_of(arguments)
    named = validated(_Named, {"tenant": tenant, "space": arguments.space})
    return named.tenant, named.space


def _only(arguments: Namespace) -> tuple[str, str] | None:
    if arguments.space is None and arguments.tenant is not None:
        raise InvalidInput("--tenant goes with --space; without them, this works on every tenant")
    return None if arguments.space is None else _space(arguments)


@contextmanager
def _runtime(role: str) -> Iterator[Runtime]:
    logs.configure(role)
    logging.disable(logging.WARNING)  # folding again meets every old dead letter
    with Runtime() as runtime:
        yield runtime


def replay(arguments: Namespace) -> None:
    try:
        end = None if arguments.end is None else to_moment(arguments.end)
    except ValueError as error:
        raise InvalidInput(f"--to: {error}") from None
    with _runtime("replay") as runtime:
        replayed = replay_space(runtime, *_space(arguments), arguments.start, end)
    if arguments.json:
        print_json(replayed)
    else:
        _show(replayed)


def rebuild(arguments: Namespace) -> None:
    with _runtime("rebuild") as runtime:
        if arguments.projection:
            if _only(arguments):
                raise InvalidInput("--projection covers every space; give it without --space")
            rebuilding.rebuild_projection(runtime, arguments.projection)
            return print(f"Rebuilt the {arguments.projection} projection.")
        if only := _only(arguments):
            tree = repair.rebuild_space(runtime, *only)
            require_unparked(tree.space)
            return print(
                f"Rebuilt {only[1]} from {pluralise(len(tree.journal), 'event')}; digest {digest(tree)}"
            )
        records = sum(runtime.reader.end_offsets(range(runtime.reader.require_epoch().partitions)))
        console, jobs = Console(stderr=True), arguments.jobs or min(usable_cpu_count(), _MOST_JOBS)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("Folding", total=records)
            folded = rebuilding.rebuild(runtime, lambda offsets: progress.advance(bar, offsets), jobs=jobs)
    return print(f"Rebuilt the tables from {pluralise(folded, 'record')}.")


def verify(arguments: Namespace) -> int:
    with _runtime("verify") as runtime:
        found = list(verdicts(runtime, _only(arguments)))
    wrong = [verdict for verdict in found if verdict.problem]
    if arguments.json:
        print_json(found)
    elif wrong:
        for verdict in wrong:
            print(f"{verdict.tenant}/{verdict.space}: {verdict.problem}")
        print(f"{len(wrong)} of {pluralise(len(found), 'space')} failed.")
    else:
        print(f"Live and replayed trees are equal in {pluralise(len(found), 'space')}.")
    return int(bool(wrong))


def skip(arguments: Namespace) -> None:
    chosen = Position.parse(arguments.position) if arguments.position else None
    with _runtime("skip") as runtime:
        position, tree = repair.skip(runtime, *_space(arguments), chosen)
    print(f"Skipped the event at {position}.", flush=True)
    require_unparked(tree.space)


def _show(replayed: Replay) -> None:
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
