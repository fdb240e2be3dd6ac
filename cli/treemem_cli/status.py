"""Runs `status` and `dead-letters`."""

import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from treemem_cli.output import escape_controls, pluralise, print_json
from treemem_core import logs
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings
from treemem_core.status import gather
from treemem_core.store import crashes
from treemem_core.store import status as stored
from treemem_core.usage import measure
from treemem_events.settings import KafkaSettings
from treemem_infra.processes import RunState
from treemem_infra.stack import Stack, stack_folder
from treemem_schemas.errors import NotFound, Unavailable

_MAX_SHOWN = 20

_CHECK_THE_ROLES = "check the dispatcher and the fold workers"
_OPEN_TRANSACTION = "it waits for another producer's open Kafka transaction"


def status(arguments: Namespace) -> int:
    """Prints the deployment's state. Returns 1 if anything is down, lags, or waits for an operator."""
    logs.configure("status")
    settings, processes = _find_deployment(arguments.dir)
    settings.require("kafka", "database_url", "valkey_url")
    with Runtime(settings) as runtime:
        report: dict[str, Any] = {"processes": processes, **_build_report(runtime, arguments.max_lag)}
    report["problems"] += [f"{name} is not running" for name, p in processes.items() if not p["running"]]
    if arguments.json:
        print_json(report)
    else:
        _print_report(report)
    return int(bool(report["problems"]))


def dead_letters(arguments: Namespace) -> None:
    """Prints the latest records that could not be folded into any space."""
    logs.configure("status")
    letters = []
    with Runtime() as runtime:
        for home in runtime.on_each_home():
            with home.database.read() as connection:
                letters += stored.dead_letters(connection, arguments.limit)
    letters = sorted(letters, key=lambda letter: (letter.time, letter.position), reverse=True)[
        : arguments.limit
    ]
    if arguments.json:
        return print_json(letters)
    lines = [
        f"{letter.position}  {letter.time:%F %T}  {letter.key!r}  {escape_controls(letter.reason)}"
        for letter in letters
    ]
    return print("\n".join(lines) or "No dead letters.")


def _find_deployment(folder: str | None) -> tuple[Settings, dict[str, dict[str, Any]]]:
    """Returns the settings of the deployment to report on, and its processes if it is a local stack.

    That is the local stack, unless the environment names other servers and no `folder` is given.
    """
    settings = Settings.from_env()
    database_url = None if folder else os.environ.get("TREEMEM_DATABASE_URL")
    try:
        stack = Stack.load(stack_folder(folder))
    except NotFound:
        if database_url:
            return settings, {}
        raise
    run_state = RunState.load(stack.folder)
    stack_variables = stack.environment() if run_state.supervised and run_state.ready else {}
    if database_url and (
        stack.config.postgres_password not in database_url or settings.schema != Settings.schema
    ):
        return settings, {}
    if not stack_variables:
        raise Unavailable(
            f"the stack in {stack.folder} is {'starting' if run_state.supervised else 'not running'}"
        )
    processes = {
        name: {"pid": p.pid, "running": p.alive, "restarts": p.restarts, "port": stack.config.ports.get(name)}
        for name, p in run_state.children.items()
    }
    return replace(
        settings,
        kafka=KafkaSettings(brokers) if (brokers := stack_variables.get("TREEMEM_KAFKA")) else None,
        embedded_log=None if brokers else stack.embedded_log,
        database_url=stack_variables["TREEMEM_DATABASE_URL"],
        other_database_urls={name: stack.database_url(name) for name in stack.config.other_databases},
        valkey_url=stack_variables.get("TREEMEM_VALKEY_URL"),
        schema=Settings.schema,
        archive=stack_variables["TREEMEM_ARCHIVE"],
    ), processes


