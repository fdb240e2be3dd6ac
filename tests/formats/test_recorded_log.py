"""Logs of version 1 events. Every release has to fold each to the same tree."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from treemem import Position
from treemem_core.projection.replay import refold
from treemem_core.tree.digest import digest
from treemem_events.codec import Record, decode
from treemem_schemas.events import KINDS

DIGESTS = {
    "log_v1.jsonl": "1a8dd37d37afdfa3dda7931321d25a4432520ba02350ff21f64502ae6ab1a025",
    "log_v1_erased.jsonl": "73c92a00f2e8acf106e57170a4d015525c332dd5d6bcddb065bc2b293b8eea6c",
    "log_v1_imported.jsonl": "3c53f32b5c017f92168b283849602699f22a5c05177b816bcc0d66c0b2d5dab3",
}


def lines_of(name):
    return [json.loads(line) for line in Path(__file__).with_name(name).read_bytes().splitlines()]


@pytest.mark.parametrize("name", DIGESTS)
def test_a_recorded_log_folds_to_its_outcomes_and_its_digest(name):
    records = [
        Record(Position(line["position"]), datetime.fromisoformat(line["time"]), b"default/alice", value)
        for line in lines_of(name)
        for value in [json.dumps(line["event"]).encode()]
    ]
    tree = refold("default", "alice", [decode(record, 1) for record in records])

    assert [line.error or line.outcome for line in tree.journal] == [
        line["outcome"] for line in lines_of(name)
    ]
    assert digest(tree) == DIGESTS[name]


def test_the_recorded_logs_hold_every_type_of_event():
    assert {line["event"]["type"] for name in DIGESTS for line in lines_of(name)} == KINDS.keys()
