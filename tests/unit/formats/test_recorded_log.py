"""Recorded logs of events. Every release has to fold each to the same tree."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from treemem import Position
from treemem_core.projections.replay import refold
from treemem_core.tree.digest import digest
from treemem_events.codec import Record, decode
from treemem_schemas.registry import EVENT_TYPES

DIGESTS = {
    "log_v1.jsonl": "3eb023f6b4e97ff2492f72b2909a97b6a0b2c4085c782c3adb17e41f882e80aa",
    "log_v1_erased.jsonl": "0bcd97318d36f47eef4515785f62331157654a93b35ca8d4d91c74c8c49f0548",
    "log_v1_imported.jsonl": "4a0313243dbf72b125ef7bdaccfb8deef3934766e3bdfb524be3680e4892d5cc",
    "log_v2.jsonl": "fa236fc324a10f43fc64f00492042a836463951dcfa652c51bfe6d98c0291b53",
    "log_consolidated.jsonl": "c701f466a972daccc58da57655142cf5529eff209dd9f501ceb21d3c29407f7c",
    "log_documents.jsonl": "54e2a6c8fdddb5ebbac98d4c02708415c4d3135ca5dc1b0785d7c97493e4288f",
    "log_plans.jsonl": "5e36dc44f85af19854e2bc027f3b219b7783a662a88fc1b4ed3bf16b4bf2b026",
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
    assert {line["event"]["type"] for name in DIGESTS for line in lines_of(name)} == EVENT_TYPES.keys()
