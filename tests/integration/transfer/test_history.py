"""A history goes out of one space and into another, with the workers running."""

import io
import json
from dataclasses import asdict, replace
from datetime import datetime

import httpx
import pytest
from hypothesis import Phase, given, settings

from support.deployment import cloud_event
from support.sequences import sequences
from treemem import Conflict, InvalidInput, NotFound, Unauthorized, Unavailable
from treemem_core.projections.replay import SpaceLog
from treemem_core.projections.verify import verify
from treemem_events.codec import encode
from treemem_schemas.position import Position
from treemem_workers.jobs.upkeep import run

ON_ARRIVAL = ("created_at", "updated_at", "archived_at", "accessed_at", "time")
CALL = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "quote", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "Order HZ-20419 costs 3800"}


@pytest.fixture
def live(deploy):
    return deploy(extract_turns=1).keep_folding(extracting=True)


def exported(memory, format="history"):
    memory.export(out := io.BytesIO(), format)
    return out.getvalue()


def shape(deployment, space, tenant="default"):
    """All of a tree but the times of arrival, with each position as the id of the event there."""
    runtime = deployment.runtime
    tree = SpaceLog(runtime.reader, runtime.reader.require_epoch(), tenant, space).read_to().tree()
    events = {line.position: line.id for line in tree.journal}

    def plain(value):
        if isinstance(value, dict):
            dropped = (*ON_ARRIVAL, "at") if value.get("layer") == "branch" else ON_ARRIVAL
            return {k: bool(v) if k in dropped else plain(v) for k, v in value.items()}
        if isinstance(value, list):
            return list(map(plain, value))
        return events[value] if isinstance(value, str) and Position.matches(value) else value

    parts = {name: list(getattr(tree, name).values()) for name in ("nodes", "usage", "tasks", "claims")}
    parts |= {"history": tree.history, "snapshots": tree.snapshots}
    return plain({name: list(map(asdict, records)) for name, records in parts.items()})


def chat(memory, turns):
    for number in range(turns):
        memory.observe(f"I like dish{number}", session="s")
        memory.settle()


def test_a_history_round_trips_to_another_deployment_and_tenant(live, deploy, tmp_path):
    alice = live.memory(agent="planner")
    alice.set_policy(grace_days=0, snapshots_kept=1, versions_kept=2)
    alice.observe("I live in Oslo", session="s", at="2024-01-05")
    alice.settle()
    alice.observe("I moved to Lima. 我喜欢喝咖啡", session="s")
    alice.remember("Starts in 2999", key="plan", at="2999-01-01")
    alice.remember("Starts now", key="plan")
    alice.remember("Started long ago", key="plan", at="2001-01-01")
    alice.remember("Parks in bay 4", ttl=3600, metadata={"n": 2**63, "f": 1.0, "s": "a\0\u2028b"})
    alice.remember("Gone in a moment", ttl=0.001)
    alice.forget(alice.remember("To be purged").id)
    alice.stage("采购", "需求确认")
    budget = alice.remember("预算5000元以内", type="constraint", task="采购")
    alice.observe_messages([{"role": "user", "content": "Buy two laptops"}, CALL, RESULT], task="采购")
    alice.settle()
    mark = alice.snapshot("采购", "first").position
    alice.update(budget.id, "预算4500元以内")
    alice.update(budget.id, "a stale write", version=1)
    alice.remember("Once", idempotency_key="once")
    alice.remember("Once", idempotency_key="once")
    assert alice.claim("采购", "order", lease=0.001).won
    live.memory(agent="other").claim("采购", "order").complete({"order": 1})
    effect = alice.claim("采购", "pay").effect_key
    alice.fork("采购", "again")
    alice.rewind("采购", mark)
    alice.snapshot("采购", "second")
    alice.feedback(budget.id, "useful")
    alice.finish("again")
    alice.erase(alice.remember("Ana's locker is ZX91").id)
    alice.settle()
    live.upkeep()
    alice.settle()
    alice.export(file := tmp_path / "alice.jsonl")

    other = deploy(extract_turns=1, partitions=3).keep_folding(extracting=True)
    copy = other.memory("copy", token=other.tokens.issue("acme", {"copy": ["read", "write", "erase"]}))
    report = copy.import_file(file)
    copy.settle()

    kinds = {event.type.split(".")[1] for event in copy.events()}
    assert {"extracted", "tended", "undone", "erased", "claim_ended"} <= kinds
    assert (report.format, report.written, report.duplicates) == ("history", report.items, 0)
    assert shape(other, "copy", "acme") == shape(live, "alice")
    assert copy.resume("采购").text == alice.resume("采购").text
    assert copy.claim("采购", "pay").effect_key == effect
    assert [verdict.problem for verdict in verify(other.runtime)] == [None]
    assert b"ZX91" not in file.read_bytes()


