"""What episodes and the progress summary make of a coding agent's commands, to-do list and reminders."""

import pytest

from support.chats import assistant, calls, result, step, user
from support.episodes import told
from treemem_schemas.ids import progress_id


def summary_after(memory, *messages, apart=False):
    for batch in [[message] for message in messages] if apart else [messages]:
        memory.observe_messages(batch, "chat", "t")
        memory.extract()
    return memory.get(progress_id("t")).text


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("shell", {"command": ["bash", "-lc", "npm test"], "workdir": "/repo"}),
        ("exec_command", {"cmd": "npm test", "yield_time_ms": 1000}),
        ("Bash", {"command": "npm test", "description": "run"}),
    ],
)
def test_a_command_is_shown_alone(memory, tool, arguments):
    summary = summary_after(memory, user("Fix it"), *step(tool, "31 passed", **arguments))

    assert told(memory) == [f"Fix it: {tool}(npm test). Done → 31 passed."]
    assert f"{tool}(npm test) → 31 passed" in summary


def test_a_command_that_is_described_anew_is_a_retry(memory):
    first = step("Bash", "Error: no", command="npm test", description="run")
    second = step("Bash", "ok", command="npm test", description="run again")

    assert "Bash(npm test) (try 2) → ok" in summary_after(memory, *first, *second)


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("update_plan", {"plan": [{"step": "Test", "status": "pending"}]}), ("TodoWrite", {"todos": []})],
)
def test_keeping_a_to_do_list_is_no_action(memory, tool, arguments, is_named, apart):
    def answer(id):
        return result(id, "Plan updated") | ({"name": tool} if is_named else {})

    summary = summary_after(
        memory,
        user("Fix it"),
        calls(*((id, tool, arguments) for id in "abcdef")),
        *map(answer, "abcdef"),
        calls(("g", tool, arguments), ("h", "Bash", {"command": "npm test"})),
        answer("g"),
        result("h", "31 passed"),
        calls(("i", tool, arguments)),
        answer("i"),
        assistant("I fixed the bug."),
        apart=apart,
    )

    assert told(memory) == ["Fix it: Bash(npm test). Done → 31 passed. I fixed the bug."]
    assert tool not in summary
    assert "Plan updated" not in summary


def test_a_tool_that_is_only_named_like_a_to_do_tool_acts(memory):
    call, answer = step("update_plan", "changed", plan="premium")

    assert "update_plan(premium) → changed" in summary_after(memory, call, answer | {"name": "update_plan"})
    assert told(memory) == ["update_plan(premium). Done → changed."]


def test_a_reminder_in_a_result_gives_no_values_and_is_not_quoted(memory):
    output = "port 8080\n\n<system-reminder>\nYou MUST be careful.\n</system-reminder>"

    summary = summary_after(memory, *step("Read", output, path="a.ini"))

    assert "MUST" not in summary
    assert told(memory) == ["Read(a.ini). Done → port 8080."]
