"""Simulates a year of one busy agent under a capacity policy, in a temporary schema.

The real fold, store, upkeep and recall run on the Postgres that `TREEMEM_*` names. Kafka stamps records with
the present, so the log is left out and its times are made up.
"""

import random
from argparse import ArgumentParser
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from secrets import token_hex
from typing import Any

from treemem_core.extraction.postgres_reader import ExtractionReader
from treemem_core.extraction.upkeep import upkeep_events
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings
from treemem_core.store import checkpoints, schema, search
from treemem_core.store.tables import space_id
from treemem_events.archive import segments
from treemem_events.codec import Record, encode
from treemem_events.epochs import Epoch
from treemem_events.reader import Batch
from treemem_schemas import events
from treemem_schemas.api.search import Recall
from treemem_schemas.policy import Policy
from treemem_schemas.position import Position
from treemem_schemas.writes import make_event
from treemem_services.recall.service import RecallService

POLICY = Policy(capacity=2000)
TENANT = "default"
SPACE = "agent"
TURNS_A_DAY = 100
# The active nodes, and the bytes of content, of purged nodes, and of the journal with past versions.
SIZES = """
SELECT (SELECT count(*) FROM nodes WHERE status = 'active' AND layer <> 'branch'),
       (SELECT sum(octet_length(content)) FROM nodes)
       + (SELECT coalesce(sum(octet_length(content)), 0) FROM history),
       (SELECT sum(pg_column_size(n.*)) FROM nodes n WHERE purged IS NOT NULL),
       (SELECT sum(pg_column_size(j.*)) FROM journal j)
       + (SELECT sum(pg_column_size(h.*)) FROM history h WHERE content IS NULL)
"""


class Year:
    """Drives the simulation: it holds the made-up clock, and the records that stand in for the log."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.now, self.random = runtime, datetime(2025, 1, 1, tzinfo=UTC), random.Random(1)
        self.words = ["".join(self.random.choices("abcdefghilmnoprstu", k=6)) for _ in range(5000)]
        self.records: list[Record] = []
        self.must_recall: list[str] = []

    def text(self, words: int) -> str:
        return " ".join(self.random.choices(self.words, k=words))

    def fold(self, batch: list[events.Event]) -> None:
        """Stamps events with the simulated time, and folds them."""
        start, limits = len(self.records), self.runtime.settings.limits
        for event in batch:
            self.records.append(
                Record(Position.of(1, 0, len(self.records)), self.now, *encode(event, limits))
            )
        projector = self.runtime.tree_projection
        projector.apply(projector.checkpoint(0), Batch(self.records[start:], len(self.records)))
        for runner in self.runtime.runners.values():
            runner.catch_up()

    def day(self, number: int) -> None:
        """Writes one day's turns and memories, and once a week two that must never be lost."""
        writes: list[tuple[type[events.Data], dict[str, Any]]] = [
            (
                events.Observed,
                {"text": self.text(25), "session": f"day-{number}", "role": role, "extract": False},
            )
            for role in ("user", "assistant") * (TURNS_A_DAY // 2)
        ]
        writes += [(events.Remembered, {"text": self.text(10)}) for _ in range(5)]
        writes += [(events.Remembered, {"text": self.text(10), "key": f"state-{n}"}) for n in range(5)]
        if number % 7 == 0:
            for protection in ({"type": "constraint"}, {"pinned": True}):
                self.must_recall.append(self.text(8))
                writes.append((events.Remembered, {"text": self.must_recall[-1], **protection}))
        self.fold([make_event(kind, TENANT, {"space": SPACE, **fields}) for kind, fields in writes])
        self.now += timedelta(days=1)

    def run_upkeep(self) -> tuple[int, ...]:
        """Runs upkeep, and returns the sizes that `SIZES` measures."""
        database = self.runtime.database
        reader = ExtractionReader(database, TENANT, SPACE)
        found = reader.plan_upkeep(POLICY, self.now, Position.of(1, 0, len(self.records)))
        self.fold(list(upkeep_events(reader, found)))
        with database.read() as connection:
            return tuple(int(size or 0) for size in connection.execute(SIZES).fetchall()[0])

    def recalled(self) -> int:
        """Returns how many of the constraints and pinned facts `recall` still finds."""
        with self.runtime.database.read() as connection:
            seen = {SPACE: search.version(connection, space_id(TENANT, SPACE))}
        finder = RecallService(self.runtime)
        return sum(
            text
            in [
                hit.text
                for hit in finder.recall(
                    finder.begin(TENANT, Recall(space=SPACE, query=text[:20])), seen
                ).items
            ]
            for text in self.must_recall
        )


def plot(weeks: list[tuple[int, ...]], path: Path) -> None:
    """Saves a plot of the active nodes and the stored content, week by week."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3), layout="constrained")
    series = {"active nodes": [week[0] for week in weeks], "stored content, MB": [w[1] / 1e6 for w in weeks]}
    for axes, (title, values) in zip(figure.subplots(1, 2), series.items(), strict=True):
        axes.plot(range(1, len(weeks) + 1), values)
        axes.set(title=title, xlabel="week", ylim=(0, 1.15 * max(values)))
    figure.savefig(path, dpi=90, metadata={"Software": None})


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, metavar="PNG")
    path = parser.parse_args().plot
    with Runtime(replace(Settings.from_env(), schema=f"bench_{token_hex(4)}", embedder=None)) as runtime:
        schema.migrate(runtime.database)
        try:
            with runtime.database.write() as connection:
                checkpoints.seed(connection, Epoch(1, "simulated", 1), [0])
            year, weeks = Year(runtime), []
            for day in range(364):
                year.day(day)
                if day % 7 == 6:
                    weeks.append(year.run_upkeep())
            recalled = year.recalled()
        finally:
            schema.drop(runtime.database)
    for week in (13, 26, 39, 52):
        print(f"week {week}: {weeks[week - 1][0]} active nodes, {weeks[week - 1][1] / 1e6:.2f} MB of content")
    count, (*_, stubs, journal) = len(year.records), weeks[-1]
    print(
        f"{recalled} of {len(year.must_recall)} constraints and pinned facts recalled, after {count} events"
    )
    print(f"bytes an event: {stubs // count} of purged nodes, {journal // count} of journal and past,")
    print(f"  both without indexes, and {len(segments.pack(year.records)) // count} in the archive")
    if path:
        plot(weeks, path)


if __name__ == "__main__":
    main()
