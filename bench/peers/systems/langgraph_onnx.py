"""Runs LangGraph's PostgresStore with treemem's quantised ONNX model, and treemem's code to run it."""

from contextlib import AbstractContextManager

from peers.systems.langgraph import LangGraph, start_with
from treemem_core.models.onnx import OnnxModel


def start(database: str) -> AbstractContextManager[LangGraph]:
    for_many, for_one = (OnnxModel("Xenova/all-MiniLM-L6-v2", threads) for threads in (0, 2))
    return start_with(
        database, lambda texts: (for_many if texts[1:] else for_one).encode(texts, queries=False).tolist()
    )
