"""Runs Hindsight's server on loopback with no LLM, and calls it through its client.

Each session is a document. Searches are reranked by a cross-encoder, which is its default and is slow.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path

from hindsight_client import Hindsight as Client

from peers.driver import TOP, Hits, Turn, Write
from peers.systems import MODEL

_HOST = "127.0.0.1"
_SETTINGS = {
    "HOST": _HOST,
    "LLM_PROVIDER": "none",
    "LOG_LEVEL": "warning",
    "EMBEDDINGS_LOCAL_MODEL": MODEL,
    "EMBEDDINGS_LOCAL_FORCE_CPU": "true",
    "RERANKER_LOCAL_MODEL": "cross-encoder/ms-marco-MiniLM-L6-v2",  # its default, by its present name
    "RERANKER_LOCAL_FORCE_CPU": "true",
    "RERANKER_LOCAL_BUCKET_BATCHING": "true",  # faster, with the same scores
}


class Hindsight:
    routes = ("api",)

    def __init__(self, client: Client) -> None:
        self._client = client
        self._labels: dict[tuple[str, str], list[str]] = {}

    def writer(self, space: str, route: str) -> AbstractContextManager[Write]:
        return nullcontext(lambda turn: self._client.retain(space, _content(turn), timestamp=turn["at"]))

    def ingest(self, space: str, turns: list[Turn]) -> None:
        items = []
        for turn in turns:
            items.append({"content": _content(turn), "timestamp": turn["at"], "document_id": turn["session"]})
            self._labels.setdefault((space, _content(turn)), []).append(turn["label"])
        self._client.retain_batch(space, items)

    def search(self, space: str, query: str) -> Hits:
        """Identifies the hits by their text, because some come back without their metadata."""
        return [self._labels[space, hit.text] for hit in self._client.recall(space, query).results[:TOP]]


def _content(turn: Turn) -> str:
    return " ".join([f"{turn['speaker']}:", *turn["text"].split()])


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


@contextmanager
def start(database: str) -> Iterator[Hindsight]:
    """Runs the server on a free port, and kills it afterwards."""
    with socket.create_server((_HOST, 0)) as free:
        port = free.getsockname()[1]
    settings = _SETTINGS | {"PORT": str(port), "DATABASE_URL": database}
    environment = os.environ | {f"HINDSIGHT_API_{name}": value for name, value in settings.items()}
    environment["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    with subprocess.Popen([Path(sys.executable).with_name("hindsight-api")], env=environment) as server:
        try:
            while not _listens(port):
                if server.poll() is not None:
                    sys.exit("Hindsight's server did not start")
                time.sleep(0.2)
            with closing(Client(f"http://{_HOST}:{port}", timeout=900)) as client:
                yield Hindsight(client)
        finally:
            server.kill()
