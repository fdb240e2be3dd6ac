"""Gathers the changes of an event that affects several nodes, without changing the tree."""

from collections.abc import Collection, Iterable
from typing import Any

from treemem_core.tree.copying import copy_with
from treemem_core.tree.state import Change, Content, Link, NodeState, PastVersion, Tree, Usage, WatchDerived
from treemem_schemas.errors import Conflict, NotFound
from treemem_schemas.events import Entry
from treemem_schemas.fields import Model
from treemem_schemas.ids import progress_id


class LoadFailed(Exception):
    """Carries an error of the store out through a handler, so that the event is not blamed for it."""


class IdList:
    """Holds a private copy of a list of ids, which can be searched and extended in constant time."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = list(ids)
        self.members = set(self.ids)

    def append(self, node_id: str) -> list[str]:
        """Appends an id, even if it is there already, and returns the list."""
        self.ids.append(node_id)
        self.members.add(node_id)
        return self.ids

    def add(self, node_id: str) -> list[str]:
        """Appends an id unless it is there already, and returns the list."""
        return self.ids if node_id in self.members else self.append(node_id)


def stored_content(content: Model | None) -> Content | None:
    """Returns an event's content as the tree stores it: a dict of the fields that are not None."""
    if content is None:
        return None
    return {name: value for name, value in vars(content).items() if value is not None}


def past_version(node: NodeState) -> PastVersion:
    """Returns the change that moves this version of a node into its history, where none is active."""
    return PastVersion(copy_with(node, status="superseded") if node.status == "active" else node)


class Draft:
    """Lets a handler read the tree as its own changes leave it. `changes()` returns those for the fold."""

    def __init__(self, tree: Tree, entry: Entry) -> None:
        self._tree, self.entry = tree, entry
        self._nodes: dict[str, NodeState] = {}
        self._usage: dict[str, Usage] = {}
        self._appended: list[PastVersion | Link | WatchDerived] = []
        self._sources: dict[str, IdList] = {}
        self._supersedes: dict[str, IdList] = {}

    def nodes(self, ids: Collection[str]) -> list[NodeState]:
        """Returns the nodes with these ids that exist, once each. A partial tree loads any that it lacks."""
        tree = self._tree
        if tree.load and tree.looked_up is not None:
            unknown = {id for id in ids if id not in self._nodes and id not in tree.nodes}
            if unloaded := unknown - tree.looked_up:
                try:
                    tree.load(unloaded)
                except Exception as error:
                    raise LoadFailed from error
        return [node for id in dict.fromkeys(ids) if (node := self._nodes.get(id) or tree.nodes.get(id))]

    def node(self, node_id: str) -> NodeState:
        """Returns one node, or raises `NotFound`."""
        if not (nodes := self.nodes([node_id])):
            raise NotFound(f"{node_id} is not a node of this space")
        return nodes[0]

    def usage(self, node_id: str) -> Usage:
        """Returns a copy of a node's usage for the handler to change. The node must have been looked up."""
        if node_id not in self._usage:
            self._usage[node_id] = copy_with(self._tree.usage.get(node_id) or Usage(id=node_id))
        return self._usage[node_id]

    def derived(self, node: NodeState) -> list[NodeState]:
        """Returns the nodes that earlier events linked to this one, and that still name it as a source."""
        usage = self._tree.usage.get(node.id)
        return [other for other in self.nodes(usage.derived if usage else []) if node.id in other.sources]

    def copies(self, node: NodeState) -> list[NodeState]:
        """Returns the copies that forks have made of a node."""
        usage = self._tree.usage.get(node.id)
        return [other for other in self.nodes(usage.derived if usage else []) if other.copy_of == node.id]

    def changed_by(self, changer: NodeState) -> list[NodeState]:
        """Returns the nodes to which earlier events gave this one as one of their `changers`."""
        usage = self._tree.usage.get(changer.id)
        return self.nodes(usage.changes if usage else [])

    def derived_since_rewrite(self, document: NodeState) -> list[NodeState]:
        """Returns a document's `derived` nodes, less any known to be unchanged since its last rewrite."""
        self._appended.append(WatchDerived(document.id))
        changed_ids = self._tree.watched.get(document.id)
        if changed_ids is None:
            return self.derived(document)
        return [node for node in self.nodes(sorted(changed_ids)) if document.id in node.sources]

    def sources_of(self, node: NodeState) -> IdList:
        """Returns a node's sources, once each. They are copied once per event, so make every change here."""
        if node.id not in self._sources:
            self._sources[node.id] = IdList(dict.fromkeys(node.sources))
        return self._sources[node.id]

    def supersedes_of(self, node: NodeState) -> IdList:
        """Returns the ids that a node supersedes. They too are copied once per event."""
        if node.id not in self._supersedes:
            self._supersedes[node.id] = IdList(node.supersedes)
        return self._supersedes[node.id]

    def link(self, node_id: str, source_ids: Collection[str]) -> None:
        """Records in both nodes' usage that a node was made from each source, so that erasure can follow."""
        self.nodes(source_ids)  # loads them all in one query
        for source in map(self.node, source_ids):
            if source.status == "erased":
                raise Conflict(f"the node {source.id} has been erased")
            # A progress summary has many turns, and they keep changing, so only the turns record the link.
            if node_id != progress_id(source.task or ""):
                self._appended.append(Link(node_id, "inputs", source.id))
            self._appended.append(Link(source.id, "derived", node_id))

    def link_quoted(self, node_id: str, turn_ids: Collection[str]) -> None:
        """Records that a node has words from these turns, so that erasing one of them erases the node."""
        for turn in map(self.node, turn_ids):
            if turn.status == "erased":
                raise Conflict(f"the node {turn.id} has been erased")
            self._appended.append(Link(turn.id, "derived", node_id))

    def link_repeating(self, node_id: str, turn_id: str) -> None:
        """Records that a turn repeats a node's text. Erasing the node erases the turn, not the reverse."""
        self._appended.append(Link(node_id, "inputs", turn_id))

    def put(self, node: NodeState) -> NodeState:
        """Adds or replaces a node exactly as it is given."""
        self._nodes[node.id] = node
        return node

    def mark(self, node: NodeState, **fields: Any) -> NodeState:
        """Changes a node's fields without making a new version, so no writer's `version` fails for it."""
        return self.put(copy_with(node, position=self.entry.position, **fields))

    def annotate(self, node: NodeState, **fields: Any) -> NodeState:
        """Marks a node, but leaves a discarded one its position, by which `links.restore_facts` knows it."""
        return (
            self.put(copy_with(node, **fields)) if node.status == "discarded" else self.mark(node, **fields)
        )

    def revise(self, node: NodeState, **fields: Any) -> NodeState:
        """Makes a new version of a node with these fields changed, and moves the old one to its history."""
        self.add_to_history(node)
        version = node.last_version + 1
        return self.mark(node, version=version, last_version=version, updated_at=self.entry.time, **fields)

    def add_to_history(self, node: NodeState) -> None:
        """Adds this version of a node to its history."""
        self._appended.append(past_version(node))

    def changes(self) -> list[Change]:
        """Returns all that has been gathered. Links come last, since they add to the usage before them."""
        return [*self._nodes.values(), *self._usage.values(), *self._appended]
