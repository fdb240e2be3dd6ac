"""Holds the healed system to the writers' record. Each function yields what is wrong."""

import re
from collections import Counter
from contextlib import suppress
from itertools import product
from pathlib import Path

from kafka.record import MemoryRecords

from faults import old_agent
from faults.fleet import patiently
from faults.writers import SECRET_PREFIX
from treemem_core.projections.verify import verify
from treemem_core.store import trees
from treemem_core.store.tables import NAMES
from treemem_events.archive.segments import unpack
from treemem_schemas.ids import claim_id, derive, keyed_id

_SECRET = re.compile(rf"{SECRET_PREFIX}[0-9a-f]{{12}}(?:00)?".encode())


def _tree(runtime, space):
    with runtime.home_of_space("default", space).database.read() as connection:
        return trees.load_whole(connection, ("default", space))


def once_and_in_order(fleet, record):
    for space, acknowledged in record.acknowledged.items():
        tree, ids = _tree(fleet.runtime, space), [id for id, _ in acknowledged]
        wanted = set(ids)
        applied = [line.id for line in tree.journal if line.outcome == "applied" and line.id in wanted]
        at = {line.position: line.id for line in tree.journal}
        counter = tree.nodes.get(keyed_id("profile", "counter"))
        if lost := wanted - set(applied):
            yield f"{space}: {len(lost)} acknowledged events were not applied"
        elif twice := [id for id, times in Counter(applied).items() if times > 1]:
            yield f"{space}: {len(twice)} events were applied twice"
        elif applied != ids:
            yield f"{space}: events were applied out of order"
        elif any(at.get(position) != id for id, position in acknowledged):
            yield f"{space}: an event is not at the position that was acknowledged"
        if (counter.version if counter else 0) != record.counters[space]:
            yield f"{space}: the counter is not at version {record.counters[space]}"


def old_agent_lost_nothing(fleet, record):
    log = fleet.folder / "logs/agent-old.log"
    numbers = re.findall(r"^acknowledged (\d+)$", log.read_text(), re.MULTILINE) if log.exists() else []
    lines = [line for n in range(old_agent.SPACES) for line in _tree(fleet.runtime, f"old-{n}").journal]
    applied = {line.id for line in lines if line.outcome == "applied"}
    if lost := [number for number in numbers if derive("idempotent", number) not in applied]:
        yield f"{len(lost)} acknowledged events of the 0.1.0 agent were not applied, such as {lost[0]}"


def in_kafkas_files(fleet):
    """Returns the secrets in the brokers' files, whether or not Kafka would still serve their records."""
    secrets = set()
    for file in fleet.kafka_files():
        with suppress(FileNotFoundError):
            batches = MemoryRecords(file.read_bytes())
            while batch := batches.next_batch():
                secrets.update(
                    found.decode() for record in batch for found in _SECRET.findall(record.value or b"")
                )
    return secrets


def live_equals_replayed(fleet, record):
    for verdict in patiently(lambda: list(verify(fleet.runtime))):
        if verdict.problem:
            yield f"{verdict.space}: {verdict.problem}"


def search_follows_the_tree(fleet, record):
    """Upkeep may have written since the system healed, so a node that search has queued does not count."""
    for home in fleet.runtime.on_each_database():
        with home.database.read() as connection:
            ((stale,),) = connection.execute(
                """SELECT count(*) FROM (
                    SELECT space_id, id, version FROM nodes WHERE layer <> 'branch'
                    EXCEPT SELECT space_id, id, node_version FROM search_documents
                ) AS stale WHERE (space_id, id) NOT IN (SELECT space_id, unnest(ids) FROM projection_queue)"""
            )
        if stale:
            yield f"{stale} nodes lack a search document of their current version"


def each_claim_won_once(fleet, record):
    claims = _tree(fleet.runtime, "claims").claims
    for key, winners in record.wins.items():
        if winners != [getattr(claims.get(claim_id("buy", key)), "owner", None)]:
            yield f"the claim {key} was won by {winners}"


def erased_text_is_gone(fleet, record):
    """The same search has to find in the archive the texts that were not erased."""
    found = {
        place: {s.decode() for text in texts for s in _SECRET.findall(text)} for place, texts in _texts(fleet)
    }
    for place, secrets in found.items():
        if back := secrets & record.erased:
            yield f"{len(back)} erased texts are in {place}, such as {min(back)}"
    if lost := record.kept - found["the archive"]:
        yield f"{len(lost)} texts that were not erased are missing from the archive"


def _texts(fleet):
    """Every file of the archive counts, whether or not a manifest lists it."""
    runtime = fleet.runtime
    for home, table in product(runtime.on_each_database(), NAMES):
        with home.database.read() as connection:
            rows = connection.execute(f"SELECT t::text FROM {table} t WHERE t::text LIKE '%{SECRET_PREFIX}%'")
            yield f"the table {table} of {home.database_name}", [row.encode() for (row,) in rows]
    files = filter(Path.is_file, Path(runtime.settings.archive).rglob("*"))
    yield "the archive", (text for file in files for text in _held_by(file))
    epoch, kafka = runtime.reader.require_epoch(), runtime.reader.live
    for partition in range(epoch.partitions):
        records = kafka.scan(epoch, partition, kafka.start_offset(partition), kafka.end_offset(partition))
        yield f"Kafka's partition {partition}", [one.value for one in records]
    yield "the logs", [file.read_bytes() for file in (fleet.folder / "logs").iterdir()]


def _held_by(file):
    data = file.read_bytes()
    return [one.value or b"" for one in unpack(data, 1, 0)] if data.endswith(b"PAR1") else [data]


CHECKS = [
    once_and_in_order,
    old_agent_lost_nothing,
    live_equals_replayed,
    search_follows_the_tree,
    each_claim_won_once,
    erased_text_is_gone,
]
