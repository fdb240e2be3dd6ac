"""`watch`, through both clients and over plain HTTP."""

import asyncio
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice, takewhile

import httpx
import pytest
from httpx_sse import connect_sse

from support.deployment import cloud_event, scrape, serving
from support.local import TREEMEM
from support.proxy import Proxy
from support.waiting import until
from treemem import AsyncMemory, Halted, InvalidInput, Memory, Unauthorized
from treemem_core.projections.rebuild import rebuild
from treemem_services.revocations import Revocations


def through(changes, position):
    """Takes changes up to the one at a position."""
    taken = []
    for change in changes:
        taken.append(change)
        if change.position >= position:
            break
    return taken


def so_far(memory, **filters):
    """All of a space's changes that pass the filters."""
    end = memory.stage("the end", "reached")
    end.wait()
    with stream(memory, since="start", **filters) as events:
        before_the_end = takewhile(lambda one: one.id == "start" or one.id < end.position, events)
        return [one.json() for one in before_the_end if one.event == "change"]


@contextmanager
def stream(memory, headers=None, **body):
    settings = memory._inner._space.transport.settings
    with (
        httpx.Client(base_url=settings.url, headers=settings.headers | (headers or {}), timeout=120) as http,
        connect_sse(http, "POST", "/v1/watch", json={"space": memory.name} | body) as source,
    ):
        yield source.iter_sse()


def texts(changes):
    return [(change["type"], [node["text"] for node in change["nodes"]]) for change in changes]


@pytest.fixture
def alice(deployment):
    return deployment.keep_folding().memory()


def test_changes_come_in_order_from_now_on_and_name_who_made_them(connect, route):
    planner, cleaner = connect(agent="planner", **route), connect(agent="cleaner", **route)
    planner.remember("before the watch")
    with planner.watch() as changes:
        note = planner.remember("预算\u2028最多\n\ndata: 5000", type="constraint", task="t")
        note.wait()
        last = cleaner.forget(note.id)
        seen = [change for change in through(changes, last.position) if change.type != "extracted"]

    assert [(c.position, c.type, c.agent, c.task, c.node.id, c.node.agent) for c in seen] == [
        (note.position, "remembered", "planner", "t", note.id, "planner"),
        (last.position, "forgotten", "cleaner", "t", note.id, "planner"),
    ]
    assert {change.node.text for change in seen} == {"预算\u2028最多\n\ndata: 5000"}
    assert seen[1].node.status == "discarded"
    assert list(changes) == []


def test_a_watch_resumes_from_any_position_and_shows_each_version_as_it_was(alice, deployment):
    with alice.batch():
        receipts = [alice.remember(f"value {n}", key=f"k{n % 3}") for n in range(450)]
    alice.remember("again", idempotency_key="once")
    alice.remember("again", idempotency_key="once")
    alice.forget("0" * 32)
    last = alice.remember("last")
    expected = [*(f"value {n}" for n in range(450)), "again", "last"]

    for start in (0, 199, 449):
        with alice.watch(receipts[start].position) as changes:
            assert [one.node.text for one in through(changes, last.position)] == expected[start + 1 :]
    rebuild(deployment.runtime)
    assert [one.node.text for one in through(alice.watch("start"), last.position)] == expected


def test_filters_select_by_task_agent_and_type_of_change_or_node(alice, deployment):
    bob = deployment.memory(agent="bob")
    rule = alice.remember("rule", type="constraint", task="a")
    alice.remember("other task", task="b").wait()
    bob.forget(rule.id).wait()
    alice.stage("a", "compare")

    assert texts(so_far(alice, task="a")) == [
        ("remembered", ["rule"]),
        ("forgotten", ["rule"]),
        ("staged", []),
    ]
    assert texts(so_far(alice, agent="bob")) == [("forgotten", ["rule"])]
    assert texts(so_far(alice, type="constraint")) == [("remembered", ["rule"]), ("forgotten", ["rule"])]
    assert texts(so_far(alice, type=["forgotten", "fact"])) == [
        ("remembered", ["other task"]),
        ("forgotten", ["rule"]),
    ]
    alice.erase_all()
    assert texts(so_far(alice, task="a", type="constraint")) == [("erased_all", [])]


