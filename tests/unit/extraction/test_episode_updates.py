"""Episodes follow their turns, however those fall into batches and whatever happens to them later."""

import random
from functools import partial

import pytest

from support.chats import assistant, calls, step, user
from support.episodes import episodes, long_page, saying, tagged, told
from support.in_memory import InMemorySpace
from treemem_core.extraction import progress
from treemem_core.extraction.episodes import updating
from treemem_core.extraction.episodes.nodes import Allowance
from treemem_core.extraction.upkeep import upkeep_events
from treemem_core.tree.upkeep_plan import Plan, Seen
from treemem_schemas.ids import progress_id

PARTS = [
    [user("Please refund order A-1")],
    [user("帮我查一下订单B-2")],
    [user("The blue one")],
    [assistant("Which one?")],
    [assistant("That worked. Next I'll write the report.")],
    [assistant("go to cellar"), {"role": "tool", "content": "You are in the cellar."}],
    [assistant("Click Save")],
    [calls(("lost", "mail", {}))],
    step("pay", "Error: declined", order="A-1"),
    step("edit", path="src/app.py"),
    step("goto", url="https://a.example"),
    step("goto", long_page("Refunds take 5 days."), url="https://b.example"),
    saying("It is saved. Let me export the table.", step("export", "41 rows")),
]
TWO_EPISODES = [user("Pay with code ZX91"), *step("pay", "receipt R-77"), user("Now mail it"), *step("mail")]


def catch_up(memory):
    while memory._run_job("progress"):
        pass


def write(memory, messages, session="chat"):
    turns = [receipt.id for receipt in memory.observe_messages(messages, session, "t")]
    catch_up(memory)
    return turns


def contents(memory, turns):
    """Returns what the episodes and the pages' summaries say, with each source as its index in `turns`."""
    nodes = episodes(memory) + tagged(memory, "page")
    return sorted((list(map(turns.index, n.sources)), n.text, n.entities, str(n.metadata)) for n in nodes)


def plan_for(memory, **actions):
    seen = {node.id: Seen(node.id, node.position, node.task) for node in memory.tree.nodes.values()}
    return Plan(memory.tree, seen=seen, **actions)


def archive(memory, node_ids):
    for event in upkeep_events(memory.reader, plan_for(memory, archive=dict.fromkeys(node_ids, "light"))):
        memory._append(event)


@pytest.mark.parametrize("seed", range(12))
def test_batches_make_no_difference_and_a_forgotten_turn_is_as_if_never_said(seed, monkeypatch):
    monkeypatch.setattr(updating, "_MAX_THREADS", 2)
    choose = random.Random(seed)
    said = [(one, session) for session in choose.choices("aaaaaaabbc", k=25) for one in choose.choice(PARTS)]

    def at_once(said):
        memory = InMemorySpace()
        turns = [memory.observe_messages([one], session, "t")[0].id for one, session in said]
        catch_up(memory)
        return contents(memory, turns)

    memory = InMemorySpace()
    turns = [write(memory, [one], session)[0] for one, session in said]
    assert contents(memory, turns) == at_once(said) != []

    index = choose.randrange(len(said))
    memory.forget(turns[index])
    catch_up(memory)
    expected = at_once(said[:index] + said[index + 1 :])
    found = contents(memory, turns[:index] + turns[index + 1 :])
    # A page is summarised once, for the goal that the task then had.
    assert [one for one in found if one[3] != "{}"] == [one for one in expected if one[3] != "{}"]
    assert [one[0] for one in found] == [one[0] for one in expected]

    memory.restore(turns[index])
    catch_up(memory)
    assert [one[0] for one in contents(memory, turns)] == [one[0] for one in at_once(said)]


