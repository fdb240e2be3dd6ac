"""`log_v1.jsonl` is a log of version 1 events. Every release has to fold it to the same tree."""

import json
from datetime import datetime
from pathlib import Path

from treemem import Position
from treemem_core.projection.replay import refold
from treemem_core.tree.digest import digest
from treemem_events.codec import Record, decode
from treemem_schemas.events import KINDS

LINES = [json.loads(line) for line in Path(__file__).with_name("log_v1.jsonl").read_bytes().splitlines()]
DIGEST = "34e1fb7c4b5d45aee6f1c30c9f7c0100958bb72cfbc27f911098da097a268dff"


def test_the_recorded_log_folds_to_its_outcomes_and_its_digest():
    records = [
        Record(Position(line["position"]), datetime.fromisoformat(line["time"]), b"default/alice", value)
        for line in LINES
        for value in [json.dumps(line["event"]).encode()]
    ]
    tree = refold("default", "alice", [decode(record, 1) for record in records])

    assert [line.error or line.outcome for line in tree.journal] == [line["outcome"] for line in LINES]
    assert digest(tree) == DIGEST


def test_the_recorded_log_applies_every_type_of_event():
    assert {line["event"]["type"] for line in LINES if line["outcome"] == "applied"} == KINDS.keys()