def test_any_sequence_of_events_round_trips(deployment):
    deployment.keep_folding()
    runs, client = iter(range(10_000)), deployment.memory()

    @settings(max_examples=20, phases=[Phase.generate])  # shrinking against servers takes minutes
    @given(sequences(60))
    def round_trips(sequence):
        name = f"s{next(runs)}"
        own = [replace(event, space=name) for event in sequence]
        deployment.runtime.writer.append([encode(event, deployment.settings.limits) for event in own])
        client.space(f"{name}-copy").import_file(io.BytesIO(exported(client.space(name))))

        assert shape(deployment, f"{name}-copy") == shape(deployment, name)

    round_trips()


def test_an_interrupted_import_goes_on_and_a_finished_one_adds_nothing(live, monkeypatch):
    monkeypatch.setattr("treemem._files.sending.MAX_PAGE_EVENTS", 3)
    alice, copy = live.memory(), live.memory("copy")
    chat(alice, 4)
    history = exported(alice)

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        copy.import_file(io.BytesIO(history), progress=interrupt)
    with pytest.raises(Unavailable, match="a history is being imported"):
        copy.settle(timeout=0.5)
    resumed = copy.import_file(io.BytesIO(history))
    copy.settle()
    events = copy.events()
    again = copy.import_file(io.BytesIO(history))

    assert (resumed.written, resumed.duplicates, again.written, again.duplicates) == (5, 3, 0, 8)
    assert shape(live, "copy") == shape(live, "alice")
    assert copy.events(after="latest") == events
    assert live.sql("SELECT * FROM extract_holds") == []


def test_extraction_goes_on_from_where_the_history_ends(live):
    alice, copy = live.memory(), live.memory("copy")
    alice.observe_messages([{"role": "user", "content": "I live in Oslo"}, CALL, RESULT], task="move")
    alice.settle()
    copy.import_file(io.BytesIO(exported(alice)))
    for memory in (alice, copy):
        memory.observe("I moved to Lima", task="move", idempotency_key="lima", at="2999-01-01")
        memory.settle()

    def told(memory):
        return [(node.text, node.status, node.confirmations) for node in memory.nodes(None)]

    assert sorted(told(copy)) == sorted(told(alice))
    assert any("Lima" in node.text for node in copy.nodes(type="summary"))


def test_an_old_history_keeps_its_dates_and_is_not_archived_for_its_age(live):
    alice, copy, third = live.memory(), live.memory("copy"), live.memory("third")
    alice.observe("Noted", role="assistant", extract=False)
    header, *lines = map(json.loads, exported(alice).splitlines())
    aged = [header, *(line | {"time": "2021-03-10T09:00:00Z"} for line in lines)]
    copy.import_file(io.BytesIO("\r\n".join(map(json.dumps, aged)).encode("utf-16")))
    third.import_file(io.BytesIO(exported(copy)))
    live.upkeep()

    for memory in (copy, third):
        assert [node.at for node in memory.nodes()] == [datetime.fromisoformat("2021-03-10T09:00:00Z")]


def test_a_history_is_refused_before_anything_is_written(live):
    alice = live.memory()
    alice.remember("Likes tea", key="drink")
    alice.erase(alice.remember("A secret", key="secret").id)
    history = exported(alice)
    lines = history.splitlines(keepends=True)
    live.memory("used").stage("task", "first")

    def token(*scopes, **options):
        return {"token": live.tokens.issue("default", {"*": scopes}, **options)}

    for space, client, file, error, cause in [
        ("new", {}, b"".join(lines[:-1]), InvalidInput, "ends after 2 events, but its header counts 3"),
        ("new", {}, history[:-20], InvalidInput, "line 4: .*cut short"),
        ("new", {}, b"".join(lines[1:]), InvalidInput, "lost its header"),
        ("new", {}, b"".join([*lines[:2], *lines[1:3]]), InvalidInput, "line 3: it is out of order"),
        ("new", {}, history.replace(b'"version":1', b'"version":2', 1), InvalidInput, "version 2"),
        ("new", {}, exported(alice, "json"), InvalidInput, "export of a tree"),
        ("new", token("read", "write"), history, Unauthorized, "a token that may erase"),
        ("new", token("read", "erase"), history, Unauthorized, "may not write"),
        ("new", token("read", "write", "erase", agent="ana"), history, Unauthorized, "no agent's"),
        ("used", {}, history, Conflict, "not empty"),
        ("alice", {}, history, Conflict, "not empty"),
    ]:
        with pytest.raises(error, match=cause):
            live.memory(space, **client).import_file(io.BytesIO(file))

    assert live.memory("new").events(after="latest") == []
    assert len(live.memory("used").events(after="latest")) == 1
    alice.erase_all().wait()
    with pytest.raises(Conflict, match="was erased"):
        alice.import_file(io.BytesIO(history))
    assert b"tea" not in exported(alice)