def test_an_open_episode_is_continued_under_its_id(memory):
    call, answer = step("pay", "paid")
    write(memory, [call])
    (before,) = episodes(memory)
    write(memory, [answer])

    (after,) = episodes(memory)
    assert (before.id, before.metadata, after.metadata) == (
        after.id,
        {"outcome": "open"},
        {"outcome": "done"},
    )


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.parametrize(("index", "secret"), [(0, "ZX91"), (2, "R-77")])
@pytest.mark.parametrize("change", ["forget", "erase", "update"])
def test_a_changed_turn_leaves_its_episode_and_the_others_stay(memory, change, index, secret, is_archived):
    turns = write(memory, TWO_EPISODES)
    first, second = episodes(memory)
    if is_archived:
        memory.finish("t")
        archive(memory, [first.id])

    getattr(memory, change)(turns[index], *(["Pay for it"] if change == "update" else []))
    catch_up(memory)

    assert secret not in str(memory.nodes() + memory.nodes("archived"))
    assert len(episodes(memory)) == 2
    assert episodes(memory)[1].position == second.position


def test_an_episode_outlives_its_archived_turns_until_one_is_forgotten(memory):
    turns = write(memory, TWO_EPISODES)
    before = told(memory)
    memory.finish("t")
    archive(memory, turns[:1])

    memory.forget(turns[3])
    catch_up(memory)
    assert told(memory) == [before[0], "mail. Done → ok."]

    memory.forget(turns[0])
    catch_up(memory)
    assert "ZX91" not in str(told(memory))


def test_an_episode_that_a_writer_forgot_or_reworded_stays_so(memory):
    turns = write(memory, TWO_EPISODES)
    first, second = episodes(memory)
    memory.forget(first.id)
    memory.update(second.id, "Mailed the receipt")

    memory.update(turns[2], "receipt R-78")
    write(memory, step("mail", "sent again"))

    assert told(memory) == ["Mailed the receipt"]


def test_a_reworded_progress_summary_keeps_no_forgotten_text_in_an_episode(memory):
    turns = write(memory, TWO_EPISODES)
    memory.update(progress_id("t"), "Going well")

    memory.forget(turns[0])
    catch_up(memory)

    assert told(memory) == ["pay. Done → receipt R-77.", "Now mail it: mail. Done → ok."]


def test_a_summary_without_the_state_of_episodes_gets_no_duplicates(memory):
    write(memory, TWO_EPISODES)
    del memory.tree.nodes[progress_id("t")].content["state"]["episodes"]

    write(memory, [user("Now file it"), *step("file")])

    assert len(episodes(memory)) == 3


def test_an_episode_expires_with_its_first_turn_to_do_so(memory):
    memory.observe("open safe", role="assistant", task="t")
    turn = memory.observe("The code is 4471", role="tool", task="t", ttl=60)
    catch_up(memory)

    assert [node.expires_at for node in episodes(memory)] == [memory.get(turn.id).expires_at]


def test_compaction_absorbs_no_episode(memory):
    write(memory, TWO_EPISODES)
    plan = plan_for(memory, summarise=[("tasks/t", [node.id for node in episodes(memory)])])

    assert list(upkeep_events(memory.reader, plan)) == []


def test_a_batch_reads_only_its_own_turns_and_those_of_the_open_episode(memory, monkeypatch):
    write(memory, [one for n in range(305) for one in step("read", page=n)])
    read, original = [], updating.read_turn
    monkeypatch.setattr(updating, "read_turn", lambda node: read.append(node) or original(node))

    write(memory, step("read", page=305))

    assert len(read) == 2 * 5 + 2
    assert sum(node.position == memory.tree.space.position for node in episodes(memory)) == 1


def test_what_does_not_fit_in_an_event_is_written_with_later_batches(memory, monkeypatch):
    monkeypatch.setattr(progress, "Allowance", partial(Allowance, size=1500, pages=1))
    write(memory, [one for n in range(4) for one in (user(f"Please read {n}"), *step("read", long_page()))])
    assert len(episodes(memory)) < 4

    for _ in range(6):
        write(memory, [user("ok")])

    assert (len(episodes(memory)), len(tagged(memory, "page"))) == (4, 4)
