"""Change links, categories, forgetting, zones and restarts, through the store, the log and the API."""

import io
from datetime import UTC, datetime

import httpx
import pytest

from support.changes import ChangeStory
from support.deployment import cloud_event
from support.local import treemem
from support.traces import problems, traces
from treemem_core.store import extract_queue
from treemem_core.store.tables import space_id
from treemem_events.codec import encode
from treemem_schemas import events


class LiveStory(ChangeStory):
    """Appends each event to a deployment's log, and folds it in a batch of its own."""

    def __init__(self, deployment):
        self._deployment = deployment

    def add(self, event):
        runtime = self._deployment.runtime
        runtime.writer.append([encode(event, runtime.settings.limits)])
        self._deployment.fold()
        return event.subject

    @property
    def tree(self):
        self._deployment.fold()
        return self._deployment.tree()

    @property
    def position(self):
        return self.tree.space.position

    @property
    def now(self):
        return datetime.now(UTC)


@pytest.fixture
def story(deployment):
    yield LiveStory(deployment)
    deployment.fold()
    assert problems(deployment) == []


def post(deployment, route, body):
    headers = {"Authorization": f"Bearer {deployment.token}"}
    return httpx.post(f"{deployment.url}/v1/{route}", json=body, headers=headers, timeout=120)


def test_no_read_gives_a_forgotten_fact_back_from_its_turn(deployment, memory, story):
    turn = memory.observe("I have diabetes, so plan the meals", task="meals").id
    fact, _ = story.fact("The user has diabetes", turn)

    def reads():
        deployment.extract()
        found = [hit.text for hit in memory.recall("diabetes")]
        return " ".join([*found, memory.context("diabetes").text, memory.resume("meals").text])

    assert "plan the meals" in reads()
    post(deployment, "forget", {"space": "alice", "id": fact}).raise_for_status()
    assert "diabetes" not in reads()
    memory.restore(fact)
    assert "plan the meals" in reads()


def test_a_revert_a_purge_and_an_import_keep_links_and_categories(deployment, memory, story):
    old, old_turn = story.fact("Lives in Leeds", category="home")
    new, new_turn = story.fact("Lives in York", replaces=old, category="home")
    deployment.memory(agent="rogue").update(new, "Lives on Mars")
    deployment.memory(agent="rogue").forget(new)
    assert story.statuses(old, new_turn) == ["active", "discarded"]

    memory.revert(agent="rogue")
    assert story.links(old, old_turn) == [new, new]
    assert (memory.get(new).text, memory.get(new).category) == ("Lives in York", "home")

    memory.set_policy(grace_days=0)
    memory.forget(new)
    deployment.upkeep()
    assert (memory.get(new).text, memory.get(new).category) == ("", None)
    memory.restore(new)
    deployment.upkeep()
    assert (memory.get(new).category, memory.get(new_turn).text) == ("home", "I say: Lives in York")

    memory.extract_again()
    story.extract()
    deployment.keep_folding()
    memory.export(history := io.BytesIO())
    history.seek(0)
    copy = deployment.memory("copy")
    copy.import_file(history)
    assert [line.reason for line in deployment.tree("copy").journal if line.reason] == []
    assert (copy.get(old).status, copy.get(old).changed_by, copy.get(old).category) == (
        "superseded",
        new,
        "home",
    )


def test_erasure_takes_a_category_out_of_the_log(deployment, memory, story):
    node = memory.remember("Goes every Sunday").id
    story.extract(categories={node: "beliefs"})
    assert traces(deployment, "beliefs")

    memory.erase(node)
    deployment.upkeep()

    assert traces(deployment, "beliefs") == set()


def test_a_writers_zone_is_kept_however_it_writes(deployment, memory, story, tmp_path):
    zones = {"2026-12-25T19:00-08:00": -480, "2026-12-25T19:00Z": 0, "2026-12-25T19:00": None, None: None}
    expected = {}
    for at, offset in zones.items():
        updated = memory.remember("first", at="2020-01-01T00:00+05:30").id
        memory.update(updated, "second", at=at)
        routed = post(deployment, "observe", {"space": "alice", "text": "routed", "at": at}).json()["id"]
        stated = memory.remember("stored", at=at and datetime.fromisoformat(at)).id
        expected |= dict.fromkeys([updated, routed, stated, memory.observe("said", at=at).id], offset)
    whole = cloud_event("alice", "observed", at="2026-12-25T19:00+05:45", content={"text": "appended"})
    expected[post(deployment, "append", [whole]).json()["items"][0]["id"]] = 345
    assert story.each("utc_offset", *expected) == list(expected.values())
    assert post(deployment, "observe", {"space": "alice", "text": "x", "at": "noon"}).status_code == 422

    deployment.keep_folding()
    memory.export(path := tmp_path / "history.jsonl")
    deployment.memory("copy").import_file(path)
    assert {id: deployment.tree("copy").nodes[id].utc_offset for id in expected} == expected


def test_an_imported_chat_keeps_the_zones_that_it_names(deployment, memory, tmp_path):
    times = ["2024-03-05T09:00+08:00", "5 March 2024 09:00 GMT-5", "2024/3/5 09:00", "1709629200"]
    (path := tmp_path / "chat.csv").write_text(
        "role,content,time\n" + "".join(f"user,hi,{t}\n" for t in times)
    )
    deployment.keep_folding()
    memory.import_file(path)

    turns = memory.nodes(type="observation")
    assert [deployment.tree().nodes[turn.id].utc_offset for turn in turns] == [480, -300, None, None]
    assert [turn.at.hour for turn in turns] == [1, 14, 9, 9]


def test_a_rewind_gives_a_turn_its_earlier_zone_back(memory, story):
    turn = memory.observe("first", task="trip", key="k", at="2025-01-01T09:00+09:00")
    memory.observe("second", task="trip", key="k")
    memory.rewind("trip", turn.position)

    assert story.each("utc_offset", turn.id) == [540]


def test_extracting_again_offers_what_is_active_in_order_and_in_batches(deployment, memory, story):
    rewritten = memory.observe("draft", key="k", task="t").id
    first = [memory.observe(f"turn {number}").id for number in range(3)] + [memory.remember("a note").id]
    memory.forget(memory.observe("forgotten").id)
    memory.observe("never to be read", extract=False)
    memory.observe("final", key="k", task="t")
    deployment.extract()
    progress = deployment.tree().space.extracted["progress"]

    deployment.keep_folding()
    env = {"TREEMEM_URL": deployment.url, "TREEMEM_TOKEN": deployment.token}
    treemem("extract-again", "alice", env=env)
    later = memory.observe("a later turn")
    later.wait()
    assert deployment.sql("SELECT job FROM extract_queue") == [("facts",), ("facts",)]

    batches = []
    while True:
        with deployment.runtime.database.read() as connection:
            batch = extract_queue.queued(connection, space_id("default", "alice"), "facts", later.position, 2)
        if not batch:
            break
        batches.append([entry.id for entry in batch if entry.id in deployment.tree().nodes])
        cursors = {"after": story.tree.space.extracted.get("facts"), "restarted": story.tree.space.restarted}
        story.write(events.ExtractedV2, job="facts", through=batch[-1].position, **cursors)

    assert batches == [first[:2], first[2:], [rewritten], [later.id]]
    assert deployment.tree().space.extracted["progress"] == progress
    assert "no space 'bob'" in treemem("extract-again", "bob", env=env, status=1).stderr
