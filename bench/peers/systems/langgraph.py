"""Runs LangGraph's PostgresStore in this process.

Its index is flat, which is exact, and at this size faster to fill than its default, HNSW.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from langgraph.store.base import PutOp
from langgraph.store.postgres import PostgresStore

from peers.driver import TOP, Hits, Turn, Write
from peers.systems import DIMENSIONS, MODEL, as_text


class LangGraph:
    routes = ("library",)

    def __init__(self, store: PostgresStore) -> None:
        self._store = store

    def writer(self, space: str, route: str) -> AbstractContextManager[Write]:
        return nullcontext(lambda turn: self._store.put((space,), turn["label"], {"text": as_text(turn)}))

    def ingest(self, space: str, turns: list[Turn]) -> None:
        self._store.batch([PutOp((space,), turn["label"], {"text": as_text(turn)}) for turn in turns])

    def search(self, space: str, query: str) -> Hits:
        return [[item.key] for item in self._store.search((space,), query=query, limit=TOP)]


@contextmanager
def start_with(database: str, embed: Callable[[Sequence[str]], list[list[float]]]) -> Iterator[LangGraph]:
    """Opens a store that embeds its texts with `embed`."""
    index = {"dims": DIMENSIONS, "embed": embed, "fields": ["text"], "ann_index_config": {"kind": "flat"}}
    with PostgresStore.from_conn_string(database, index=index) as store:
        store.setup()
        yield LangGraph(store)


def start(database: str) -> AbstractContextManager[LangGraph]:
    from sentence_transformers import SentenceTransformer  # here, so that langgraph-onnx runs without torch

    model = SentenceTransformer(MODEL, device="cpu")
    return start_with(database, lambda texts: model.encode(list(texts)).tolist())