def test_the_route_takes_no_erasure_from_a_writer_and_no_event_after_the_end(live):
    alice = live.memory()
    # With a key, extraction adds no event of its own, whenever it runs.
    alice.erase(alice.remember("A secret", key="secret").id)
    header, remembered, erased = map(json.loads, exported(alice).splitlines())

    def send(token, line):
        page = {"space": "copy", "history": header["id"], "lines": [line], "last": True}
        return httpx.post(
            f"{live.url}/v1/import_file", json=page, headers={"Authorization": f"Bearer {token}"}
        )

    writer = live.tokens.issue("default")

    assert send(writer, erased).status_code == 403
    assert send(writer, remembered).json() == {"written": 1, "duplicates": 0, "rejected": {}}
    assert send(live.token, erased).status_code == 409


def test_an_import_that_never_ends_gives_a_writer_no_hold_over_what_others_write(live):
    headers = {"Authorization": f"Bearer {live.tokens.issue('default')}"}
    page = {"space": "alice", "history": "h"}
    first = {"tenant": "default", "space": "bob", "time": "2020-01-01"}
    claim = cloud_event("alice", "claimed", task="t", key="k", attempt="1", first_written=first)

    def send(route, body):
        return httpx.post(f"{live.url}/v1/{route}", json=body, headers=headers).status_code

    assert [send("import_file", page), send("import_file", page)] == [200, 200]
    live.memory().remember("The owner's")
    assert [send("import_file", page), send("append", [claim])] == [403, 403]


def test_an_event_that_another_writer_gets_in_the_way_of_is_reported(live, monkeypatch):
    monkeypatch.setattr("treemem._files.sending.MAX_PAGE_EVENTS", 1)
    alice, copy = live.memory(), live.memory("copy")
    note = alice.remember("First", key="note")  # with a key, extraction adds no event of its own
    alice.update(note.id, "Second", version=1)

    with pytest.raises(Conflict, match=r"line 3: the write expected version 1.* 1 of 2 items"):
        copy.import_file(io.BytesIO(exported(alice)), progress=lambda *_: copy.update(note.id, "Mine"))
    assert live.sql("SELECT * FROM extract_holds") == []


def test_each_export_is_noted_under_its_token_and_a_refused_one_leaves_the_file(live, tmp_path):
    live.memory().remember("Likes tea", key="drink")
    reader = live.tokens.issue("default", {"*": ["read"]}, "auditor")
    writer = live.tokens.issue("default", {"*": ["write"]})
    for format in ("history", "json", "markdown"):
        live.memory(token=reader).export(file := tmp_path / "out", format)
    before = file.read_bytes()

    with pytest.raises(Unauthorized, match="may not read"):
        live.memory(token=writer).export(file)
    with pytest.raises(NotFound, match="no space 'alise'"):
        live.memory("alise").export(file)
    with pytest.raises(InvalidInput, match="cannot write"):
        live.memory().export(tmp_path / "missing" / "out")

    notes = [json.loads(line)["event"] for line in exported(live.memory()).splitlines()[2:]]
    assert [(note["data"]["what"], note["agent"], note["authid"]) for note in notes] == [
        (what, "auditor", live.tokens.check(reader).jti) for what in ("history", "tree", "tree")
    ]
    assert file.read_bytes() == before
    assert not list(tmp_path.glob("*.part"))


def test_upkeep_leaves_a_space_alone_while_a_history_is_imported(live, monkeypatch):
    monkeypatch.setattr("treemem._files.sending.MAX_PAGE_EVENTS", 1)
    alice, copy = live.memory(), live.memory("copy")
    alice.update(alice.remember("Gone in a moment", ttl=0.001).id, "Stays", ttl=3600)
    copy.import_file(io.BytesIO(exported(alice)), progress=lambda *_: run(live.runtime, 0, True))

    assert [node.text for node in copy.nodes(after="latest")] == ["Stays"]
