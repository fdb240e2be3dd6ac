"""One space with no servers: the pure fold, a reader over its tree, and the workers' jobs run inline."""

from dataclasses import replace
from types import SimpleNamespace

from support.consolidating import InMemoryStore
from support.story import Story
from treemem_core.consolidation.passes import consolidate
from treemem_core.extraction.by_rules import RuleExtractor
from treemem_core.extraction.facts import extract_facts
from treemem_core.extraction.progress import extract_progress
from treemem_core.extraction.reader import node_text
from treemem_core.extraction.result import ExtractionResult
from treemem_core.extraction.upkeep import upkeep_events
from treemem_core.languages.local_time import said_at
from treemem_core.languages.terms import terms
from treemem_core.search.document import assertion_in, is_linkable_memory
from treemem_core.search.readable import readable
from treemem_core.tree.episodes import shown_type
from treemem_core.tree.fold import fold
from treemem_core.tree.state import SpaceState, Tree
from treemem_core.tree.upkeep_plan import plan_upkeep
from treemem_core.tree.views import TreeView
from treemem_events.plans import plan_event
from treemem_schemas import events
from treemem_schemas.limits import Limits
from treemem_schemas.messages import observations
from treemem_schemas.policy import Policy
from treemem_schemas.writes import make_event

TENANT, SPACE = "default", "alice"
_STATEMENT_TYPES = ("fact", "preference", "constraint", "goal")


class InMemoryReader:
    """A `Reader` over a whole tree. It has no vectors, and caps no list.

    tests/integration/extraction/test_reader.py checks that it reads what the reader on Postgres does.
    """

    def __init__(self, tree):
        self.tenant, self.space = tree.space.tenant, tree.space.name
        self._tree = tree

    def nodes(self, ids):
        return (_readable(self._tree.nodes[id]) for id in dict.fromkeys(ids) if id in self._tree.nodes)

    def tasks(self, ids):
        return [task for task in self._tree.tasks.values() if task.id in ids]

    def memories_of_topics(self, topics):
        return self._last_changed_first(lambda node: _topic(node) in topics)

    def turns_before(self, turn, limit):
        earlier = self._oldest_first(
            lambda node: _is_turn(node) and node.status == "active" and node.session == turn.session
        )
        return [node for node in earlier if node.created_position < turn.created_position][-limit:]

    def latest_memories(self):
        return self._last_changed_first(
            lambda node: node.status == "active" and node.type in _STATEMENT_TYPES
        )

    def statements_of_categories(self, categories, limit):
        def category(node):
            return (node.content or {}).get("category") or ("" if is_linkable_memory(node) else None)

        return self._oldest_first(
            lambda node: node.status == "active" and category(node) in {*categories, ""}
        )

    def facts_from(self, turn_ids):
        derived = {
            id for turn in turn_ids if turn in self._tree.usage for id in self._tree.usage[turn].derived
        }
        return self._oldest_first(lambda node: node.id in derived and node.type in _STATEMENT_TYPES)

    def nodes_with_terms(self, wanted, limit):
        statuses = ("active", "pending", "superseded", "archived")
        return self._oldest_first(
            lambda node: node.status in statuses and {*wanted} & {*terms(node_text(node))}
        )

    def requests_answered(self, replies):
        found = {}
        for reply in replies:
            turns = self._oldest_first(lambda node: node.layer == "observation")
            earlier = [
                t for t in turns if t.session == reply.session and t.created_position < reply.created_position
            ]
            if earlier and earlier[-1].obeyed and earlier[-1].status == "discarded":
                found[reply.id] = earlier[-1]
        return found

    def nearest_memory_ids(self, turn_ids, memory_ids, per_turn):
        return []

    def task_turns(self, task, after, through):
        return self._oldest_first(
            lambda node: (
                _is_turn(node)
                and node.task == task
                and node.status in ("active", "quarantined")
                and after < node.created_position <= through
            )
        )

    def task_memories(self, task):
        memories = self._oldest_first(
            lambda node: node.task == task and node.layer != "observation" and node.status == "active"
        )
        return [node for node in memories if not node.is_step and (node.stated or node.type != "summary")]

    def experiences(self):
        return self._last_changed_first(lambda node: (node.type, node.status) == ("experience", "active"))

    def experiences_from(self, task_id):
        return sorted((node for node in self.experiences() if task_id in node.sources), key=lambda n: n.id)

    def experiences_with_terms(self, wanted, limit):
        return [node for node in self.experiences() if {*wanted} & {*terms(node_text(node))}]

    def ids_used_by(self, task):
        """Gives only what was read with the task's name, and not what was merely read while it ran."""
        return [usage.id for usage in self._tree.usage.values() if task.name in usage.tasks]

    def _oldest_first(self, wanted):
        nodes = [_readable(node) for node in self._tree.nodes.values() if wanted(node)]
        return sorted(nodes, key=lambda node: node.created_position)

    def _last_changed_first(self, wanted):
        return sorted(self._oldest_first(wanted), key=lambda node: node.position, reverse=True)


def _readable(node):
    if not node.content:
        return node
    content = node.content | {"text": readable(node_text(node), node.layer)}
    return replace(node, content=content, at=said_at(node.at, node.utc_offset, None))


