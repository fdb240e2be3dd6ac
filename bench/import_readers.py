"""Measures each import reader on its worst shapes of file, at one and ten times the size. It needs no server.

    python bench/import_readers.py [--bytes 20000] [--all] [READER ...]
    python bench/import_readers.py --export-megabytes 500

Time is CPU time, and memory is the peak that `tracemalloc` sees in a second run. A linear reader has ratios
of about ten or less. A file that is refused counts too, because refusing it must be as cheap as reading it.

The second form checks one zipped ChatGPT export of that unpacked size, and prints the process's peak memory.
"""

import io
import json
import random
import resource
import tempfile
import time
import tracemalloc
from argparse import ArgumentParser
from collections.abc import Callable
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from treemem import InvalidInput, Memory, Position

# Accents of two combining classes in turn, which Unicode normalisation has to sort.
MARKS = "\u0301\u0316"
HEADER = {"format": "treemem.history", "version": 1, "id": "h", "tenant": "default", "space": "a"}


def repeat(part: str, size: int) -> str:
    """Returns copies of `part` that take about `size` bytes. Each `#` becomes the copy's number."""
    return "".join(
        part.replace("#", f"{number:06}") for number in range(size // len(part.encode() + b"00000"))
    )


def history(texts: list[str]) -> str:
    """Returns a history in which each text is remembered."""
    time = "2025-01-01T00:00:00Z"
    lines = [HEADER | {"exported_at": time, "events": len(texts)}]
    for number, text in enumerate(texts):
        event = {"specversion": "1.0", "id": f"{number:024x}", "source": "treemem", "tenant": "default"}
        event |= {"space": "a", "type": "treemem.observed.v1", "data": {"content": {"text": text}}}
        lines.append(
            {"position": str(Position.of(1, 0, number)), "time": time, "outcome": "applied", "event": event}
        )
    return "\n".join(map(json.dumps, lines))


def conversation(id: str, texts: list[str]) -> dict[str, object]:
    """Returns a conversation as ChatGPT exports it."""
    mapping = {}
    for number, text in enumerate(texts):
        said = {"id": f"{id}-{number}", "create_time": 1741770000.5 + number, "update_time": None}
        said |= {"author": {"role": ("user", "assistant")[number % 2], "name": None, "metadata": {}}}
        said |= {"content": {"content_type": "text", "parts": [text]}, "status": "finished_successfully"}
        said |= {"end_turn": True, "weight": 1.0, "metadata": {"model_slug": "m"}, "recipient": "all"}
        links = {"parent": f"{id}-{number - 1}", "children": [f"{id}-{number + 1}"]}
        mapping[said["id"]] = {"id": said["id"], "message": said, **links}
    return {"id": id, "title": "A chat", "mapping": mapping, "current_node": f"{id}-{len(texts) - 1}"}


def message(content: str) -> str:
    return json.dumps({"role": "user", "content": content}, ensure_ascii=False)


SHAPES: dict[str, dict[str, Callable[[int], str | bytes]]] = {
    "json": {
        "many records on one line": lambda n: "[" + repeat('{"text":"fact #"},', n) + '"end"]',
        "one long string": lambda n: json.dumps([{"role": "user", "content": "a" * 10 * n}]),
        "escaped quotes": lambda n: json.dumps([{"role": "user", "content": '",' * n}]),
        "many fields": lambda n: '[{"text":"a",' + repeat('"f#":1,', n) + '"end":1}]',
        "a list of numbers": lambda n: '{"facts":["a"],"other":[' + "1," * n + "1]}",
        "one long number": lambda n: '[{"text":"a","n":' + "1" * 10 * n + "}]",
        "deep nesting": lambda n: "[" * n,
        "blanks": lambda n: "[" + " " * 10 * n + '"a"]',
        "a string that never ends": lambda n: '["' + "a\n" * n,
    },
    "jsonl": {
        "many lines": lambda n: repeat('{"text":"fact #"}\n', n),
        "many lines in GBK": lambda n: repeat('{"text":"我下周去杭州出差 #"}\n', n).encode("gbk"),
        "many lines in UTF-16": lambda n: repeat('{"text":"fact #"}\n', n).encode("utf-16"),
        "blank lines": lambda n: '{"text":"a"}' + "\n" * n + '{"text":"b"}',
    },
    "csv": {
        "many rows": lambda n: "text,type\n" + repeat("fact #,fact\n", n),
        "a wide header over short rows": lambda n: (
            f"text{repeat(',c#', n // 2)}\n" + repeat("row #\n", n // 2)
        ),
        "a long name over short rows": lambda n: f"text,at,{'c' * n}\n" + repeat("row #,20240101\n", n // 2),
        "one long line": lambda n: "role,content\nuser," + "a" * 100 * n,
        "a quote that never ends": lambda n: 'text\n"' + "a\n" * n,
        "combining marks in a cell": lambda n: "text\na" + MARKS * (n // 4),
    },
    "chats": {
        "one long conversation": lambda n: (
            '{"messages":[' + repeat(message("turn #") + ",", n) + message("end") + "]}"
        ),
        "many conversations": lambda n: repeat(f"[{message('hello')}]\n", n),
        "many fields around many messages": lambda n: (
            "{"
            + repeat('"f#":1,', n // 2)
            + '"messages":['
            + repeat(message("#") + ",", n // 2)
            + message("end")
            + "]}"
        ),
        "combining marks": lambda n: message("a" + MARKS * (n // 4)),
    },
    "facts": {
        "one key rewritten": lambda n: "key,text\n" + repeat("city,town #\n", n),
        "brackets in the tags": lambda n: f"text,tags\na,{'[' * n}x{']' * n}\n",
        "many tags": lambda n: "text,tags\na," + repeat("t#|", n),
        "a long number": lambda n: "text,ttl\na," + "9" * n,
    },
    "mem0": {
        "many users": lambda n: repeat(
            '{"id":"#","memory":"m","user_id":"u#","created_at":"2024-01-01"}\n', n
        ),
        "many fields": lambda n: '{"id":"1","memory":"m","hash":"h",' + repeat('"f#":1,', n) + '"end":1}',
    },
    "tools": {
        "a long conversation of ChatGPT's": lambda n: json.dumps(conversation("c", ["turn"] * (n // 400))),
        "many rewinds in Claude Code": lambda n: repeat(
            '{"type":"user","uuid":"#","parentUuid":"0","sessionId":"s","message":{"content":"#"}}\n', n
        ),
        "many notes": lambda n: "# Notes\n" + repeat("- fact #\n", n),
        "marks that never close in a note": lambda n: "# Notes\n- " + "<!-- ~~a **b <s>" * (n // 16),
    },
    "history": {
        "many events": lambda n: history(["text"] * (n // 250)),
        "one long event": lambda n: history(["a " * n]),
    },
    "dates": {
        "many written dates": lambda n: "text,at\n" + repeat("row #,5 March 2024 2:30 PM\n", n),
        "many ambiguous dates": lambda n: "text,at\n" + repeat("row #,01/02/2024\n", n) + "end,13/02/2024",
        "a long run of digits": lambda n: "text,at\na,March 2024 " + "1" * n,
        "many words": lambda n: "text,at\na,5 March 2024" + " at" * n,
        "brackets that never close": lambda n: "text,at\na,5 March 2024 " + "+0800 (" * (n // 7),
    },
}


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def check(content: bytes) -> str:
    """Reads a file as an import does before it writes, and returns the outcome."""
    try:  # A dry run makes no request, so nothing listens at this URL.
        report = Memory("bench", "http://127.0.0.1:1", "", kafka="").import_file(
            io.BytesIO(content), dry_run=True
        )
    except InvalidInput:
        return "refused"
    return f"{report.items:,} items"


def measure(file: str | bytes) -> tuple[Cost, str]:
    content = file.encode() if isinstance(file, str) else file
    started = time.process_time()
    outcome = check(content)
    seconds = time.process_time() - started
    tracemalloc.start()
    check(content)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Cost(seconds, peak_bytes), outcome


def measure_export(megabytes: int) -> None:
    """Checks an export on one line, whose conversations each have ten questions and ten long answers."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 8))) for _ in range(5000)]
    texts = [" ".join(chance.choices(words, k=(30, 400)[number % 2])) for number in range(1000)]
    with tempfile.TemporaryFile() as file:
        with (
            ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("conversations.json", "w") as member,
        ):
            size = member.write(b"[")
            while size < megabytes * 10**6:
                start = 2 * chance.randrange(490)
                text = json.dumps(conversation(f"{size:036}", texts[start : start + 20]))
                size += member.write(f"{', ' if size > 1 else ''}{text}".encode())
            member.write(b"]")
        file.seek(0)
        started = time.process_time()
        report = Memory("bench", "http://127.0.0.1:1", "", kafka="").import_file(file, dry_run=True)
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 10**6  # Linux counts KiB.
    seconds = time.process_time() - started
    print(
        f"{size / 10**6:.0f} MB, {report.items:,} turns: {seconds:.0f} s of CPU, peak {peak_megabytes:.0f} MB"
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", default=list(SHAPES), metavar="READER")
    parser.add_argument("--bytes", type=int, default=20_000, help="the scale of the smaller files")
    parser.add_argument("--all", action="store_true", help="print every shape, and not only the worst")
    parser.add_argument("--export-megabytes", type=int, help="measure one ChatGPT export of this size")
    arguments = parser.parse_args()
    if arguments.export_megabytes:
        measure_export(arguments.export_megabytes)
        return
    print("| reader | shape | at 10x | ms at 1x | ms at 10x | ratio | KiB at 1x | KiB at 10x | ratio |")
    print("|---" * 9 + "|")
    for reader in arguments.readers:
        rows = []
        for shape, make in SHAPES[reader].items():
            measure(make(1000))  # Loads libraries and builds validators.
            (small, _), (large, outcome) = measure(make(arguments.bytes)), measure(make(10 * arguments.bytes))
            time_ratio, memory_ratio = large.seconds / small.seconds, large.peak_bytes / small.peak_bytes
            row = (
                f"| {reader} | {shape} | {outcome} | {small.seconds * 1000:.0f} | {large.seconds * 1000:.0f} "
                f"| {time_ratio:.1f} | {small.peak_bytes // 1024} | {large.peak_bytes // 1024} "
                f"| {memory_ratio:.1f} |"
            )
            rows.append((max(time_ratio, memory_ratio), row))
        for _, row in rows if arguments.all else [max(rows)]:
            print(row, flush=True)


if __name__ == "__main__":
    main()
