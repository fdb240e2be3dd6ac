"""Chooses the nodes that consolidation compares, and the keys under which each can be found again."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

import orjson

from treemem_core.consolidation.comparing import Wording
from treemem_core.consolidation.store import Store
from treemem_core.extraction.failures import skip_on_failure
from treemem_core.extraction.filters import is_conversation, is_more_than_small_talk
from treemem_core.extraction.reader import node_metadata, node_speaker, node_text
from treemem_core.languages.passages import PASSAGE_BYTES, passages
from treemem_core.tree.documents import is_passage
from treemem_core.tree.overviews import may_be_quoted
from treemem_core.tree.state import NodeState
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.prompt_injection import looks_like_injection
from treemem_schemas.triples import triples_in

MEMORY_TYPES = ("fact", "preference", "goal", "constraint", "experience")
_MAX_WORD_KEYS = 8


def key_of(*parts: object) -> int:
    """Returns a 64-bit hash of some values."""
    return int.from_bytes(blake2b(orjson.dumps(parts), digest_size=8).digest(), signed=True)


LATEST_KEY = key_of("latest")
"""Every remark with a subject has this key, so the newest under it are the space's latest."""


@dataclass(frozen=True, eq=False)
class Remark:
    """An active memory, or the beginning of a user's turn."""

    node: NodeState
    wording: Wording

    @property
    def is_memory(self) -> bool:
        """Returns whether it is a memory, and not a turn."""
        return self.node.layer != "observation"

    @cached_property
    def merge_scope(self) -> tuple[str | None, ...] | None:
        """Returns what another memory must share with it to merge with it, or None if it never merges."""
        node = self.node
        if not self.is_memory or node.key or node.expires_at or node.screening:
            return None
        return node.path, node.type, node.source, node.agent, node_speaker(node)

    @cached_property
    def merge_keys(self) -> set[int]:
        """Returns the keys that it shares with the memories which say the same."""
        scope = self.merge_scope
        return {key_of("form", scope, form) for form in self.wording.forms} if scope else set()

    @cached_property
    def conflict_keys(self) -> set[int]:
        """Returns the keys that it shares with the memories which may contradict it."""
        if not self.is_memory or self.node.type == "experience":
            return set()
        assertion, scope = self.wording.assertion, (self.node.task, node_speaker(self.node))
        topics = [assertion.topic] if assertion else []
        return {key_of("conflict", scope, shared) for shared in [*self.wording.outlines, *topics]}

    @cached_property
    def word_keys(self) -> set[int]:
        """Returns a key for each of its longest subject words, or none if no overview may quote it."""
        if self.node.type == "experience" or self.node.key or not is_summarisable(self.node):
            return set()
        words = sorted(self.wording.subject_words, key=lambda word: (-len(word.encode()), word))
        return {key_of("word", word) for word in words[:_MAX_WORD_KEYS]}

    @cached_property
    def keys(self) -> set[int]:
        """Returns all of its keys."""
        latest = {LATEST_KEY} if self.word_keys else set()
        return self.merge_keys | self.conflict_keys | self.word_keys | latest


def may_be_a_remark(node: NodeState) -> bool:
    """Returns whether a node could be a remark, as far as can be told without its content."""
    is_users_turn = node.layer == "observation" and node.role == node.source == "user"
    is_current = node.status == "active" and may_be_quoted(node)
    return is_current and (is_users_turn or node.type in MEMORY_TYPES) and not (node.overview or node.is_step)


def is_summarisable(node: NodeState) -> bool:
    """Returns whether an overview may quote a node. It would lend an untrusted text its own standing."""
    if node.source in UNTRUSTED_SOURCES or node.expires_at or not may_be_quoted(node) or _stands_alone(node):
        return False
    text = node_text(node)
    return is_conversation(node) and is_more_than_small_talk(text) and not looks_like_injection(text)


def load_remarks(store: Store, node_ids: Iterable[str]) -> dict[str, Remark]:
    """Returns those of the nodes that are remarks, by id. One that cannot be read is passed over."""
    remarks = {}
    for node in store.nodes(list(node_ids)):
        if may_be_a_remark(node) and node.content and not _stands_alone(node):
            with skip_on_failure(store, node.id):
                if node.layer == "observation":
                    head = node_text(node)[: 2 * PASSAGE_BYTES]
                    node = with_text(node, head[: passages(head)[0][1]])
                remark = Remark(node, Wording(node_text(node), node.last_said))
                if remark.keys:
                    remarks[node.id] = remark
    return remarks


def with_text(node: NodeState, text: str) -> NodeState:
    """Returns a copy of a node that has another text."""
    return replace(node, content=(node.content or {}) | {"text": text})


def _stands_alone(node: NodeState) -> bool:
    """Returns whether a node is part of a document, or a relation that a writer gave. Those stay as given."""
    return is_passage(node) or bool(node.stated and triples_in(node_metadata(node)))