def _is_turn(node):
    return node.layer == "observation" and bool(node.stated)


def _topic(node):
    """A memory on which the rules raise has no topic, as in the store."""
    try:
        assertion = assertion_in(node)
    except Exception:
        return None
    return assertion and assertion.topic


class InMemorySpace:
    """Stands in for `Memory`, with the calls that extraction's tests need. A write is folded at once."""

    def __init__(self, extractor=None, readings=None):
        self.tree = Tree(SpaceState(tenant=TENANT, name=SPACE))
        self.reader = InMemoryReader(self.tree)
        self.store = InMemoryStore(self.tree, self.reader)
        self.extractor = extractor or RuleExtractor()
        self.readings = readings
        self._log = Story()

    def observe(self, text, session=None, **arguments):
        return self._write(events.Observed, text=text, session=session, **arguments)

    def observe_messages(self, messages, session=None, task=None):
        shared = {"space": SPACE, "session": session, "task": task}
        return [self._append(event) for event in observations(messages, TENANT, shared)]

    def remember(self, text, type=None, **arguments):
        return self._write(events.Remembered, text=text, type=type, **arguments)

    def store_passage(self, name, key, text):
        return self._write(events.PassageStored, name=name, key=key, text=text)

    def forget(self, id):
        return self._write(events.ForgottenV2, id=id)

    def restore(self, id):
        return self._write(events.RestoredV2, id=id)

    def erase(self, id):
        return self._write(events.Erased, id=id)

    def update(self, id, text):
        return self._write(events.Updated, id=id, text=text)

    def approve(self, id):
        return self._write(events.Approved, id=id)

    def end_session(self, session=None):
        return self._write(events.SessionEnded, session=session)

    def stage(self, task, name):
        return self._write(events.Staged, task=task, name=name)

    def plan(self, task, steps):
        return self._append(plan_event(TENANT, {"space": SPACE, "task": task, "steps": steps}, Limits()))

    def mark(self, task, step, status, result=None):
        return self._write(events.Marked, task=task, step=step, status=status, result=result)

    def finish(self, task, success=True):
        return self._write(events.Finished, task=task, success=success)

    def get(self, id):
        return TreeView(self.tree).node(self.tree.nodes[id])

    def nodes(self, status="active", type=None):
        ordered = sorted(self.tree.nodes.values(), key=lambda node: (node.created_position, node.id))
        return [
            self.get(node.id)
            for node in ordered
            if node.layer != "branch" and status in (None, node.status) and type in (None, shown_type(node))
        ]

    def messages(self, session):
        return [node for node in self.nodes(type="observation") if node.session == session]

    def resume(self, task, budget=1500):
        return self._log.resume(task, budget, tree=self.tree)

    def extract(self):
        """Runs both extraction jobs, each on all that it has yet to read, until nothing is left."""
        while any([self._run_job("progress"), self._run_job("facts")]):
            pass

    def consolidate(self, ask=None):
        """Extracts and consolidates, and returns how many events consolidation appended."""
        self.extract()
        before = len(self.tree.journal)
        consolidate(self.store, lambda events: list(map(self._append, events)), self._log.now, ask)
        return len(self.tree.journal) - before

    def upkeep(self, summariser=None, **policy):
        """Consolidates, and then runs upkeep under a policy with these settings. Nothing is purged."""
        self.consolidate()
        planned = plan_upkeep(self.tree, {}, Policy(**policy), self._log.now, "")
        for event in list(upkeep_events(self.reader, planned, summariser)):
            self._append(event)

    def _run_job(self, job):
        """Appends one result, and returns False if there was nothing to read."""
        after = self.tree.space.extracted.get(job)
        queued = sorted(item for item in self._queue(job) if item[0] > (after or ""))
        if not queued:
            return False
        if job == "progress":  # as in the worker, a batch ends with its first finished task
            end = next((position for position, id in queued if id in self.tree.tasks), queued[-1][0])
            queued = [item for item in queued if item[0] <= end]
        result, ids = ExtractionResult(job, after, queued[-1][0]), [id for _, id in queued]
        if job == "facts":
            extract_facts(self.reader, result, list(self.reader.nodes(ids)), self.extractor, self.readings)
        else:
            extract_progress(self.reader, result, ids)
        self._append(result.to_event(TENANT, SPACE))
        return True

    def _queue(self, job):
        """Returns the position and the id of everything that the store would have queued for a job."""
        nodes = self.tree.nodes.values()
        if job == "facts":
            return [(node.stated, node.id) for node in nodes if node.stated and node.status == "active"]
        turns = [(n.position, n.id) for n in nodes if _is_turn(n) and n.task and n.status != "archived"]
        return turns + [(task.finished, task.id) for task in self.tree.tasks.values() if task.finished]

    def _write(self, kind, **arguments):
        return self._append(make_event(kind, TENANT, {"space": SPACE, **arguments}))

    def _append(self, event):
        """Folds an event, which must not be rejected, and returns a receipt."""
        subject = self._log.add(event)
        fold(self.tree, self._log.entries[-1:])
        assert not self.tree.space.parked_at, self.tree.space.parked_reason
        assert self.tree.journal[-1].outcome != "rejected", self.tree.journal[-1].reason
        return SimpleNamespace(id=subject)
