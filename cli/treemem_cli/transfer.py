"""Export and import from the shell."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from io import TextIOWrapper
from pathlib import Path

import orjson
from tqdm import tqdm  # type: ignore[import-untyped]

from treemem import ImportReport, Memory
from treemem._files.items import Options
from treemem._files.plan import Plan
from treemem_cli.output import escape_controls, pluralise, print_json, print_progress
from treemem_schemas.api.transfer import ExportFormat
from treemem_schemas.fields import DEFAULT_TENANT, validated
from treemem_schemas.limits import Limits

_NOUNS = {"history": "event", "chat": "message", "mem0": "memory", "facts": "fact"}

_BY_SUFFIX: dict[str, ExportFormat] = {".md": "markdown", ".json": "json"}


def export(arguments: Namespace) -> None:
    output = arguments.output
    usual: ExportFormat = _BY_SUFFIX.get(Path(output).suffix.lower(), "history")
    format: ExportFormat = arguments.format or usual
    with Memory(arguments.space) as memory:
        size = memory.export(sys.stdout.buffer if output == "-" else output, format)
    if output == "-":
        return
    if arguments.json:
        print_json({"file": output, "format": format, "bytes": size})
    else:
        print(
            f"Wrote the {'history' if format == 'history' else 'tree'} to {output}: "
            f"{pluralise(size, 'byte')}."
        )


def import_file(arguments: Namespace) -> None:
    file = sys.stdin.buffer if arguments.file == "-" else arguments.file
    given = {name: getattr(arguments, name) for name in Options.model_fields}
    if arguments.dry_run:
        with ExitStack() as opened:
            writer = (DEFAULT_TENANT, {"space": arguments.space}, Limits.from_env())
            return _show(Plan(opened, file, validated(Options, given), *writer), arguments.json)
    with Memory(arguments.space) as memory, tqdm(desc="checking", unit="", disable=None, leave=False) as bar:

        def progress(done: int, total: int) -> None:
            bar.total, bar.desc = total, "importing"
            bar.update(done - bar.n)

        report = memory.import_file(file, progress=progress, **given)
    if arguments.json:
        return print_json(report)
    _tell(report)
    return print(f"Read {_items(report)}: {report.written:,} written, {report.duplicates:,} there already.")


def _show(plan: Plan, as_json: bool) -> None:
    """It needs no server. What is shown is what the log would get."""
    if isinstance(sys.stdout, TextIOWrapper):  # JSON is UTF-8 in any locale
        sys.stdout.reconfigure(encoding="utf-8" if as_json else None, errors="backslashreplace")
    for item in plan.items():
        event = orjson.loads(plan.message(item).value)
        if as_json:
            print_json({name: event[name] for name in ("id", "type", "data")})
        else:
            fields = (event["data"].pop("content", None) or {}) | event["data"]
            shown = (f"{name}={orjson.dumps(value).decode()}" for name, value in fields.items())
            print(escape_controls(f"{event['type'].split('.')[1]}  {' '.join(shown)}"))
    sys.stdout.flush()
    _tell(report := plan.report())
    print_progress(f"Read {_items(report)}; a dry run writes nothing.")


def _items(report: ImportReport) -> str:
    return pluralise(report.items, _NOUNS[report.format]).replace("memorys", "memories")


def _tell(report: ImportReport) -> None:
    guessed = [] if report.encoding.startswith("utf") else [f"the file was read as {report.encoding}"]
    for notice in (*guessed, *report.notices):
        print_progress(f"treemem: {notice}")
