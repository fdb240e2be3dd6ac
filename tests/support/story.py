"""A list of events, and the tree that it gives."""

from datetime import UTC, datetime, timedelta

from treemem_core.projections.replay import refold
from treemem_core.prompts.resume import recover
from treemem_core.tree.branches import task_id
from treemem_core.tree.views import TreeView
from treemem_schemas import events
from treemem_schemas.events import Entry
from treemem_schemas.position import Position
from treemem_schemas.writes import make_event

START = datetime(2025, 6, 1, tzinfo=UTC)


class Story:
    def __init__(self):
        self.entries = []
        self.now = START

    def add(self, event):
        self.now += timedelta(seconds=1)
        self.entries.append(Entry(Position.of(1, 0, len(self.entries)), self.now, event))
        return event.subject

    def write(self, kind, **arguments):
        return self.add(make_event(kind, "default", {"space": "alice", **arguments}))

    def remember(self, text, **arguments):
        return self.write(events.Remembered, text=text, **arguments)

    def observe(self, text, **arguments):
        return self.write(events.Observed, text=text, **arguments)

    def stage(self, task, name, **arguments):
        return self.write(events.Staged, task=task, name=name, **arguments)

    def wait(self, **duration):
        self.now += timedelta(**duration)

    @property
    def position(self):
        return self.entries[-1].position

    @property
    def tree(self):
        return refold("default", "alice", self.entries)

    @property
    def outcomes(self):
        return [line.error or line.outcome for line in self.tree.journal]

    def node(self, node_id, agent=None):
        tree = self.tree
        return TreeView(tree, agent).node(tree.nodes[node_id])

    def resume(self, task, budget=1500, agent=None, tree=None):
        tree = tree or self.tree

        def contents(ids):
            return {node_id: tree.nodes[node_id].content for node_id in ids}

        view = TreeView(tree, agent)
        return recover(view, tree.tasks[task_id(task)], budget, self.now, self.position, contents)
