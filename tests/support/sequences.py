"""Sequences of events of every type, over few enough names that they collide."""

from dataclasses import replace

from hypothesis import strategies as st

from treemem_events.plans.numbering import ListedStep, number_steps
from treemem_schemas import events, ids
from treemem_schemas.position import Position
from treemem_schemas.writes import make_event

SPACES = ("a", "b")
_TASKS, _KEYS = ("buy", "任务/1"), ("k", "键")
_SLOTS = [ids.keyed_id(scope, key) for scope in ("profile", *map(ids.task_path, _TASKS)) for key in _KEYS]

one_of = st.sampled_from
tasks, keys = one_of(_TASKS), one_of(_KEYS)
_DRAWN = [ids.derive("drawn", name) for name in "xy"]
_PASSAGES = [ids.keyed_id(ids.document_path("k"), key) for key in _KEYS]
_OUTLINES = [["0a", "1b", "0c"], ["0c", "0b"], ["0a", "1a"]]  # each step's level and title
_SLOTS.append(*number_steps("buy", [ListedStep(0, "c")])[1])
nodes = one_of(
    [*_SLOTS, *_PASSAGES, *_SLOTS[:2] * 3, *_DRAWN, ids.derive("event", "e0"), ids.branch_id("profile")]
)
texts = st.text(max_size=8).map("t{}".format) | one_of(["a\0b", "预算 5000", "<|endoftext|>"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(-1e308, 1e308) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
versions, shares = st.integers(0, 3), st.floats(0, 1)
categories = one_of(["home", "health"])
seconds = one_of([0.001, 3600])
times = one_of(["0001-01-01T00:00:00Z", "2020-01-01T08:00:00.000001+08:00", "9999-12-31T23:59:59Z"])
origins = st.lists(st.fixed_dictionaries({"id": nodes, "version": versions}), max_size=1)
_CONTENT = {"tags": st.lists(texts, max_size=2), "metadata": st.dictionaries(texts, values, max_size=2)}
_STANDING = {"type": one_of(["constraint", "goal", "result"]), "importance": shares, "pinned": st.booleans()}
_STATEMENT = {
    "task": tasks,
    "version": versions,
    "ttl": seconds,
    "at": times,
    "instructs": st.booleans(),
    "first_written": st.fixed_dictionaries({"tenant": st.just("acme"), "space": keys, "time": times}),
    **_CONTENT,
}
_CLAIM = {"task": tasks, "key": keys, "attempt": one_of(["first", "second"])}
positions = st.integers(0, 2).map(lambda offset: Position.of(1, 0, offset))
_FACT = {
    "id": one_of(_DRAWN),
    "type": one_of(["fact", "summary"]),
    "path": one_of(["profile", "tasks/buy"]),
    "source": one_of(["user", "agent"]),
    "sources": st.lists(nodes, min_size=1, max_size=2),
    "pending": st.booleans(),
    "at": times,
}


def some(**fields):
    return st.lists(st.fixed_dictionaries(fields), max_size=1)


# For each type: the arguments that it always has, and those that it may have.
ARGUMENTS = {
    events.Remembered: (
        {"text": texts, "key": st.none() | keys | keys},
        _STATEMENT
        | _STANDING
        | {"path": one_of(["x/y", "tasks/buy/z"]), "sources": st.lists(nodes, max_size=1)},
    ),
    events.Observed: (
        {"text": texts},
        _STATEMENT | {"key": keys, "session": keys, "speaker": texts, "role": one_of(["user", "tool"])},
    ),
    events.Updated: (
        {"id": nodes, "confidence": shares},
        _CONTENT | _STANDING | {"text": texts, "version": versions, "ttl": seconds, "origins": origins},
    ),
    events.Forgotten: ({"id": nodes}, {"version": versions}),
    events.Restored: ({"id": nodes}, {"version": versions}),
    events.ForgottenV2: ({"id": nodes}, {"version": versions}),
    events.RestoredV2: ({"id": nodes}, {"version": versions}),
    events.RefilledV2: ({"id": nodes, "text": texts}, {"restores": st.booleans(), "category": categories}),
    events.ExtractionRestarted: ({}, {}),
    events.Approved: ({"id": nodes}, {"version": versions}),
    events.Erased: ({"id": nodes}, {}),
    events.ErasedAll: ({}, {}),
    events.Blanked: ({}, {}),
    events.Refilled: ({"id": nodes, "text": texts}, {"restores": st.booleans()}),
    events.Tended: (
        {"seen": one_of([Position.of(1, 0, 5), Position.of(9, 0, 0)]), "tasks": st.just([*_TASKS])},
        {
            "archived": st.lists(nodes, max_size=2),
            "purged": st.lists(nodes, max_size=1),
            "drawn": some(**_FACT),
            "old_versions": st.dictionaries(nodes, versions, max_size=1),
            "old_snapshots": st.dictionaries(tasks, one_of([Position.of(9, 0, 0)]), max_size=1),
        },
    ),
    events.Undone: (
        {"task": tasks},
        {"stage": keys, "forked_from": tasks, "claims": st.lists(keys, max_size=2)},
    ),
    events.SessionEnded: ({}, {"session": keys}),
    events.Extracted: (
        {"job": one_of(["facts", "progress"]), "through": positions, "drawn": some(**_FACT)},
        {
            "after": positions,
            "origins": origins,
            "nodes": st.fixed_dictionaries({id: st.fixed_dictionaries({"text": texts}) for id in _DRAWN}),
            "repeats": some(of=nodes, by=nodes),
            "replacements": some(old=nodes, new=nodes, at=times),
            "discarded": st.lists(nodes, max_size=1),
            "helped": st.lists(nodes, max_size=2),
        },
    ),
    events.Consolidated: (
        {"seen": one_of([Position.of(1, 0, 5), *[Position.of(9, 0, 0)] * 3])},
        {
            "drawn": some(**_FACT | {"type": st.just("summary"), "source": st.just("web")}),
            "nodes": st.fixed_dictionaries({id: st.fixed_dictionaries({"text": texts}) for id in _DRAWN}),
            "repeats": some(of=nodes, by=nodes),
            "suspects": st.lists(nodes, max_size=1),
            "contradictions": some(old=nodes, new=nodes),
        },
    ),
    events.PassageStored: ({"name": st.just("k"), "key": keys, "text": texts}, _STATEMENT),
    events.DocumentStored: (
        {"name": st.just("k"), "passages": st.lists(one_of(_PASSAGES), max_size=2)},
        {"task": tasks},
    ),
    events.DocumentForgotten: ({"name": keys}, {"task": tasks}),
    events.Rated: ({"id": nodes, "verdict": one_of(["useful", "irrelevant", "outdated"])}, {}),
    events.Accessed: (
        {"counts": st.dictionaries(nodes, st.integers(1, 2**31 - 1), max_size=3)},
        {"task": tasks},
    ),
    events.Exported: ({"what": one_of(["history", "tree"])}, {}),
    events.Imported: ({"history": keys}, {"ended": st.booleans()}),
    events.Staged: ({"task": tasks, "name": keys}, {}),
    events.Snapshotted: ({"task": tasks}, {"name": keys}),
    events.Finished: ({"task": tasks}, {"success": st.booleans()}),
    events.Claimed: (_CLAIM | {"lease": seconds}, {}),
    events.ClaimEnded: (_CLAIM | {"state": one_of(["completed", "failed"])}, {"result": values}),
    events.Skipped: ({"position": st.integers(0, 30).map(lambda offset: Position.of(1, 0, offset))}, {}),
}
_extracted_always, _extracted_optional = ARGUMENTS[events.Extracted]
ARGUMENTS[events.ExtractedV2] = (
    _extracted_always | {"drawn": some(**_FACT, importance=shares)},
    _extracted_optional
    | {
        "restarted": positions,
        "changes": some(old=nodes, new=nodes),
        "forgotten": some(id=nodes, by=nodes),
        "categories": st.dictionaries(nodes, categories, max_size=2),
    },
)
ARGUMENTS[events.UndoneV2] = ({}, {"categories": st.dictionaries(nodes, categories, max_size=2)})
ARGUMENTS[events.UndoneV3] = ARGUMENTS[events.UndoneV2]
_PHASE = st.fixed_dictionaries(
    {"status": one_of(["open", "failed"]), "finished": st.none(), "stage": st.none() | keys}
    | {"agent_stages": st.just({})}
)
ARGUMENTS[events.TaskReverted] = (
    {"task": tasks, "undone": st.just([]), "seen": positions, "before": _PHASE, "after": _PHASE},
    {"helped": st.lists(nodes, max_size=1)},
)
_PLANS = [number_steps("buy", [ListedStep(int(level), title) for level, title in plan]) for plan in _OUTLINES]
_PLAN = {"task": st.just("buy"), "steps": one_of([steps for steps, _ in _PLANS])}
_TITLES = {"texts": st.just({id: title for _, titles in _PLANS for id, title in titles.items()})}
_MARK = {"step": one_of(["1", "1.1", "2"]), "status": one_of(["doing", "done", "failed"])}
ARGUMENTS[events.Planned] = (_PLAN | _TITLES, {})
ARGUMENTS[events.Marked] = (_MARK | {"task": tasks}, {"result": texts})
ARGUMENTS[events.ProgressNoted] = (
    _PLAN | _TITLES | {"turn": nodes, "listing": one_of(["whole", "proposal", "addition", "report"])},
    {"marks": some(**_MARK), "findings": st.lists(one_of(_DRAWN), max_size=1)},
)
# Nodes have to exist before much else can happen, so plain writes of keys come often.
_PLAIN = (events.Remembered, ({"text": texts, "key": keys}, {"task": tasks}))


@st.composite
def sequences(draw, longest=40):
    """Some events come again, whole or only by their id."""
    drawn = []
    for number in range(draw(st.integers(1, longest))):
        if drawn and draw(st.integers(0, 7)) == 7:
            drawn.append(draw(one_of(drawn)))
            continue
        kind, (always, optional) = draw(one_of([_PLAIN] * 4 + [*ARGUMENTS.items()]))
        writer = {"space": one_of([*SPACES, SPACES[0]]), "agent": one_of([None, "ana", "ben"])}
        event = make_event(kind, "default", draw(st.fixed_dictionaries(always | writer, optional=optional)))
        drawn.append(replace(event, id=f"e{draw(one_of([number] * 9 + [0]))}"))
    return drawn
