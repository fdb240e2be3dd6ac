"""Runs the commands `export` and `import`."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from io import TextIOWrapper
from pathlib import Path

import orjson
from tqdm import tqdm  # type: ignore[import-untyped]

from treemem import ImportReport, Memory
from treemem._files.documents.document import Document
from treemem._files.plan import ImportPlan
from treemem._files.reading import read_file
from treemem._files.records import ImportOptions
from treemem_cli.output import escape_controls, pluralise, print_json, print_progress
from treemem_events.codec import encode
from treemem_schemas.api import ExportFormat
from treemem_schemas.fields import DEFAULT_TENANT, validated
from treemem_schemas.limits import Limits

_ITEM_NOUNS = {"history": "event", "chat": "message", "mem0": "memory", "facts": "fact"}
_FORMAT_BY_SUFFIX: dict[str, ExportFormat] = {".md": "markdown", ".json": "json"}


def export(arguments: Namespace) -> None:
    """Writes a space to a file or to standard output. Without `--format`, the file's suffix decides it."""
    output = arguments.output
    default_format: ExportFormat = _FORMAT_BY_SUFFIX.get(Path(output).suffix.lower(), "history")
    format: ExportFormat = arguments.format or default_format
    with Memory(arguments.space) as memory:
        size = memory.export(sys.stdout.buffer if output == "-" else output, format)
    if output == "-":
        return
    if arguments.json:
        print_json({"file": output, "format": format, "bytes": size})
    else:
        content = "history" if format == "history" else "tree"
        print(f"Wrote the {content} to {output}: {pluralise(size, 'byte')}.")


def import_file(arguments: Namespace) -> None:
    """Imports a file or standard input into a space, and prints the report. A dry run needs no server."""
    file = sys.stdin.buffer if arguments.file == "-" else arguments.file
    options = {name: getattr(arguments, name) for name in ImportOptions.model_fields}
    if arguments.dry_run:
        with ExitStack() as resources:
            limits = Limits.from_env()
            target = (DEFAULT_TENANT, {"space": arguments.space}, limits)
            plan = read_file(resources, file, validated(ImportOptions, options), *target)
            _print_events(plan, limits, arguments.json)
        return
    with Memory(arguments.space) as memory, tqdm(desc="checking", unit="", disable=None, leave=False) as bar:

        def show_progress(done: int, total: int) -> None:
            bar.total, bar.desc = total, "importing"
            bar.update(done - bar.n)

        report = memory.import_file(file, progress=show_progress, **options)
    if arguments.json:
        print_json(report)
    else:
        _print_notices(report)
        outcome = f"{report.written:,} written, {report.duplicates:,} there already"
        print(f"Read {_count_items(report)}: {outcome}.")


def _print_events(plan: ImportPlan | Document, limits: Limits, as_json: bool) -> None:
    """Prints each event as the log would get it, after masking, and then a summary of the dry run."""
    if isinstance(sys.stdout, TextIOWrapper):  # JSON is UTF-8 in any locale.
        sys.stdout.reconfigure(encoding="utf-8" if as_json else None, errors="backslashreplace")
    if isinstance(plan, Document):
        messages = (encode(event, limits) for event in plan.passage_events())
    else:
        messages = (plan.encode(item) for item in plan.items())
    for message in messages:
        event = orjson.loads(message.value)
        if as_json:
            print_json({name: event[name] for name in ("id", "type", "data")})
        else:
            fields = (event["data"].pop("content", None) or {}) | event["data"]
            pairs = (f"{name}={orjson.dumps(value).decode()}" for name, value in fields.items())
            print(escape_controls(f"{event['type'].split('.')[1]}  {' '.join(pairs)}"))
    sys.stdout.flush()
    report = plan.report()
    _print_notices(report)
    print_progress(f"Read {_count_items(report)}; a dry run writes nothing.")


def _count_items(report: ImportReport) -> str:
    """Returns a phrase such as "3 messages"."""
    return pluralise(report.items, _ITEM_NOUNS.get(report.format, "passage")).replace("memorys", "memories")


def _print_notices(report: ImportReport) -> None:
    for notice in report.notices:
        print_progress(f"treemem: {notice}")
