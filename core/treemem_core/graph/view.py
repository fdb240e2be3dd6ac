"""Answers questions about entities and relations from a set of evidence."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from treemem_core.graph.evidence import Evidence, counting, counts
from treemem_core.graph.identities import Identity
from treemem_core.graph.names import name_key
from treemem_core.graph.reading import read_node, read_reference
from treemem_core.graph.relation_types import ROLES, is_of_type
from treemem_core.graph.resolution import Resolver
from treemem_core.graph.statements import USER, Reference
from treemem_core.graph.timeline import Edge, edges_of
from treemem_core.tree.state import Tree
from treemem_schemas.api.graph import Entity, Relation


class GraphView:
    """The graph that some evidence gives at one moment."""

    def __init__(self, evidence: Sequence[Evidence], moment: datetime) -> None:
        self._moment = moment
        self._resolver = Resolver(counting(evidence, moment))
        self.edges = edges_of(self._resolver.statements)
        """Every relation, whether or not it holds at the moment."""
        self._edges_by_end: dict[Identity, list[Edge]] = defaultdict(list)
        for edge in self.edges:
            for end in set(edge.ends) if edge.holds_at(moment) else ():
                self._edges_by_end[end].append(edge)
        self._references: dict[Identity, set[Reference]] = defaultdict(set)
        self._roles: dict[Identity, str] = {}
        self._add_phrases()
        self._names = {identity: self._name(identity) for identity in self._resolver.identities}

    @classmethod
    def of_tree(cls, tree: Tree, moment: datetime) -> "GraphView":
        """Returns the graph of a whole tree, which it derives without the projection."""
        nodes = [node for node in tree.nodes.values() if node.layer != "branch" and counts(node, moment)]
        return cls([Evidence(node, read_node(node)) for node in nodes], moment)

    def find(self, text: str) -> list[Identity]:
        """Returns the entities that a name, an alias or a label stands for."""
        found = self._resolver.candidates(read_reference(text), self._moment)
        if not found:
            key = name_key(text)
            found = [one for one in self._names if key in map(name_key, one.phrases)]
        return [identity for identity in dict.fromkeys(found) if identity in self._names]

    def owners(self, reference: Reference) -> list[Identity]:
        """Returns the entities on the way to a role, such as Ana for "Ana's manager"."""
        owners = reference.owner.with_owners() if reference.owner else ()
        return [one for owner in owners for one in self._resolver.candidates(owner, self._moment)]

    def references_to(self, identity: Identity) -> list[Reference]:
        """Returns the names under which other nodes may speak of an entity, or of its roles' owners."""
        return [*map(Reference, identity.names), *self._references.get(identity, ())]

    def search(self, query: str | None) -> list[Identity]:
        """Returns the entities that a query names, and then those with all its words in an alias."""
        by_mentions = sorted(self._names, key=lambda one: (-one.names.total(), self._names[one]))
        if query is not None:
            words = name_key(query).split()
            by_mentions = [
                one for one in by_mentions if any(_has_words(a, words) for a in [*one.names, *one.phrases])
            ]
        found = dict.fromkeys([*(self.find(query) if query else ()), *by_mentions])
        return [identity for identity in found if not identity.is_unsure]

    def walk(self, start: list[Identity], relation: str | None, hops: int) -> list[Edge]:
        """Returns the relations that hold within some hops of these entities, the nearest first."""
        found: dict[Edge, None] = {}
        reached, frontier = set(start), start
        for _ in range(hops):
            edges = [edge for one in frontier for edge in self._edges_by_end.get(one, ())]
            edges = [edge for edge in edges if relation is None or is_of_type(edge.relation, relation)]
            found |= dict.fromkeys(edges)
            frontier = list(dict.fromkeys(end for edge in edges for end in edge.ends if end not in reached))
            reached.update(frontier)
        return list(found)

    def entity(self, identity: Identity) -> Entity:
        """Returns an entity as a reply."""
        name = self._names[identity]
        aliases = {name_key(alias): alias for alias in reversed([*identity.names, *identity.phrases])}
        aliases.pop(name_key(name), None)
        return Entity(name=name, aliases=sorted(aliases.values()), label=self._label(identity))

    def relation(self, edge: Edge) -> Relation:
        """Returns a relation as a reply. One that came from `relate` has the words that it was given."""
        subject, other = edge.ends
        words = self._names[subject], edge.relation, self._names[other]
        for said in edge.statements:
            if said.statement.given:
                words, subject, other = said.statement.given, said.subject, said.object
                if said.statement.is_reversed:
                    subject, other = other, subject
        return Relation(
            subject=words[0],
            relation=words[1],
            object=words[2],
            sources=list(dict.fromkeys(said.evidence.node.id for said in edge.statements)),
            valid_from=edge.valid_from,
            valid_until=edge.valid_until,
            subject_label=self._label(subject),
            object_label=self._label(other),
        )

    def _add_phrases(self) -> None:
        """Gives each entity the roles and descriptions that stand for it, without a role that has ended."""
        ended = {
            (edge.relation, frozenset(edge.ends)): not edge.holds_at(self._moment) for edge in self.edges
        }
        ended |= {
            (edge.relation, frozenset(edge.ends)): False for edge in self.edges if edge.holds_at(self._moment)
        }
        for identity, reference, owner in self._resolver.phrases():
            self._references[identity].update(reference.with_owners())
            has_ended = owner and ended.get(
                (ROLES[reference.role].relation, frozenset([identity, owner])), True
            )
            if not (has_ended and identity.names) and reference.phrase not in identity.phrases:
                identity.phrases.append(reference.phrase)
            if owner:
                self._roles.setdefault(identity, reference.phrase)

    def _name(self, identity: Identity) -> str:
        """Returns the fullest name, preferring one with capitals, and then the most frequent."""
        minor = self._resolver.minor_keys

        def rank(name: str) -> tuple[bool, bool, bool, int]:
            key = name_key(name)
            return key != USER.name, key not in minor, not name.islower(), identity.names[name]

        return max(identity.names, key=rank) if identity.names else next(iter(identity.phrases), "someone")

    def _label(self, identity: Identity) -> str:
        name = self._names[identity]
        is_shared = (
            identity in self._roles and len(self._resolver.candidates(Reference(name), self._moment)) > 1
        )
        return f"{name} ({self._roles[identity]})" if is_shared else name


def _has_words(alias: str, words: list[str]) -> bool:
    key = name_key(alias)
    return all(word in (key.split() if word.isascii() else key) for word in words)