def test_extracted_facts_and_marked_steps_arrive_and_bookkeeping_does_not(alice, deployment):
    alice.observe("I live in Lima. I am allergic to nuts.", session="s").wait()
    alice.remember("Supplier B", key="k").wait()
    deployment.extract()
    alice.plan("t", ["Get quotes", "Order"])
    alice.mark("t", "1", "done", result="3800")

    changes = so_far(alice)

    assert [change["type"] for change in changes] == [
        "observed",
        "remembered",
        "extracted",
        "planned",
        "marked",
    ]
    assert {"I live in Lima", "I am allergic to nuts"} <= set(texts(changes)[2][1])
    assert sorted(texts(changes)[3][1]) == ["Get quotes", "Order"]
    assert sorted(texts(changes)[4][1]) == ["3800", "Get quotes"]


def test_erased_text_is_in_no_change_of_any_version_or_derived_node(alice, deployment):
    turn = alice.observe("I live in Zanzibar.", session="s")
    note = alice.remember("Zanzibar one", key="k")
    alice.remember("Zanzibar two", key="k").wait()
    deployment.extract()
    assert json.dumps(so_far(alice, type="fact")).count("Zanzibar") >= 3
    for fact in alice.get(turn.id, after="latest").derived:
        alice.erase(fact)
    alice.erase(note.id)
    alice.remember("written anew", key="k")

    changes = so_far(alice)

    assert "zanzibar" not in json.dumps(changes).lower()
    assert [(c["node"], c["node_ids"][0]) for c in changes if c["type"] == "erased"][-1] == (None, note.id)
    assert [c["node"] and c["node"]["text"] for c in changes if c["type"] == "remembered"] == [
        None,
        None,
        "written anew",
    ]


@pytest.mark.parametrize("eraser", ["itself", "another client"])
def test_text_that_waited_in_the_buffers_while_it_was_erased_is_dropped(
    alice, deployment, monkeypatch, eraser
):
    monkeypatch.setattr("treemem._watch._MAX_BUFFERED_SECONDS", 3600 if eraser == "itself" else 0)
    alice.remember("first")
    secret = alice.remember("Zanzibar")
    with alice.watch("start") as changes:
        next(changes)
        erased = (alice if eraser == "itself" else deployment.memory()).erase(secret.id)
        erased.wait()
        rest = through(changes, erased.position)

    assert [(one.type, one.node, one.node_ids) for one in rest] == [
        ("remembered", None, [secret.id]),
        ("erased", None, [secret.id]),
    ]


def test_a_reader_that_takes_nothing_holds_nobody_up_and_misses_nothing(alice):
    with stream(alice) as stalled, alice.watch() as quick:
        next(stalled)
        receipts = [alice.observe(f"{n} " + "-" * 1_000_000, extract=False) for n in range(12)]
        positions = [receipt.position for receipt in receipts]

        assert [change.position for change in islice(quick, 12)] == positions
        assert list(islice((event.id for event in stalled if event.event == "change"), 12)) == positions


def test_a_silent_connection_is_replaced_with_no_gap_or_repeat(alice, deployment, monkeypatch):
    monkeypatch.setattr("treemem._watch._SILENCE_SECONDS", 0.5)
    monkeypatch.setattr("treemem._watch._MAX_BUFFERED_SECONDS", 3600)
    with Proxy(httpx.URL(deployment.url).port) as proxy:
        changes = deployment.memory(url=f"http://127.0.0.1:{proxy.port}").watch()
        alice.remember("one")
        assert next(changes).node.text == "one"
        proxy.silence()
        alice.remember("two")
        alice.remember("three")

        assert [change.node.text for change in islice(changes, 2)] == ["two", "three"]
        changes.close()


def test_a_failure_of_postgres_is_reported_in_the_stream_and_the_client_resumes(deployment, monkeypatch):
    monkeypatch.setattr("treemem._watch._MAX_BUFFERED_SECONDS", 3600)
    alice = deployment.memory()
    with alice.watch() as changes, stream(alice) as events:
        next(events)
        deployment.sql("ALTER TABLE checkpoints RENAME TO away")
        assert [event.json()["error"] for event in events if event.event == "error"] == ["unavailable"]
        deployment.sql("ALTER TABLE away RENAME TO checkpoints")
        alice.remember("after")
        deployment.fold()

        assert next(changes).node.text == "after"


def test_an_api_that_stops_does_not_wait_for_its_watchers(deployment):
    with serving(deployment.runtime) as url:
        changes = Memory("alice", url, deployment.token).watch()
        until(lambda: scrape(url)["treemem_watchers"] >= 1)

    assert changes.position == "start"
    changes.close()


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_a_watch_ends_with_its_token(deployment, ending):
    lifetime = timedelta(seconds=3) if ending == "expired" else None
    assert deployment.url  # The API starts before the token's time does.
    token = deployment.tokens.issue("default", lifetime=lifetime)

    with pytest.raises(Unauthorized, match=ending), deployment.memory(token=token).watch() as changes:
        if ending == "revoked":
            runtime = deployment.runtime
            Revocations(runtime.reader, runtime.topics).revoke(deployment.tokens.read(token).jti)
        next(changes)


