"""Carries out a user's "forget that…" or "don't remember this", as a part of a batch's result."""

from treemem_core.extraction.by_model import is_users_turn
from treemem_core.extraction.failures import map_nodes, skip_on_failure
from treemem_core.extraction.forget_requests import MAX_REQUEST_CHARS, asking_passage
from treemem_core.extraction.forget_targets import nodes_to_hide
from treemem_core.extraction.reader import Reader, node_text
from treemem_core.extraction.readings import Readings
from treemem_core.extraction.result import ExtractionResult
from treemem_core.tree.state import NodeState


def obey_requests(
    reader: Reader, readings: Readings, result: ExtractionResult, batch: list[NodeState]
) -> list[NodeState]:
    """Adds to a result what a batch asks to have forgotten, and returns the nodes that are left to extract.

    A request is handled in a result of its own, once all that was said before it has been extracted and
    indexed. So this may move `result.through` back, which leaves the rest of the batch for later.
    """
    passages = map_nodes(reader, batch, lambda node: _may_ask(node) and asking_passage(node, readings))
    request, passage = next(((node, passage) for node, passage in passages if passage), (None, None))
    if request and passage and request is batch[0]:
        result.through = request.stated or result.through
        with skip_on_failure(reader, request.id):
            # The request itself goes too, since it repeats its subject.
            for node in (*nodes_to_hide(reader, readings, request, passage), request):
                result.add_forgetting(node, request)
        return []
    if request:
        batch = batch[: batch.index(request)]
        result.through = batch[-1].stated or result.through
    # A reply such as "I have forgotten your allergy" would give the subject back.
    replies = {node.id: node for node in batch if node.role == "assistant"}
    for reply_id, answered in reader.requests_answered(replies.values()).items():
        result.add_forgetting(replies[reply_id], answered)
    # A request that was carried out and then restored states nothing either.
    return [node for node in batch if not node.obeyed]


def _may_ask(node: NodeState) -> bool:
    """Returns whether a node could be a request still to be obeyed. A tool or a page cannot make one."""
    is_users = is_users_turn(node) and node.role == "user"
    return is_users and not node.obeyed and len(node_text(node)) <= MAX_REQUEST_CHARS
