"""Work and state stay in proportion to the input. These count operations, and time nothing."""

from support.chats import calls, drawn, result, step, user
from treemem_core.extraction import calls as action_list
from treemem_core.extraction import reconciling, tracking
from treemem_core.prompts.progress import load_progress
from treemem_schemas.ids import progress_id


def count_calls(monkeypatch, owner, name):
    made, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: made.append(1) or original(*arguments))
    return made


def test_facts_of_one_topic_are_not_compared_pair_by_pair(memory, monkeypatch):
    comparisons = count_calls(monkeypatch, reconciling, "relation")
    for turn in range(6):
        memory.observe(" ".join(f"I like brand{turn}x{number}." for number in range(50)))
    memory.observe("I don't like brand0x7 any more")

    memory.extract()

    assert len(comparisons) <= 3 * 300
    assert [node.text for node in drawn(memory, "superseded")] == ["I like brand0x7"]


def test_a_message_of_many_calls_makes_no_pass_over_the_values_for_each(memory, monkeypatch):
    passes = count_calls(monkeypatch, tracking, "_used_labels")
    many = calls(*((f"c{number}", "look", {"id": f"A{number}"}) for number in range(100)))
    memory.observe_messages([many, result("c99", "found")], "chat", "t")

    memory.extract()

    assert len(passes) == 1
    assert "Done: look(A99) → found" in memory.resume("t").text


def test_the_stored_progress_stops_growing_however_many_tools_a_task_uses(memory, monkeypatch):
    monkeypatch.setattr(action_list, "_MAX_EARLIER_TOOLS", 5)
    messages = [message for number in range(60) for message in step(f"tool_{number}")]
    memory.observe_messages([user("Try every tool"), *messages], "chat", "t")

    memory.extract()

    progress = load_progress(memory.tree.nodes[progress_id("t")].content)
    assert (len(progress.steps), list(progress.earlier)) == (40, [f"tool_{number}" for number in range(5)])
