"""A list of events, and the tree that it gives."""

from datetime import UTC, datetime, timedelta

from treemem_core.projections.replay import refold
from treemem_core.prompts.resume import recover
from treemem_core.prompts.step_view import StepView
from treemem_core.tree.branches import task_id
from treemem_events.plans import plan_event, with_progress_notes
from treemem_schemas import events
from treemem_schemas.events import Entry
from treemem_schemas.limits import Limits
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

    def plan(self, task, steps, **arguments):
        arguments = {"space": "alice", "task": task, "steps": steps, **arguments}
        return self.add(plan_event("default", arguments, Limits()))

    def mark(self, task, step, status, **arguments):
        return self.write(events.Marked, task=task, step=step, status=status, **arguments)

    def say(self, text, task, role="assistant", **arguments):
        """Observes a turn as a client does, with the note of any plan or progress in it."""
        arguments = {"space": "alice", "text": text, "task": task, "role": role, **arguments}
        turn = make_event(events.Observed, "default", arguments)
        for event in with_progress_notes([turn], Limits()):
            self.add(event)
        return turn.subject

    def steps(self, task):
        tree = self.tree
        return StepView(tree).steps(tree.tasks[task_id(task)])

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
        return StepView(tree, agent).node(tree.nodes[node_id])

    def resume(self, task, budget=1500, agent=None, tree=None):
        tree = tree or self.tree

        def contents(ids):
            return {node_id: tree.nodes[node_id].content for node_id in ids}

        view = StepView(tree, agent)
        return recover(view, tree.tasks[task_id(task)], budget, self.now, self.position, contents)
