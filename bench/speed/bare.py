"""Measures baselines: the same work in plain Python, with no checks, masking, tree or journal."""

import re
import time
from contextlib import closing
from secrets import token_hex

import orjson
import Stemmer
from kafka import KafkaProducer

from speed.rig import Rig
from speed.workload import Workload, Write
from treemem_events.kafka.clients import client_options
from treemem_events.reader import BATCH_RECORDS

_WORDS = re.compile(r"\w+")


def producer(rig: Rig, workload: Workload, writes: list[Write]) -> float:
    """Returns the events a second that kafka-python appends, with the settings of treemem's producer."""
    kafka = rig.runtime.settings.kafka
    settings = {"acks": "all", "enable_idempotence": True, "compression_type": "lz4", "batch_size": 2**17}
    with closing(KafkaProducer(**client_options(kafka), **settings, metrics_enabled=False)) as client:
        client.partitions_for(kafka.topic)
        started = time.perf_counter()
        for space, sentences, session, _ in writes:
            event = {
                "specversion": "1.0",
                "id": token_hex(12),
                "source": "treemem",
                "type": "treemem.observed.v1",
                "tenant": "default",
                "space": space,
                "data": {"session": session, "content": {"text": workload.text(sentences)}},
            }
            client.send(kafka.topic, orjson.dumps(event), f"default/{space}".encode())
        client.flush()
        return len(writes) / (time.perf_counter() - started)


def loop(rig: Rig) -> float:
    """Returns the events a second at which a plain loop parses records, stems their words and COPYs them.

    The records are read from the log before the clock starts.
    """
    reader, stemmer = rig.runtime.reader, Stemmer.Stemmer("english")
    epoch = reader.require_epoch()
    values = [
        r.value for number, end in enumerate(rig.end_offsets()) for r in reader.scan(epoch, number, 0, end)
    ]
    rig.sql("CREATE TABLE bare (space text, id text, text text, terms text, PRIMARY KEY (space, id))")
    started = time.perf_counter()
    for start in range(0, len(values), BATCH_RECORDS):
        with (
            rig.runtime.database.connection() as connection,
            connection.cursor().copy("COPY bare FROM STDIN (FORMAT BINARY)") as copy,
        ):
            copy.set_types(["text"] * 4)
            for event in map(orjson.loads, values[start : start + BATCH_RECORDS]):
                text = event["data"]["content"]["text"]
                terms = " ".join(stemmer.stemWords(_WORDS.findall(text.lower())))
                copy.write_row((event["space"], event["id"], text, terms))
    seconds = time.perf_counter() - started
    rig.sql("DROP TABLE bare")
    return len(values) / seconds
