"""Turns statements into relations that each hold for a period."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from treemem_core.graph.identities import Identity
from treemem_core.graph.relation_types import ONE_VALUED, SYMMETRIC
from treemem_core.graph.resolution import Resolved
from treemem_core.graph.statements import ALIAS, DESCRIPTION


@dataclass(eq=False)
class Edge:
    """A relation between two entities for one period, with the statements that say so, the earliest first."""

    statements: list[Resolved]
    trust: int
    valid_until: datetime | None = None

    @property
    def relation(self) -> str:
        """Returns its type."""
        return self.statements[0].statement.relation

    @property
    def ends(self) -> tuple[Identity, Identity]:
        """Returns its subject and its object."""
        return self.statements[0].subject, self.statements[0].object

    @property
    def valid_from(self) -> datetime:
        """Returns the time from which it holds."""
        return self.statements[0].since

    def holds_at(self, moment: datetime) -> bool:
        """Returns whether a moment is in its period."""
        return self.valid_from <= moment and (self.valid_until is None or moment < self.valid_until)


def edges_of(statements: list[Resolved]) -> list[Edge]:
    """Returns the relations that the statements make, in the order in which they began.

    A relation ends at a statement that ends it or, if its type has one value at a time, gives another value.
    Neither counts if it comes from a less trusted source.
    """
    edges: list[Edge] = []
    # The relations that still hold, by their type and one end, and then by their other end.
    current: dict[tuple[str, Identity], dict[Identity, Edge]] = defaultdict(dict)

    def directions(relation: str, ends: tuple[Identity, Identity]) -> list[tuple[Identity, Identity]]:
        return [ends, (ends[1], ends[0])] if relation in SYMMETRIC else [ends]

    def end(edge: Edge, by: Resolved) -> None:
        if by.evidence.trust >= edge.trust:
            edge.valid_until = by.since
            for one, other in directions(edge.relation, edge.ends):
                current[edge.relation, one].pop(other, None)

    for said in _in_order(statements):
        relation, ends = said.statement.relation, (said.subject, said.object)
        edge = current[relation, said.subject].get(said.object)
        if said.statement.ends:
            if edge:
                end(edge, said)
            continue
        if relation in ONE_VALUED and not said.statement.adds:
            for one, other in directions(relation, ends):
                for rival in list(current[relation, one].values()) if not one.is_unsure else ():
                    if _is_replaced(rival, said, other):
                        end(rival, said)
        if edge:
            edge.statements.append(said)
            edge.trust = max(edge.trust, said.evidence.trust)
        else:
            edges.append(edge := Edge([said], said.evidence.trust))
            for one, other in directions(relation, ends):
                current[relation, one][other] = edge
    stated = {(one.evidence.node.id, one.statement.relation) for one in statements}
    for edge in edges:
        edge.valid_until = min(filter(None, [edge.valid_until, _superseded_at(edge, stated)]), default=None)
    return edges


def _in_order(statements: list[Resolved]) -> list[Resolved]:
    """Returns the statements that are relations, by time. An extracted fact stands just after its turn."""
    position = {one.evidence.node.id: one.evidence.order[1] for one in statements}

    def order(one: Resolved) -> tuple[datetime, str]:
        node = one.evidence.node
        return one.since, position.get(
            node.sources[0] if node.is_extracted and node.sources else "", position[node.id]
        )

    relations = [
        one
        for one in statements
        if one.statement.given
        or (one.statement.relation not in (ALIAS, DESCRIPTION) and one.subject is not one.object)
    ]
    return sorted(relations, key=order)


def _is_replaced(rival: Edge, said: Resolved, value: Identity) -> bool:
    """Returns whether a statement gives another value. What is said in one breath holds together."""
    if value in rival.ends or not value.names or value.is_unsure:
        return False
    node, last = said.evidence.node, rival.statements[-1]
    origins = {last.evidence.node.id, *last.evidence.node.sources}
    return last.since < said.since or origins.isdisjoint([node.id, *node.sources])


def _superseded_at(edge: Edge, stated: set[tuple[str, str]]) -> datetime | None:
    """Returns when the last of a relation's memories was superseded, unless it was said again after that.

    A turn says several things, of which only one may be outdated, so its own `valid_until` does not count.
    Nor does a successor that is in `stated` with this type of relation. Its statement has had its effect,
    and unlike extraction it tells two people of one name apart.
    """
    nodes = [one.evidence.node for one in edge.statements]
    ends = [
        None if (node.superseded_by, edge.relation) in stated else node.valid_until
        for node in nodes
        if node.layer != "observation" and not node.merged
    ]
    if not ends or None in ends:
        return None
    last = max(filter(None, ends))
    return None if any(node.at > last for node in nodes) else last
