import pytest

from treemem import InvalidInput, NotFound, Position, Unavailable
from treemem._positions import WrittenPositions


def texts(nodes):
    return [node.text for node in nodes]


def test_recall_straight_after_remember_finds_it_every_time(connect, route):
    memory = connect(**route)

    for number in range(25):
        receipt = memory.remember(f"Parcel ZX{number} has left")
        assert memory.recall(f"zx{number}")[0].id == receipt.id


def test_a_read_waits_for_its_own_write_and_says_so_when_nothing_folds(deployment):
    memory = deployment.memory()
    position = memory.remember("note").position

    with pytest.raises(Unavailable, match=f"waiting for the fold to pass {position}"):
        memory.nodes(timeout=0.2)
    assert memory.nodes(stale_ok=True) == []
    deployment.fold()
    assert texts(memory.nodes()) == ["note"]


def test_another_client_waits_only_when_it_is_given_the_position(deployment):
    position = deployment.memory().stage("buy", "ask").position
    other = deployment.memory()

    assert other.tasks() == []
    with pytest.raises(Unavailable, match="waiting for the fold"):
        other.tasks(after=position, timeout=0.2)
    with pytest.raises(Unavailable, match="waiting for the fold"):
        other.resume("buy", timeout=0.2)


def test_a_space_that_the_cache_of_positions_dropped_still_waits_for_its_write():
    positions = WrittenPositions(max_spaces=2)
    for offset, space in enumerate("abc"):
        positions.record(space, Position.of(1, 0, offset))

    assert positions.to_wait_for("b") == [Position.of(1, 0, 1)]
    assert positions.to_wait_for("a") == [Position.of(1, 0, 2)]


def test_nodes_are_filtered_the_same_live_and_replayed(memory):
    memory.observe("turn", session="chat")
    memory.remember("goal", type="goal", task="buy")
    memory.remember("fact", task="buy")
    last = memory.forget(memory.remember("dropped").id).position

    for filters, wanted in [
        ({}, ["turn", "goal", "fact"]),
        ({"status": "discarded"}, ["dropped"]),
        ({"status": None}, ["turn", "goal", "fact", "dropped"]),
        ({"layer": "plan"}, ["goal"]),
        ({"type": ["fact", "observation"]}, ["turn", "fact"]),
        ({"task": "buy"}, ["goal", "fact"]),
        ({"task": "buy", "layer": "branch"}, [""]),
    ]:
        assert texts(memory.nodes(**filters)) == wanted
        assert memory.nodes(as_of=last, **filters) == memory.nodes(**filters)


def test_as_of_takes_a_position_or_a_time(memory):
    first = memory.remember("5000", key="budget")
    then, digest = memory.get(first.id).updated_at, memory.digest()
    last = memory.remember("4500", key="budget")

    assert texts(memory.nodes(as_of=first.position)) == texts(memory.nodes(as_of=then)) == ["5000"]
    assert memory.nodes(as_of="2000-01-01") == []
    assert memory.digest(first.position) == digest != memory.digest(last.position) == memory.digest()


def test_a_position_that_is_not_in_the_space_s_log_is_refused(memory):
    partition = memory.remember("note").position.partition_number

    with pytest.raises(NotFound, match="past the end of the log"):
        memory.nodes(as_of=Position.of(1, partition, 10**9))
    with pytest.raises(InvalidInput, match="is not of this space"):
        memory.nodes(as_of=Position.of(1, partition + 1, 0))


def test_events_are_filtered_by_position_writer_and_outcome(connect):
    ana, ben = connect(agent="ana", release="1"), connect(agent="ben", release="2")
    written = [ana.remember("a").position, ben.forget("nothing").position, ana.remember("b").position]

    def found(**filters):
        return [written.index(event.position) for event in ana.events(**filters)]

    assert (found(agent="ana"), found(release="2"), found(outcome="rejected")) == ([0, 2], [1], [1])
    assert (found(since=written[1]), found(until=written[1])) == ([1, 2], [0, 1])
    assert (found(since="2000-01-01"), found(until="2000-01-01")) == ([0, 1, 2], [])


def test_a_new_agent_resumes_a_task_that_another_left(connect, route):
    buyer = connect(agent="buyer-1", **route)
    buyer.stage("采购任务", "需求确认")
    buyer.remember("预算5000元以内", type="constraint", task="采购任务", key="budget")
    buyer.stage("采购任务", "供应商比价")
    buyer.remember("供应商B 3800元 三日后达", type="result", task="采购任务")
    snapshot = buyer.snapshot("采购任务", "报价")
    buyer.remember("预算4500元以内", task="采购任务", key="budget")

    successor = connect(agent="buyer-2")
    recovery = successor.resume("采购任务")

    assert recovery.text.split("\n\n") == [
        "# 任务：采购任务\n阶段：供应商比价",
        "## 约束\n- 预算4500元以内",
        "## 结果\n- 供应商B 3800元 三日后达",
    ]
    assert recovery.checks == {"complete": True, "stage": True, "weights": True}
    assert successor.snapshots("采购任务") == [recovery.snapshot]
    assert "预算5000元以内" in texts(successor.nodes(as_of=snapshot.position))
    buyer.finish("采购任务", success=True)
    assert [(task.name, task.status) for task in buyer.tasks()] == [("采购任务", "succeeded")]


def test_what_does_not_exist_is_named(memory):
    with pytest.raises(NotFound, match="no task 'typo'"):
        memory.resume("typo")
    with pytest.raises(NotFound, match="no key 'budget' in tasks/buy"):
        memory.get(key="budget", task="buy")
    with pytest.raises(TypeError, match="stale"):
        memory.nodes(stale=True)


def test_recall_counts_as_use_unless_told_not_to(memory):
    node_id = memory.remember("tea").id
    memory.recall("tea", touch=False)
    memory.recall("tea")
    memory.recall("tea")
    memory.settle()

    assert memory.get(node_id).access_count == 2


def test_nodes_by_path_are_those_on_a_branch_and_below_it_now_and_as_of_then(memory):
    last = [memory.remember(path, path=path) for path in ("a", "a/b", "ab", "c/a")][-1]

    for as_of in (None, last.position):
        assert [node.text for node in memory.nodes(path="a", as_of=as_of)] == ["a", "a/b"]
