"""Plans on real servers: through each kind of writer, through undoing, and through an export."""

import io
import json

import httpx
import pytest

from treemem import NotFound

PLAN = ["Read", {"title": "Fix", "steps": ["Patch", "Test"]}, "Ship"]


@pytest.fixture
def live(deployment):
    deployment.keep_folding()
    return deployment


def outline(memory, task="t", **options):
    return [(step.number, step.title, step.status, step.result) for step in memory.steps(task, **options)]


def call(name, arguments, result):
    request = {"id": "c", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [request]},
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]


@pytest.mark.parametrize("writer", ["client", "route"])
def test_a_killed_agent_gets_its_plan_next_step_and_cause_without_extraction(live, writer):
    said = [
        "Plan:\n1. Reproduce\n2. Fix\n  2.1 Patch it\n  2.2 Test it",
        "Step 1 is done.",
        "2.1 is done. Next is 2.2",
    ]
    messages = [{"role": "user", "content": "Mend the login. Never edit the schema."}]
    messages += [{"role": "assistant", "content": text} for text in [*said, "Root cause: a stale cookie"]]
    for number in range(250):
        messages += call("read_file", {"path": f"src/m{number}.py"}, f"class Name{number}: pass\n" * 5)
    if writer == "client":
        receipts = live.memory().observe_messages(messages, task="t")
    else:
        body, headers = (
            {"space": "alice", "task": "t", "messages": messages},
            {"Authorization": f"Bearer {live.token}"},
        )
        receipts = httpx.post(
            f"{live.url}/v1/observe_messages", json=body, headers=headers, timeout=120
        ).json()["items"]

    recovery = live.memory().resume("t", 300, trace=True)

    assert (len(receipts), recovery.next_step.number, all(recovery.checks.values())) == (505, "2.2", True)
    for line in (
        "- Mend the login. Never edit the schema.",
        "- 2.1 [done] Patch it",
        "Root cause: a stale cookie",
    ):
        assert line in recovery.text
    assert len(recovery.trace) == recovery.read + sum(recovery.skipped.values()) == 510
    assert {node.id: node.weight for node in recovery.trace if node.outcome == "read"} == {
        node.id: node.weight for node in recovery.nodes
    }


def test_the_current_step_lifts_a_like_memory_in_resume_and_in_context(live):
    memory = live.memory()
    memory.plan("t", ["Look around", "Rotate the billing certificate"])
    inside = memory.remember("The billing certificate is in vault 7", task="t")
    outside = memory.remember("Billing certificates last a year")
    for number in range(30):
        memory.remember(f"Printer {number} has paper", task="t")

    def outside_weight():
        return next(
            hit.weight for hit in memory.context("year", task="t", touch=False).nodes if hit.id == outside.id
        )

    before = outside_weight()
    assert inside.id not in [node.id for node in memory.resume("t", 120, touch=False).nodes]
    memory.mark("t", "2", "doing")
    assert inside.id in [node.id for node in memory.resume("t", 120).nodes]
    assert outside_weight() > before
    assert "2 [doing] Rotate the billing certificate" in memory.context("what now?", task="t").text


def test_a_snapshot_a_fork_and_a_rewind_have_the_plan_as_it_was(live):
    memory = live.memory(agent="ana")
    memory.plan("t", PLAN)
    memory.mark("t", "1", "done", "It fails on a BOM")
    memory.mark("t", "2.1", "doing")
    turn = memory.observe("patching", task="t")
    snapshot, then = memory.snapshot("t").position, outline(memory)
    memory.plan("t", ["Patch", "Ask"])
    memory.mark("t", "1", "failed", "No luck")

    memory.fork("t", "copy", at=snapshot)
    memory.rewind("t", snapshot)

    assert outline(memory, as_of=snapshot) == outline(memory) == outline(memory, "copy") == then
    for task in ("t", "copy"):
        recovery = memory.resume(task)
        later = memory.observe("more", task=task)
        parents = {node.parent_id for node in memory.nodes(task=task, layer="observation")}
        assert (parents, all(recovery.checks.values())) == ({recovery.current_step.id}, True)
    assert memory.get(turn.id).parent_id != memory.get(later.id).parent_id
    memory.plan("copy", ["Read"])
    assert outline(memory, "copy") == then[:1]


def test_a_revert_undoes_one_agent_s_changes_to_a_plan_and_keeps_another_s(live):
    good, rogue = live.memory(agent="good"), live.memory(agent="rogue")
    good.plan("t", PLAN)
    good.mark("t", "1", "done").wait()
    before = outline(good)
    rogue.mark("t", "2.1", "done", "Trust me")
    rogue.plan("t", ["Wire the money", "Ship"]).wait()
    good.mark("t", "2", "doing").wait()

    good.revert(agent="rogue")

    assert outline(good) == [*before[:-1], ("3", "Ship", "doing", None)]
    assert all(good.resume("t").checks.values())


def test_a_revert_opens_a_task_again_and_takes_back_its_lesson_and_its_blame(deployment):
    good, rogue = deployment.memory(agent="good"), deployment.memory(agent="rogue")
    used = good.remember("Refunds go to the card")
    good.stage("t", "ask")
    good.remember("Try the card", task="t", sources=[used.id])
    good.observe_messages(
        [{"role": "user", "content": "Refund order 7"}, *call("refund", {}, "Error: no")], task="t"
    )
    deployment.extract()
    weight = good.get(used.id).weight
    rogue.stage("t", "give up")
    rogue.finish("t", success=False)
    deployment.extract()
    assert good.nodes(type="experience")
    deployment.keep_folding(extracting=True)

    report = good.revert(agent="rogue")

    assert (report.events, [(task.status, task.stage) for task in report.tasks]) == (2, [("open", "ask")])
    assert (good.nodes(type="experience"), good.get(used.id).weight) == ([], pytest.approx(weight, abs=1e-3))
    for agent in (good, rogue):
        recovery = agent.resume("t")
        assert (recovery.status, recovery.stage, all(recovery.checks.values())) == ("open", "ask", True)
    assert good.revert(agent="rogue").position is None


def test_a_plan_survives_export_and_import_and_stays_in_its_tenant(live):
    memory = live.memory()
    memory.plan("t", PLAN)
    memory.observe("Step 1 is done. Root cause: a BOM", role="assistant", task="t")
    memory.mark("t", "2.1", "failed", "No *luck*")
    history, markdown = io.BytesIO(), io.BytesIO()
    memory.export(history)
    memory.export(markdown, format="markdown")

    copy = live.memory("copy")
    copy.import_file(io.BytesIO(history.getvalue()))

    assert outline(copy) == outline(memory)
    assert "\n  - **goal** (step 2.1: failed" in markdown.getvalue().decode()
    with pytest.raises(NotFound):
        live.memory(token=live.tokens.issue("other", {"*": ["read"]})).steps("t")
