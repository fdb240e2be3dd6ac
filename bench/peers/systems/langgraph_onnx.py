"""LangGraph's PostgresStore, with treemem's quantised ONNX file and treemem's code to run it."""

from contextlib import AbstractContextManager

from peers.systems.langgraph import LangGraph, start_with
from treemem_core.text.models.onnx import OnnxModel


def start(database: str) -> AbstractContextManager[LangGraph]:
    model = OnnxModel("Xenova/all-MiniLM-L6-v2", threads=0)
    return start_with(database, lambda texts: model.encode(texts, queries=False).tolist())
