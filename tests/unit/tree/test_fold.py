from collections import Counter
from dataclasses import replace

from hypothesis import given, settings

from support.sequences import ARGUMENTS, sequences
from support.story import Story
from treemem_core.tree import fold
from treemem_core.tree.digest import differences, digest
from treemem_schemas import events
from treemem_schemas.events import Event
from treemem_schemas.registry import EVENT_TYPES

FROM_THE_FUTURE = Event("new", "treemem.remembered.v99", "default", "alice", None, None, None)


def told(sequence):
    story = Story()
    for event in sequence:
        story.add(event)
    return story


def test_every_type_of_event_has_a_handler_and_is_in_the_property_tests():
    assert fold.HANDLERS.keys() == set(EVENT_TYPES.values()) == ARGUMENTS.keys()


def test_the_first_write_with_an_idempotency_key_wins(story):
    node_id = story.remember("first", idempotency_key="once")
    story.remember("second", idempotency_key="once")

    assert story.outcomes == ["applied", "duplicate"]
    assert story.node(node_id).text == "first"


def test_a_retry_of_a_rejected_event_is_rejected_too(story):
    story.remember("too soon", key="k", version=1)
    story.remember("made", key="k")
    story.add(story.entries[0].event)

    assert story.outcomes == ["conflict", "applied", "conflict"]


def test_a_space_s_time_never_runs_backwards(story):
    first = story.remember("first")
    story.wait(hours=-1)
    second = story.remember("second")

    assert story.node(second).created_at == story.node(first).created_at


def test_an_unknown_version_parks_the_space_until_it_is_skipped(story):
    story.remember("before")
    story.add(FROM_THE_FUTURE)
    parked_at = story.position
    story.remember("after")
    assert (story.tree.space.parked_at, story.outcomes) == (parked_at, ["applied"])

    story.write(events.Skipped, position=parked_at)

    assert story.tree.space.parked_at is None
    assert story.outcomes == ["applied", "invalid_input", "applied", "applied"]


def test_an_event_that_makes_the_fold_raise_parks_the_space_and_quotes_no_content(story, monkeypatch):
    def broken(tree, entry, data):
        raise KeyError(data.content.text)

    monkeypatch.setitem(fold.HANDLERS, events.Observed, broken)
    story.remember("before")
    before = digest(story.tree)
    story.observe("secret")

    assert story.tree.space.parked_reason == "folding a treemem.observed.v1 event raised KeyError"
    assert digest(story.tree) == before


def test_the_digest_tells_apart_values_that_python_holds_equal():
    stories = [Story(), Story()]
    for story, value in zip(stories, (1, True), strict=True):
        story.remember("note", metadata={"n": value}, idempotency_key="same")

    assert differences(stories[0].tree, stories[1].tree) == ["content"]


@settings(max_examples=60)
@given(sequences())
def test_no_sequence_parks_a_space_and_its_counts_add_up(sequence):
    tree = told(sequence).tree

    counted = Counter(f"status:{node.status}" for node in tree.nodes.values() if node.layer != "branch")
    assert tree.space.parked_at is None
    assert len(tree.journal) == len(sequence)
    assert counted == {name: n for name, n in tree.space.counts.items() if "status" in name and n}
    assert all(node.parent_id in (None, *tree.nodes) for node in tree.nodes.values())


@settings(max_examples=60)
@given(sequences())
def test_a_log_with_its_content_blanked_folds_to_the_same_shape(sequence):
    def blank(event):
        has_content = "content" in vars(event.data)
        return replace(event, data=event.data.model_copy(update={"content": None})) if has_content else event

    def shape(tree):
        records = [*tree.nodes.values(), *tree.history, *tree.claims.values()]
        return [replace(r, content=None) for r in records], tree.tasks, tree.snapshots, tree.journal

    assert shape(told(map(blank, sequence)).tree) == shape(told(sequence).tree)


@settings(max_examples=60)
@given(sequences())
def test_every_task_of_any_sequence_resumes_with_its_checks_passed(sequence):
    story = told(sequence)

    for task in story.tree.tasks.values():
        for agent in (None, "ana", "ben"):
            checks = story.resume(task.name, agent=agent).checks
            assert checks == {"complete": True, "stage": True, "weights": True}
