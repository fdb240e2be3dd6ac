"""Defines what extraction and upkeep read of a space, so that neither depends on a database."""

from collections.abc import Collection, Iterator
from typing import Any, Protocol

from treemem_core.tree.state import NodeState, TaskState


class Reader(Protocol):
    """Reads one space. `postgres_reader` does so from Postgres.

    Every node that it returns carries its readable text: an observation has already lost its HTML markup,
    its inline data and any of treemem's own output. Its `at` is in its speaker's zone. A method that
    returns a list may cap its length, and then keeps the latest items.
    """

    tenant: str
    space: str

    def nodes(self, ids: Collection[str]) -> Iterator[NodeState]:
        """Yields the nodes that exist, once each and in the order of `ids`, whatever their status."""

    def tasks(self, ids: Collection[str]) -> list[TaskState]:
        """Returns the tasks among `ids`, ignoring any id that is not a task's."""

    def memories_of_topics(self, topics: Collection[int]) -> list[NodeState]:
        """Returns the memories of each `Assertion.topic`, whatever their status, last changed first."""

    def turns_before(self, turn: NodeState, limit: int) -> list[NodeState]:
        """Returns up to `limit` active turns that led up to `turn` in its session, oldest first."""

    def latest_memories(self) -> list[NodeState]:
        """Returns the active facts, preferences, constraints and goals, last changed first."""

    def statements_of_categories(self, categories: Collection[str], limit: int) -> list[NodeState]:
        """Returns the latest active nodes of each category, and the latest active memories that have none."""

    def facts_from(self, turn_ids: Collection[str]) -> list[NodeState]:
        """Returns the memories that cite these turns, whatever their status."""

    def nodes_with_terms(self, terms: Collection[str], limit: int) -> list[NodeState]:
        """Returns the turns and memories, not yet forgotten, that have the most of these search terms."""

    def requests_answered(self, replies: Collection[NodeState]) -> dict[str, NodeState]:
        """Returns, by the id of each reply that directly follows one, a hidden request to forget."""

    def nearest_memory_ids(self, turn_ids: list[str], memory_ids: list[str], per_turn: int) -> list[str]:
        """Returns those of `memory_ids` that are nearest in meaning to a turn, as far as vectors exist."""

    def task_turns(self, task: str, after: str, through: str) -> Iterator[NodeState]:
        """Yields a task's active and quarantined turns written between two positions, oldest first."""

    def task_memories(self, task: str) -> list[NodeState]:
        """Returns a task's active memories and branches, oldest first, without its steps and episodes."""

    def experiences(self) -> list[NodeState]:
        """Returns the latest active experience nodes, last changed first."""

    def experiences_from(self, task_id: str) -> list[NodeState]:
        """Returns the active experience nodes that have a task among their sources, in order of id."""

    def experiences_with_terms(self, terms: Collection[str], limit: int) -> list[NodeState]:
        """Returns the active experience nodes that have the most of these search terms."""

    def ids_used_by(self, task: TaskState) -> list[str]:
        """Returns the ids of the memories from outside a task that were read for it."""


def node_text(node: NodeState) -> str:
    """Returns the text of a node that came from a `Reader`, or "" if it has no content."""
    text: str = (node.content or {}).get("text", "")
    return text


def node_speaker(node: NodeState) -> str | None:
    """Returns the name of whoever said a node's text, if its writer gave one."""
    return (node.content or {}).get("speaker")


def node_metadata(node: NodeState) -> dict[str, Any]:
    """Returns a node's metadata. A writer may put anything in it, so check a value's type before use."""
    return (node.content or {}).get("metadata") or {}
