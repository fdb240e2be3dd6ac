"""Decides which turns extraction may read, and which of those are worth a call to an LLM."""

import re

from treemem_core.extraction.reader import node_metadata, node_text
from treemem_core.languages.passages import sentences
from treemem_core.languages.rules import asks_to_remember
from treemem_core.languages.small_talk import is_more_than_small_talk as is_more_than_small_talk
from treemem_core.prompts.progress import is_tool_step
from treemem_core.prompts.screening import holds_order
from treemem_core.tree.state import NodeState

PROMPT_ROLES = ("system", "developer")
_SAMPLE_CHARS = 5000
_QUESTION_END = re.compile(r"(?:[?？]\s*|[吗呢][。\s]*)$")
_CLAUSE_ENDS = ",，;"
_FIRST_PERSON_CLAUSE = re.compile(rf"(?:\b(?:I|my|we|our)\b|我)[^{_CLAUSE_ENDS}]{{3}}", re.IGNORECASE)
_FIRST_PERSON_REASON = re.compile(r"\b(?:since|because|as) (?:I|my|we)\b", re.IGNORECASE)


def is_conversation(turn: NodeState) -> bool:
    """Returns whether a turn is neither a system prompt nor a tool's call or result.

    A prompt holds no news. A tool call's values matter only to its task, whose summary keeps them.
    """
    return turn.role not in PROMPT_ROLES and not is_tool_step(turn.layer, node_metadata(turn))


def is_injection(node: NodeState) -> bool:
    """Returns whether a node comes from a tool or the web and reads like an order to the agent.

    Its status is not enough to tell. Such a node is active if it was approved, or if its producer does not
    screen what it writes.
    """
    return holds_order(node)


def may_state_a_fact(turn: NodeState) -> bool:
    """Returns whether a user's turn or a document states anything, beyond small talk and questions."""
    if turn.role == "assistant" or not is_conversation(turn):
        return False
    text = node_text(turn)[:_SAMPLE_CHARS]
    if turn.source == "user" and asks_to_remember(text):
        return True
    return any(
        is_more_than_small_talk(text[start:stop])
        for start, stop in sentences(text)
        if not _is_only_a_question(text[start:stop])
    )


def _is_only_a_question(sentence: str) -> bool:
    """Returns whether a sentence just asks. "I have a cat, so which flat is best?" also states something."""
    if not _QUESTION_END.search(sentence):
        return False
    last_clause_start = max(map(sentence.rfind, _CLAUSE_ENDS)) + 1
    return not (
        _FIRST_PERSON_CLAUSE.search(sentence, 0, last_clause_start) or _FIRST_PERSON_REASON.search(sentence)
    )
