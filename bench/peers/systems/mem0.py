"""Runs mem0 on pgvector in this process, with `infer=False`, and with spaCy for its keyword search.

`add` takes a list, but without inference it embeds and commits one message at a time.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from peers.driver import TOP, Hits, Turn, Write
from peers.systems import DIMENSIONS, MODEL, as_text


class Mem0:
    routes = ("library",)

    def __init__(self, memory: Any) -> None:
        self._memory = memory
        self._labels: dict[str, str] = {}

    def writer(self, space: str, route: str) -> AbstractContextManager[Write]:
        return nullcontext(lambda turn: self.ingest(space, [turn]))

    def ingest(self, space: str, turns: list[Turn]) -> None:
        messages = [{"role": "user", "content": as_text(turn)} for turn in turns]
        added = self._memory.add(messages, user_id=space, infer=False)["results"]
        self._labels |= {row["id"]: turn["label"] for row, turn in zip(added, turns, strict=True)}

    def search(self, space: str, query: str) -> Hits:
        rows = self._memory.search(query, filters={"user_id": space}, top_k=TOP)["results"]
        return [[self._labels[row["id"]]] for row in rows]


@contextmanager
def start(database: str) -> Iterator[Mem0]:
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(Path.cwd()))  # read on import
    import spacy
    from mem0 import Memory

    spacy.load("en_core_web_sm")  # mem0 would go on without it, and find less
    store = {"connection_string": database, "embedding_model_dims": DIMENSIONS}
    config = {
        "vector_store": {"provider": "pgvector", "config": store},
        "embedder": {
            "provider": "huggingface",
            "config": {"model": MODEL, "model_kwargs": {"device": "cpu"}},
        },
        "llm": {"provider": "openai", "config": {"api_key": "never-called"}},
    }
    memory = Memory.from_config(config)
    with memory.vector_store.connection_pool:
        yield Mem0(memory)
