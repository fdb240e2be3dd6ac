"""A conversation is imported again after it was edited, regenerated or rewound in its own tool."""

import io
import json

import pytest

from support.exports import chatgpt_node, claude_code_entry, claude_message, codex_line, codex_message, lines
from treemem_core.settings import Settings
from treemem_services.tokens import Tokens

HELLO, PORTO, LISBON = "Good morning", "I live in Porto", "I live in Lisbon"
FORGOTTEN = "turns of an earlier import that are no longer current, and are forgotten: 1"
RESTORED = "turns of an earlier import that are current again: 1"


def time(minute):
    return f"2025-05-06T08:{minute:02}:00Z"


def chatgpt(*versions, current=-1, id="trip"):
    """Returns a conversation whose second message has had these texts, a minute apart."""
    mapping = {"0": chatgpt_node(None, "assistant", HELLO, create_time=time(0))}
    mapping |= {v: chatgpt_node("0", "user", v, create_time=time(n)) for n, v in enumerate(versions, 1)}
    return json.dumps({"id": id, "current_node": versions[current], "mapping": mapping})


def claude(*versions):
    edits = [claude_message(v, "0", "human", v, created_at=time(n)) for n, v in enumerate(versions, 1)]
    return json.dumps(
        {"uuid": "trip", "chat_messages": [claude_message("0", None, "assistant", HELLO), *edits]}
    )


def claude_code(*versions):
    edits = [claude_code_entry(v, "0", "user", v, timestamp=time(n)) for n, v in enumerate(versions, 1)]
    return lines([claude_code_entry("0", None, "assistant", HELLO), *edits])


def codex(*versions):
    rollout = [codex_line("session_meta", id="trip"), codex_message("assistant", HELLO)]
    for number, text in enumerate(versions, 1):
        if number > 1:
            rollout.append(codex_line("event_msg", type="thread_rolled_back", num_turns=1))
        rollout.append(codex_message("user", text) | {"timestamp": time(number)})
    return lines(rollout)


def load(memory, *conversations, **options):
    return memory.import_file(io.BytesIO("\n".join(conversations).encode()), **options)


def turns(memory):
    return [node.text for node in memory.nodes(layer="observation")]


@pytest.mark.parametrize("export", [chatgpt, claude, claude_code, codex])
def test_an_edited_turn_is_forgotten_and_the_older_file_does_not_bring_it_back(memory, export):
    load(memory, export(PORTO))
    memory.observe("Said to another agent", session="trip", at=time(0))

    assert FORGOTTEN in load(memory, export(PORTO, LISBON)).notices
    for again in (export(PORTO), export(PORTO, LISBON)):
        report = load(memory, again)
        assert (report.written, [one for one in report.notices if "earlier import" in one]) == (0, [])
        assert turns(memory) == [HELLO, "Said to another agent", LISBON]


def test_the_facts_of_a_turn_go_with_it_and_return_with_its_branch(memory):
    def facts():
        memory.settle(120)
        return [node.text for node in memory.nodes(layer="memory")]

    load(memory, chatgpt(PORTO))
    assert facts() == [PORTO]
    load(memory, chatgpt(PORTO, "I am allergic to nuts"))
    assert facts() == ["I am allergic to nuts"]

    assert load(memory, chatgpt(PORTO, "I am allergic to nuts", current=0)).notices[1:] == [
        FORGOTTEN,
        RESTORED,
    ]
    assert (turns(memory), facts()) == ([HELLO, PORTO], [PORTO])


def test_a_turn_that_a_person_forgot_stays_forgotten_and_one_they_corrected_hides_no_later_turn(memory):
    load(memory, chatgpt(PORTO))
    hello, porto = memory.nodes(layer="observation")
    memory.forget(hello.id)
    memory.update(porto.id, "I live in Oporto")
    load(memory, chatgpt(PORTO, LISBON))

    assert turns(memory) == [LISBON]


def test_an_older_export_that_is_imported_last_adds_nothing_that_was_edited_away(memory):
    load(memory, chatgpt(PORTO, LISBON))

    assert load(memory, chatgpt(PORTO)).notices == [
        "turns that a later version of their conversation lacks are left out: 1"
    ]
    assert turns(memory) == [HELLO, LISBON]


def test_a_rollback_with_nothing_after_it_is_not_undone_by_the_older_file(memory):
    rollback = codex_line("event_msg", type="thread_rolled_back", num_turns=1) | {"timestamp": time(9)}
    for rollout in (codex(PORTO), codex(PORTO) + lines([rollback]), codex(PORTO)):
        load(memory, rollout)

    assert turns(memory) == [HELLO]


@pytest.mark.parametrize("options", [{"session": "all"}, {"task": "move"}], ids=str)
def test_only_the_same_conversation_in_the_same_place_is_replaced(memory, options):
    load(memory, chatgpt(PORTO))
    load(memory, chatgpt(PORTO), **options)
    other = chatgpt("I swim", id="sport").replace(HELLO, "Good day")
    load(memory, other, chatgpt(PORTO, LISBON), **options)

    assert turns(memory) == [HELLO, PORTO, HELLO, "Good day", "I swim", LISBON]


def test_a_conversation_that_an_export_lacks_stays_and_is_named(memory):
    load(memory, chatgpt(PORTO), chatgpt("I swim", id="sport"))

    assert load(memory, chatgpt(PORTO)).notices[0].endswith("may come in parts: 1, such as 'sport'")
    assert "I swim" in turns(memory)


def test_a_resumed_transcript_does_not_replace_the_session_whose_end_it_repeats(memory):
    load(memory, claude_code(PORTO))
    load(memory, claude_code(PORTO).splitlines()[1])

    assert turns(memory)[:2] == [HELLO, PORTO]


def test_archived_turns_are_forgotten_and_purged_turns_and_notes_return(deployment, tmp_path):
    memory, notes = deployment.memory(), tmp_path / "MEMORY.md"
    deployment.keep_folding()

    def load_both(note, conversation):
        notes.write_text(f"- {note}\n")
        memory.import_file(notes)
        load(memory, conversation)
        return sorted(node.text for node in memory.nodes())

    load_both("Swims", chatgpt("Turn one"))
    memory.update(memory.nodes(layer="observation")[1].id, ttl=0.001)
    assert deployment.upkeep()["archived"] == 1
    load_both("Rows", chatgpt("Turn one", "Turn two"))
    assert sorted(node.text for node in memory.nodes(status="discarded")) == ["Swims", "Turn one"]

    memory.set_policy(grace_days=0)
    deployment.upkeep()
    deployment.upkeep()
    assert [node.text for node in memory.nodes(status="discarded")] == ["", ""]
    assert load_both("Swims", chatgpt("Turn one", "Turn two", current=0)) == [HELLO, "Swims", "Turn one"]


@pytest.mark.parametrize(
    ("scopes", "cause"), [(["append"], "may not read"), (["append", "read"], "only append")]
)
def test_a_token_that_may_not_forget_still_imports_and_says_so(stack, connect, memory, scopes, cause):
    token = Tokens(Settings(secret=stack.env["TREEMEM_SECRET"])).issue("default", {memory.name: scopes})
    load(memory, chatgpt(PORTO))
    report = load(connect(token=token), chatgpt(PORTO, LISBON))

    assert any(cause in notice and "earlier import" in notice for notice in report.notices)
    assert [node.text for node in memory.messages("trip", after="latest")] == [HELLO, PORTO, LISBON]
