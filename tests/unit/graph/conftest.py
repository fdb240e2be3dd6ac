from datetime import UTC, datetime

import pytest

from support.in_memory import SPACE, TENANT, InMemorySpace
from treemem_core.graph.view import GraphView
from treemem_events.relations import relation_event
from treemem_schemas.fields import to_time
from treemem_schemas.limits import Limits


class SpaceWithGraph(InMemorySpace):
    def relate(self, subject, relation, object, at=None, **more):
        arguments = {"space": SPACE, "subject": subject, "relation": relation, "object": object, "at": at}
        return self._append(relation_event(TENANT, arguments | more, Limits()))

    def say(self, *texts, **arguments):
        return [self.observe(text, **arguments) for text in texts]

    def entities(self, query=None):
        view = self._view(None)
        return list(map(view.entity, view.search(query)))

    def related(self, entity, relation=None, hops=1, valid_at=None):
        view = self._view(valid_at)
        return list(map(view.relation, view.walk(view.find(entity), relation, hops)))

    def triples(self, entity=None, *arguments, **options):
        """The relations of an entity, or all that hold now, each as one line."""
        view = self._view(None)
        held = [view.relation(edge) for edge in view.edges if not edge.valid_until]
        found = self.related(entity, *arguments, **options) if entity else held
        return [f"{one.subject} {one.relation} {one.object}" for one in found]

    def _view(self, moment):
        return GraphView.of_tree(self.tree, to_time(moment) if moment else datetime(2100, 1, 1, tzinfo=UTC))


@pytest.fixture
def memory():
    return SpaceWithGraph()


@pytest.fixture(scope="session")
def space_type():
    """For a property test, which needs a new space for each example."""
    return SpaceWithGraph
