"""Compares treemem with LangGraph's PostgresStore, mem0 and Hindsight, on the servers in `TREEMEM_*`.

They run one after another, with no LLM, on the same turns and the same Postgres server. The peers embed with
all-MiniLM-L6-v2, and treemem with the model that its servers are set to. Each peer gets a database that is
dropped afterwards. treemem's spaces stay, and so do their vectors, so only a stack's first run times
its ingest fairly. The peers extract no facts, so treemem is run with `extract=False`.

treemem takes a turn's speaker, session and date as fields. Hindsight takes the date as a field and the
speaker in the text. LangGraph and mem0 search only text, so they get both there.

The peers run the model with sentence-transformers. langgraph-onnx runs it as treemem does, which shows how
much of a lead is the model's runtime.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    """Imports `compare` on first use, because the peers import this package where there is no treemem."""
    if name != "compare":
        raise AttributeError(name)
    from peers.comparison import compare

    return compare