def _build_report(runtime: Runtime, max_lag_seconds: int) -> dict[str, Any]:
    """Returns the figures, flags and problems that the servers report."""
    state = gather(runtime)
    problems = list(state.problems.values())
    problems += sorted({f"the fold has stopped: {c.stopped}" for c in state.checkpoints if c.stopped})
    if state.end_offsets and state.totals:
        problems += _tenant_problems(runtime)
    figures: dict[str, Any] = {}
    if state.end_offsets:
        figures["partitions"] = len(state.end_offsets)
        figures["records"] = sum(state.end_offsets)
    if state.lag_events:
        figures["lag_events"] = sum(state.lag_events.values())
        figures["lag_seconds"] = max(state.lag_seconds.values())
    offsets = {checkpoint.partition: checkpoint.next_offset for checkpoint in state.checkpoints}
    problems += [
        f"the fold is {seconds:.0f} s behind on partition {partition}, at offset "
        f"{offsets[partition]}; "
        + (_OPEN_TRANSACTION if partition in state.open_transactions else _CHECK_THE_ROLES)
        for partition, seconds in state.lag_seconds.items()
        if seconds > max_lag_seconds
    ]
    set_aside = []
    if totals := state.totals:
        for name, backlog in totals.projections.items():
            figures[f"{name}_backlog"] = backlog.nodes
            if backlog.lag_seconds > max_lag_seconds:
                problems.append(f"{name} is {backlog.lag_seconds:.0f} s behind; check the {name} workers")
        figures |= {name: value for name, value in vars(totals).items() if isinstance(value, int)}
        figures["active_nodes"] = totals.counts.get("status:active", 0)
        figures["quarantined"] = totals.counts.get("status:quarantined", 0)
        problems += sorted({state.problem for state in totals.archives if state.problem})
        if totals.pending_erasures and not runtime.settings.archive:
            problems.append("erased text stays in Kafka until TREEMEM_ARCHIVE is set")
        problems += [str(backoff) for backoff in totals.backoffs[:_MAX_SHOWN]]
        for one in runtime.on_each_database():
            with one.database.read() as connection:
                problems += [
                    f"the space {space.name!r} of {space.tenant!r} is parked at {space.parked_at}: "
                    f"{space.parked_reason}"
                    for space in stored.parked_spaces(connection, _MAX_SHOWN)
                ]
                set_aside += [item._asdict() for item in crashes.latest(connection, _MAX_SHOWN)]
        problems += [
            f"no database holds partition {partition}; set each TREEMEM_DATABASE_<NAME>_URL, "
            "or run `treemem rebuild`"
            for partition in range(len(state.end_offsets))
            if partition not in state.lag_events
        ][:_MAX_SHOWN]
    report: dict[str, Any] = {"figures": figures, "embedders": totals.embedders if totals else []}
    report["flags"] = [{"tenant": tenant, **vars(flag)} for tenant, flag in (totals.flags if totals else [])]
    return report | {
        "databases": dict(sorted(state.databases.items())),
        "set_aside": set_aside,
        "problems": problems,
    }


def _tenant_problems(runtime: Runtime) -> Iterator[str]:
    """Yields each quota that a tenant is over, and the reason if a tenant's key cannot be had."""
    try:
        control = runtime.reader.control.state()
        for tenant, quota in control.quotas.items():
            for kind in measure(runtime, tenant).exceeded(quota):
                yield f"the tenant {tenant!r} is over its quota of {kind.replace('_', ' ')}"
        if runtime.key_store:
            runtime.reader.keyring.check(control)
    except Unavailable as error:
        yield str(error)


def _print_report(report: dict[str, Any]) -> None:
    """Prints a report for a person."""
    for name, process in report["processes"].items():
        port = f"port {process['port']}" if process["port"] else ""
        restarts = pluralise(process["restarts"], "restart") if process["restarts"] else ""
        state = "running" if process["running"] else "DOWN"
        print(f"{name:<17}{state:<9}pid {process['pid']:<8}{port:<12}{restarts}".rstrip())
    for name, value in report["figures"].items():
        print(f"{name.replace('_', ' '):<17}{round(value, 1):,}")
    if len(report["databases"]) > 1:
        for name, partitions in report["databases"].items():
            print(
                f"{'database':<17}{name}, with the partitions {', '.join(map(str, partitions)) or '(none)'}"
            )
    if models := report["embedders"]:
        left = pluralise(report["figures"]["embed_backlog"], "node")
        print(
            f"{'embedder':<17}{models[0]}" + (f", replacing {models[1]}: {left} to go" if models[1:] else "")
        )
    for flag in report["flags"][:_MAX_SHOWN]:
        where = f"the space {flag['space']!r} of {flag['tenant']!r}"
        print(f"flag: {flag['kind']} in {where}: {flag['subject'] or 'an unnamed writer'}, {flag['detail']}")
    for item in report["set_aside"]:
        what = f"the node {item['node_id']}" if item["node_id"] else "the event"
        where = f"at {item['position']} in the space {item['space']!r} of {item['tenant']!r}"
        print(f"set aside by {item['job']}: {what} {where}: {item['cause']}")
    for problem in report["problems"]:
        print(f"problem: {problem}")
