"""The rows of the comparison."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    requirements: str | None  # None: treemem's own Python
    packages: tuple[str, ...]  # whose versions are reported
    sample_only: bool = False


SUBJECT, CONTROL = "treemem", "langgraph-onnx"
_TORCH = ("sentence-transformers", "torch")
SYSTEMS = {
    SUBJECT: Entry(None, ("treemem", "onnxruntime")),
    "langgraph": Entry("langgraph", ("langgraph-checkpoint-postgres", *_TORCH)),
    CONTROL: Entry("langgraph", ("langgraph-checkpoint-postgres", "onnxruntime")),
    "mem0": Entry("mem0", ("mem0ai", "spacy", *_TORCH)),
    "hindsight": Entry("hindsight", ("hindsight-api-slim", "hindsight-client", *_TORCH), sample_only=True),
}
