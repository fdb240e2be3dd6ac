"""`status` and `dead-letters`."""

import os
from argparse import Namespace
from dataclasses import replace
from typing import Any

from treemem_cli.output import escape_controls, pluralise, print_json
from treemem_core import logs
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings
from treemem_core.status import gather
from treemem_core.store import crashes
from treemem_core.store import status as stored
from treemem_events.settings import KafkaSettings
from treemem_infra.processes import RunState
from treemem_infra.stack import Stack, stack_folder
from treemem_schemas.errors import NotFound, Unavailable

_MOST_SHOWN = 20


def status(arguments: Namespace) -> int:
    """Exits 0 only if all runs and nothing waits for an operator."""
    logs.configure("status")
    settings, processes = _deployment(arguments.dir)
    settings.require("kafka", "database_url", "valkey_url")
    with Runtime(settings) as runtime:
        report: dict[str, Any] = {"processes": processes, **_health(runtime, arguments.max_lag)}
    report["problems"] += [f"{name} is not running" for name, p in processes.items() if not p["running"]]
    if arguments.json:
        print_json(report)
    else:
        _show(report)
    return int(bool(report["problems"]))


def dead_letters(arguments: Namespace) -> None:
    logs.configure("status")
    with Runtime() as runtime, runtime.database.read() as connection:
        letters = stored.dead_letters(connection, arguments.limit)
    if arguments.json:
        return print_json(letters)
    lines = [
        f"{one.position}  {one.time:%F %T}  {one.key!r}  {escape_controls(one.reason)}" for one in letters
    ]
    return print("\n".join(lines) or "No dead letters.")


def _deployment(given: str | None) -> tuple[Settings, dict[str, dict[str, Any]]]:
    """The local stack, unless the environment names other servers and --dir is not given."""
    settings = Settings.from_env()
    elsewhere = None if given else os.environ.get("TREEMEM_DATABASE_URL")
    try:
        stack = Stack.load(stack_folder(given))
    except NotFound:
        if elsewhere:
            return settings, {}
        raise
    running = RunState.load(stack.folder)
    local = stack.environment() if running.supervised and running.ready else {}
    if elsewhere and (stack.config.postgres_password not in elsewhere or settings.schema != Settings.schema):
        return settings, {}
    if not local:
        raise Unavailable(
            f"the stack in {stack.folder} is {'starting' if running.supervised else 'not running'}"
        )
    processes = {
        name: {"pid": p.pid, "running": p.alive, "restarts": p.restarts, "port": stack.config.ports.get(name)}
        for name, p in running.children.items()
    }
    return replace(
        settings,
        kafka=KafkaSettings(brokers) if (brokers := local.get("TREEMEM_KAFKA")) else None,
        embedded_log=None if brokers else stack.embedded_log,
        database_url=local["TREEMEM_DATABASE_URL"],
        valkey_url=local.get("TREEMEM_VALKEY_URL"),
        schema=Settings.schema,
        archive=local["TREEMEM_ARCHIVE"],
    ), processes


def _health(runtime: Runtime, max_lag_seconds: int) -> dict[str, Any]:
    now = gather(runtime)
    problems = list(now.problems.values())
    problems += sorted({f"the fold has stopped: {c.stopped}" for c in now.checkpoints if c.stopped})
    figures: dict[str, Any] = {}
    if now.end_offsets:
        figures["records"] = sum(now.end_offsets)
    if now.lag_events:
        figures |= {"lag_events": sum(now.lag_events.values()), "lag_seconds": max(now.lag_seconds.values())}
    problems += [
        f"the fold is {seconds:.0f} s behind on partition {partition}, at offset "
        f"{now.checkpoints[partition].next_offset}; check the dispatcher and the fold workers"
        for partition, seconds in now.lag_seconds.items()
        if seconds > max_lag_seconds
    ]
    set_aside = []
    if totals := now.totals:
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
        problems += [str(hold) for hold in totals.backoffs[:_MOST_SHOWN]]
        with runtime.database.read() as connection:
            problems += [
                f"the space {space.name!r} of {space.tenant!r} is parked at {space.parked_at}: "
                f"{space.parked_reason}"
                for space in stored.parked_spaces(connection, _MOST_SHOWN)
            ]
            set_aside = [item._asdict() for item in crashes.latest(connection, _MOST_SHOWN)]
    flags = [{"tenant": tenant, **vars(flag)} for tenant, flag in (totals.flags if totals else [])]
    embedders = totals.embedders if totals else []
    return {
        "figures": figures,
        "embedders": embedders,
        "flags": flags,
        "set_aside": set_aside,
        "problems": problems,
    }


def _show(report: dict[str, Any]) -> None:
    for name, process in report["processes"].items():
        port = f"port {process['port']}" if process["port"] else ""
        restarts = pluralise(process["restarts"], "restart") if process["restarts"] else ""
        state = "running" if process["running"] else "DOWN"
        print(f"{name:<17}{state:<9}pid {process['pid']:<8}{port:<12}{restarts}".rstrip())
    for name, value in report["figures"].items():
        print(f"{name.replace('_', ' '):<17}{round(value, 1):,}")
    if models := report["embedders"]:
        left = pluralise(report["figures"]["embed_backlog"], "node")
        print(
            f"{'embedder':<17}{models[0]}" + (f", replacing {models[1]}: {left} to go" if models[1:] else "")
        )
    for flag in report["flags"][:_MOST_SHOWN]:
        where = f"the space {flag['space']!r} of {flag['tenant']!r}"
        print(f"flag: {flag['kind']} in {where}: {flag['subject'] or 'an unnamed writer'}, {flag['detail']}")
    for item in report["set_aside"]:
        what = f"the node {item['node_id']}" if item["node_id"] else "the event"
        where = f"at {item['position']} in the space {item['space']!r} of {item['tenant']!r}"
        print(f"set aside by {item['job']}: {what} {where}: {item['cause']}")
    for problem in report["problems"]:
        print(f"problem: {problem}")
