"""Lists the systems that are compared."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    """Says how one system is installed and measured."""

    requirements: str | None  # a file's name in requirements/, or None to run in treemem's own Python
    packages: tuple[str, ...]  # the packages whose versions are reported
    sample_only: bool = False  # for a slow system, which is asked only a sample of the questions


SUBJECT = "treemem"  # with `extract=False`, since the peers extract nothing either
# treemem with extraction. It runs on a stack of its own, since it would reuse the vectors of `SUBJECT`.
EXTRACTING = "treemem-extracting"
# This peer runs the embedding model as treemem does, so a lead over it is not due to the model's runtime.
CONTROL = "langgraph-onnx"
_TORCH = ("sentence-transformers", "torch")
SYSTEMS = {
    SUBJECT: Entry(None, ("treemem", "onnxruntime")),
    EXTRACTING: Entry(None, ("treemem", "onnxruntime")),
    "langgraph": Entry("langgraph", ("langgraph-checkpoint-postgres", *_TORCH)),
    CONTROL: Entry("langgraph", ("langgraph-checkpoint-postgres", "onnxruntime")),
    "mem0": Entry("mem0", ("mem0ai", "spacy", *_TORCH)),
    "hindsight": Entry("hindsight", ("hindsight-api-slim", "hindsight-client", *_TORCH), sample_only=True),
}
COMPARED = tuple(name for name in SYSTEMS if name != EXTRACTING)
