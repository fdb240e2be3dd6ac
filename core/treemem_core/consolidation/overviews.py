"""Writes the text of an overview, and decides whether an earlier one may be written again."""

from typing import NamedTuple

from treemem_core.consolidation.llm_verdicts import AskLlm
from treemem_core.consolidation.store import Store
from treemem_core.extraction.compaction import SUMMARY_INSTRUCTIONS, ask_for_summary, authored_lines
from treemem_core.extraction.summaries import best_sentences
from treemem_core.languages.terms import content_terms
from treemem_core.tree.links import TRUST
from treemem_core.tree.state import NodeState
from treemem_schemas import ids
from treemem_schemas.data import NodeContent
from treemem_schemas.events import ExtractedNode
from treemem_schemas.prompt_injection import looks_like_injection

SESSIONS_PATH = "summaries/sessions"
SUBJECTS_PATH = "summaries/subjects"
_MIN_CHARS = 600
_MAX_CHARS = 2000


class Overview(NamedTuple):
    """An overview to write. It quotes from `quoted`, and cites `sources`, which include those."""

    id: str
    path: str
    quoted: list[NodeState]
    sources: list[NodeState]
    metadata: dict[str, str] | None = None


def find_overview(store: Store, overview_id: str) -> tuple[str, NodeState | None]:
    """Returns the id under which an overview goes on, and its node if it has one.

    An overview that was erased along with one of its sources is succeeded by one with a new id.
    """
    while (node := next(store.nodes([overview_id]), None)) and node.status == "erased":
        inputs = store.usage([node.id])[node.id].inputs
        if not any(source.status == "erased" for source in store.nodes(inputs)):
            break
        overview_id = ids.derive("overview", overview_id)
    return overview_id, node


def is_taken_over(overview: NodeState) -> bool:
    """Returns whether someone has forgotten, erased or rewritten an overview, which then stays as it is."""
    return overview.is_hidden or overview.status == "erased" or bool(overview.stated)


def needs_writing(old: NodeState | None, sources: list[NodeState]) -> bool:
    """Returns whether an overview is missing, withdrawn, or made from other sources than these."""
    if old is None:
        return True
    is_current = old.overview == "current" and old.sources == [source.id for source in sources]
    return not (is_current or is_taken_over(old))


def write(overview: Overview, ask: AskLlm | None) -> tuple[ExtractedNode, NodeContent]:
    """Returns an overview's node and content: the LLM's summary if sound, or else the best sentences."""
    lines = authored_lines(overview.quoted)
    text = ask_for_summary(lines, lambda transcript: ask(SUMMARY_INSTRUCTIONS, transcript)) if ask else None
    said = content_terms("\n".join(line for _, line in lines)) if text else frozenset()
    if not text or said.isdisjoint(content_terms(text)) or looks_like_injection(text):
        text = best_sentences(lines, _MIN_CHARS, _MAX_CHARS)
    node = ExtractedNode(
        id=overview.id,
        type="summary",
        path=overview.path,
        source=min(("agent", *(node.source for node in overview.sources)), key=TRUST.__getitem__),  # type: ignore[arg-type]
        sources=[source.id for source in overview.sources],
        at=max(source.at for source in overview.sources),
    )
    metadata = {"metadata": overview.metadata} if overview.metadata else {}
    return node, NodeContent.model_validate({"text": text or "…", **metadata})