def test_a_parked_space_gives_what_came_before_and_then_says_why_it_stops(alice, deployment):
    with alice.watch() as changes:
        alice.remember("before")
        deployment.produce(cloud_event("alice", "remembered", 999))

        assert next(changes).node.text == "before"
        with pytest.raises(Halted, match="parked"):
            next(changes)


def test_bad_arguments_are_refused_at_once_by_name(deploy):
    deployment = deploy(partitions=4, max_watchers=1).keep_folding()
    alice = deployment.memory()
    own = alice.remember("x").position
    others = (alice.space(f"s{n}").remember("x").position for n in range(50))
    foreign = next(one for one in others if one.partition_number != own.partition_number)

    for arguments, message in (
        ({"since": "yesterday"}, "since: expected a position"),
        ({"since": foreign}, "not a position of this space"),
        ({"since": f"1.{foreign.partition_number}.999999"}, "not a position of this space"),
        ({"since": "9.0.0"}, "not of this log"),
        ({"type": "facts"}, "'facts' is not a type of node"),
    ):
        with pytest.raises(InvalidInput, match=message):
            alice.watch(**arguments)
    with alice.watch():
        headers = {"Authorization": f"Bearer {deployment.token}"}
        refused = httpx.post(f"{deployment.url}/v1/watch", json={"space": "bob"}, headers=headers)
    assert refused.status_code == 503 and "TREEMEM_MAX_WATCHERS" in refused.text
    alice.watch().close()  # The client waits until the first has gone.


def test_the_header_last_event_id_replaces_since(alice):
    first, second = alice.remember("one"), alice.remember("two")
    second.wait()
    with stream(alice, {"Last-Event-ID": first.position}, since="start") as events:
        assert [(event.event, event.id) for event in islice(events, 2)] == [
            ("position", first.position),
            ("change", second.position),
        ]


def test_closing_a_watch_ends_a_loop_on_another_thread(alice):
    seen, changes = [], alice.watch()
    reader = threading.Thread(target=lambda: seen.extend(changes) or seen.append("ended"))
    reader.start()
    position = alice.remember("one").position
    until(lambda: changes.position == position)

    changes.close()
    reader.join()

    assert [seen[0].node.text, seen[1]] == ["one", "ended"]


def test_the_asynchronous_twin_survives_a_cancelled_wait(alice, deployment):
    async def main():
        async with (
            AsyncMemory("alice", deployment.url, deployment.token) as memory,
            memory.watch() as changes,
        ):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(changes), 0.2)
            await memory.remember("one")
            first = await anext(changes)
            waiting = asyncio.create_task(anext(changes, None))
            await asyncio.sleep(0.1)
            await changes.close()
            return first.node.text, await waiting

    assert asyncio.run(main()) == ("one", None)


@pytest.mark.parametrize("as_json", [False, True])
def test_the_command_prints_each_matching_change_at_once(alice, deployment, as_json):
    start = alice.remember("Too early", type="constraint", task="laptops")
    planner = Memory("alice", deployment.url, deployment.token, agent="planner")
    with planner:
        planner.remember("Of another type", task="laptops")
        planner.remember("Of another task", type="constraint", task="desks")
        alice.remember("Of another agent", type="constraint", task="laptops")
        budget = planner.remember("At most\n5000", type="constraint", task="laptops")
    options = f"--space alice --since {start.position} --type constraint --task laptops --agent planner"
    command = [*TREEMEM, "watch", *options.split(), *(["--json"] if as_json else [])]
    env = os.environ | {"TREEMEM_URL": deployment.url, "TREEMEM_TOKEN": deployment.token}

    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as watching:
        deadline = threading.Timer(120, watching.kill)
        deadline.start()
        try:
            printed = "".join(islice(watching.stdout, 1 if as_json else 2))
        finally:
            deadline.cancel()
            watching.kill()

    if as_json:
        assert texts([json.loads(printed)]) == [("remembered", ["At most\n5000"])]
    else:
        heading, node = printed.splitlines()
        assert heading.startswith(budget.position) and heading.endswith("remembered  by planner  in laptops")
        assert node.split()[:3] == [budget.id, "constraint", "active"] and node.endswith("5000")
