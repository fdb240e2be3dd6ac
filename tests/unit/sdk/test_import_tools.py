"""What the files of other tools are read as. None of this needs a server."""

import io
import json
import random
import tracemalloc
from contextlib import ExitStack
from zipfile import ZIP_BZIP2, ZIP_STORED

import pytest

from support import exports
from support.exports import FILES, lines, zipped
from support.local import treemem
from treemem import InvalidInput
from treemem._files import decoding
from treemem._files.detection import plan_import
from treemem._files.records import ImportOptions
from treemem_schemas.limits import Limits

ASKED, FOUND, ANSWERED = (
    ("user", "I live in Lisbon"),
    ("tool", "High at noon"),
    ("assistant", "Swim at noon, José."),
)
EXPECTED = {
    "chatgpt.json": [ASKED, ("assistant", "web.run(tides)"), FOUND, ANSWERED],
    "claude.json": [
        ASKED,
        ("tool", "A map"),
        ("assistant", 'web_search({"query": "tides"})'),
        FOUND,
        ANSWERED,
    ],
    "claude_code.jsonl": [
        *(ASKED, ("assistant", "tides({})"), ("assistant", "wind({})"), FOUND, ("tool", "Calm")),
        *(("user", "When do I swim?"), ANSWERED),
    ],
    "codex.jsonl": [ASKED, ("assistant", "tides({})"), FOUND, ANSWERED],
    "sharegpt.json": [ASKED, ("assistant", "tides({})"), FOUND, ANSWERED],
    "letta.af": ["Name: José", "Lives in Lisbon", "plans: Swim daily", ASKED, ANSWERED],
    "mcp_memory.jsonl": ["José: Swims daily", "Lisbon (city)", "José lives in Lisbon"],
    "openmemory.jsonl": ["José lives in Lisbon"],
    "graphiti.jsonl": ["José lives in Lisbon"],
    "notes.md": [
        "José lives in Lisbon, near the river",
        *("Dislikes: Fish", "Dislikes > Fish: except cod", "Dislikes: Edits to `__init__.py` and ~/a~b"),
        "2025-05-06 > Bought: Thing: Fins; Price: 30",
    ],
}


def read(content, name="", limits=None, **options):
    file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    file.name = name
    with ExitStack() as opened:
        plan = plan_import(
            opened, file, ImportOptions(**options), "default", {"space": "a"}, limits or Limits()
        )
        return plan.report(), [item.event for item in plan.items()]


def said(events):
    texts = [(getattr(event.data, "role", None), event.data.content.text) for event in events]
    return [(role, text) if role else text for role, text in texts]


def ids(content, name="", **options):
    return [event.id for event in read(content, name, **options)[1]]


@pytest.mark.parametrize("name", FILES)
def test_only_what_is_current_is_read_and_the_rest_is_named(name):
    report, events = read(FILES[name], name)

    assert (report.reader, said(events)) == (name.split(".")[0], EXPECTED[name])
    assert bool(report.notices) == ("Porto" in FILES[name])


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_same_events_however_it_is_saved(name):
    text = FILES[name]
    windows = text.replace("\n", "\r\n")
    saved = [
        windows.encode("utf-8-sig"),
        windows.encode("utf-16"),
        zipped({f"a/{name}": text, "._a.json": "\0"}),
    ]

    assert ids(saved[2], "export.zip") == ids(text, name)
    assert (
        ids(saved[0], f"copy of {name}") == ids(saved[1], name) == ids(text, name, format=name.split(".")[0])
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chatgpt.json", json.dumps({"conversations": [exports.CHATGPT]})),
        ("claude_code.jsonl", json.dumps(exports.CLAUDE_CODE, indent=2)),
        ("sharegpt.json", lines([exports.SHAREGPT])),
        ("letta.af", json.dumps(exports.LETTA_V1)),
        ("letta.af", json.dumps(FILES["letta.af"])),
        (
            "mcp_memory.jsonl",
            json.dumps({"entities": exports.MCP_MEMORY[:2], "relations": exports.MCP_MEMORY[2:]}),
        ),
        ("openmemory.jsonl", json.dumps({"user": {}, "memories": exports.OPENMEMORY})),
        ("graphiti.jsonl", json.dumps({"edges": exports.GRAPHITI, "nodes": []})),
        ("notes.md", exports.NOTES.replace("- ", "• ").replace("## ", "##")),
    ],
    ids=lambda value: value[:14],
)
def test_a_format_s_other_shapes_give_the_same_events(name, content):
    assert ids(content, name) == ids(FILES[name], name)


@pytest.mark.parametrize(
    ("name", "from_web"),
    [("chatgpt.json", 1), ("claude.json", 1), ("claude_code.jsonl", 0), ("codex.jsonl", 0)],
)
def test_turns_keep_their_session_and_time_and_the_web_is_not_trusted(name, from_web):
    turns = [event.data for event in read(FILES[name], format="chat")[1]]

    assert {(turn.session, turn.at.isoformat()) for turn in turns} == {("trip", "2025-05-06T08:00:00+00:00")}
    assert [turn.source for turn in turns].count("web") == from_web


def test_the_notices_count_what_is_left_out():
    assert read(FILES["chatgpt.json"])[0].notices == [
        "messages that were edited away or regenerated are left out: 1",
        "images, sounds and files are left out: 1",
        "copies of custom instructions and saved memories are left out: 1",
        "the model's thoughts are left out: 1",
    ]


def test_a_transcript_that_has_grown_keeps_its_ids():
    assert ids(lines(exports.CLAUDE_CODE[:6])) == ids(FILES["claude_code.jsonl"])[:5]


def test_a_conversation_keeps_its_ids_wherever_it_stands_in_an_export():
    other = exports.CHATGPT | {"conversation_id": "newer", "current_node": "edited"}

    assert ids(lines([other, exports.CHATGPT]), session="all")[1:] == ids(
        FILES["chatgpt.json"], session="all"
    )


def test_an_agent_file_that_has_lost_its_first_messages_keeps_the_ids_of_the_rest():
    later = exports.LETTA_V1 | {"messages": exports.LETTA_V1["messages"][3:]}

    assert ids(json.dumps(later))[-1] == ids(FILES["letta.af"])[-1]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("2025-05-06T08:00:00Z", "2025-05-06T08:00:00.500000Z"),
        ("2025-11-02T01:50:00-04:00", "2025-11-02T01:10:00-05:00"),
        ("unknown", "2025-05-06T08:00:00Z"),
    ],
)
def test_claude_s_latest_branch_is_found_however_its_times_are_written(earlier, later):
    messages = [
        exports.claude_message("1", None, "assistant", "Where?"),
        exports.claude_message("2", "1", "human", "Lisbon", created_at=later),
        exports.claude_message("3", "1", "human", "Porto", created_at=earlier),
    ]
    messages[0]["created_at"] = "2025-01-01T00:00:00Z"

    assert said(read(json.dumps({"chat_messages": messages}))[1])[1:] == [("user", "Lisbon")]


def test_a_forked_rollout_has_its_own_session_and_joined_rollouts_have_theirs():
    fork = [exports.codex_line("session_meta", id="fork", forked_from_id="trip"), *exports.CODEX]
    events = read(lines([*fork, *exports.CODEX]))[1]

    assert [event.data.session for event in events] == ["fork"] * 4 + ["trip"] * 4


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ('去\ue200entity\ue202["place","西湖","杭州"]\ue201吧', "去西湖吧"),
        ("Read \ue200entity\ue202Emma\ue201.", "Read Emma."),
        ("See \ue200url\ue202the tides\ue202turn0search0\ue201.", "See the tides."),
        ('Here.\ue200image_group\ue202{"query":["sea"]}\ue201', "Here."),
        ("\ue203At noon\ue204【3:1†source】.【注意】", "At noon.【注意】"),
    ],
)
def test_chatgpt_s_links_and_widgets_become_the_words_that_it_shows(written, shown):
    chat = {"mapping": {"a": exports.chatgpt_node(None, "assistant", written)}}

    assert said(read(json.dumps(chat))[1]) == [("assistant", shown)]


def test_nothing_is_extracted_from_a_conversation_that_was_not_to_be_remembered():
    _, events = read(lines([exports.CHATGPT | {"is_do_not_remember": True}, exports.CHATGPT]))

    assert [event.data.extract for event in events] == [False] * 4 + [True] * 4


def test_half_an_emoji_or_a_huge_turn_does_not_stop_an_export():
    chat = [{"from": "human", "value": "Cut \ud83d"}, {"from": "gpt", "value": "a" * 101}]
    report, events = read(json.dumps(chat), limits=Limits(observation_bytes=100))

    assert said(events) == [("user", "Cut \ufffd")]
    assert "halves" in report.notices[0]
    assert "TREEMEM_MAX_OBSERVATION_BYTES" in report.notices[1]


def test_early_and_empty_files_are_read():
    header = {"id": "trip", "timestamp": exports.TIME, "instructions": None}
    early_codex = lines([header, {"record_type": "state"}, exports.CODEX[2]["payload"]])
    early_claude = {"chat_messages": [{"sender": "human", "text": "a"}, {"sender": "assistant", "text": "b"}]}

    assert said(read(early_codex)[1]) == [ASKED]
    assert said(read(json.dumps(early_claude))[1]) == [("user", "a"), ("assistant", "b")]
    assert said(read(json.dumps(exports.LETTA_V1 | {"messages": []}))[1]) == EXPECTED["letta.af"][:3]


@pytest.mark.parametrize("name", ["openmemory.jsonl", "graphiti.jsonl"])
def test_a_current_row_keeps_the_id_that_it_has_as_a_plain_fact(name):
    assert ids(FILES[name]) == ids(FILES[name], format="facts")[1:2]


def test_a_fact_that_shares_a_tool_s_fields_stays_a_fact():
    report, events = read('{"text": "Paid", "from": "user", "value": 3}')

    assert (report.reader, said(events)) == (None, ["Paid"])


def test_an_edge_holds_for_its_period_and_loses_its_vector():
    ending = exports.graphiti_edge(
        "e", "Has a lease", invalid_at="2100-01-01T00:00:00Z", expired_at=exports.TIME
    )
    lasting, ending = (event.data for event in read(lines([exports.GRAPHITI[1], ending]))[1])

    assert (lasting.at.year, lasting.ttl, "fact_embedding" in lasting.content.metadata) == (2024, None, False)
    assert ending.ttl > 0


def test_notes_are_the_agent_s_and_prose_is_a_document():
    prose = "# Pump\n\nI live in Pune.\n"

    assert {event.data.source for event in read(exports.NOTES, "a.md")[1]} == {"agent"}
    assert read(exports.NOTES, "a.md")[1][-1].data.at.day == 6
    assert said(read("# Notes\n- Swims\n")[1]) == ["Swims"]
    assert said(read(prose, "MEMORY.md")[1]) == ["Pump: I live in Pune."]
    with pytest.raises(InvalidInput, match=r"add_document.*notes"):
        read(prose, "manual.md")


@pytest.mark.parametrize(
    ("name", "text", "notes"),
    [
        (
            "USER.md",
            "Likes tea\n§\nUses vim,\nnot nano\n§\nSee § 3",
            ["Likes tea", "Uses vim, not nano", "See § 3"],
        ),
        ("a.md", "1、喝茶\n2.跑步\n-游泳\n－ 爬山\n", ["喝茶", "跑步", "游泳", "爬山"]),
        ("MEMORY.md", "1.5升水\n\n-5度\n", ["1.5升水", "-5度"]),
        ("tests.md", "---\nname: a\ndescription: b\ntype: feedback\n---\nUse no mocks.\n", ["Use no mocks."]),
    ],
)
def test_notes_are_split_as_agents_and_people_write_them(name, text, notes):
    assert said(read(text, name)[1]) == notes


@pytest.mark.parametrize("heading", ["2025-05-06", "2025/5/6", "2025年5月6日 周二"])
def test_a_heading_that_is_a_date_gives_its_notes_their_time(heading):
    assert str(read(f"## {heading}\n- Swam\n", "a.md")[1][0].data.at.date()) == "2025-05-06"


def test_an_odd_conversation_does_not_stop_an_export():
    odd = {"a": exports.chatgpt_node(None, "critic", "Porto"), "b": exports.chatgpt_node("a", "user", None)}
    odd["c"] = exports.chatgpt_node("b", "user", "Late", create_time=1746518400123.5)
    report, events = read(lines([{"mapping": odd}, {"mapping": None}]))

    assert (said(events), events[0].data.at.year) == ([("user", "Late")], 2025)
    assert report.notices[0] == "messages with the role 'critic' are left out: 1"


def test_what_is_empty_or_encrypted_gives_no_turn():
    compaction = exports.codex_line("response_item", type="compaction", encrypted_content="Porto")

    assert ids(lines([*exports.CODEX[:7], compaction])) == ids(FILES["codex.jsonl"])
    assert ids(json.dumps([{"conversations": []}, exports.SHAREGPT])) == ids(FILES["sharegpt.json"])
    assert read('{"entities": [], "relations": []}')[0].reader == "mcp_memory"


def test_categories_that_have_no_names_are_counted():
    report, _ = read(lines([exports.OPENMEMORY[1] | {"category_ids": ["c1"]}]))

    assert report.notices == ["categories, whose names are in memories.jsonl, are left out: 1"]


def test_a_folder_of_transcripts_may_hold_files_that_cannot_be_read():
    report, events = read(zipped({"a.jsonl": FILES["codex.jsonl"], "b.json": "{oops", "c.json": b"\x1f\x8b"}))

    assert said(events) == EXPECTED["codex.jsonl"]
    assert report.notices[-1] == "these files in the archive are left out: 'b.json', 'c.json'"
    with pytest.raises(InvalidInput, match=r"conversations-001\.json: line 1"):
        read(zipped({"conversations-000.json": FILES["chatgpt.json"], "conversations-001.json": "{oops"}))


def test_an_archive_gives_all_parts_of_an_export_and_names_its_other_files():
    parts = {f"conversations-00{n}.json": json.dumps([exports.CLAUDE | {"uuid": str(n)}]) for n in (1, 0)}
    others = {
        "memories.json": json.dumps([exports.CLAUDE_MEMORIES]),
        "users.json": "[]",
        "up/a.csv": "text\na",
    }
    report, events = read(zipped(parts | others))

    assert said(events) == [*EXPECTED["claude.json"] * 2, "Home: Lives in Lisbon.", "Swims"]
    assert report.notices[0] == "messages that were edited away or regenerated are left out: 4"
    assert report.notices[-1] == "these files in the archive are left out: 'users.json', 'up/a.csv'"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            zipped({"conversations.json": " " * 10_001}),
            "10001, over the limit of 10000 .TREEMEM_MAX_UNPACKED_BYTES",
        ),
        (zipped({"a.json": '["tea"]'}, ZIP_STORED).replace(b"tea", b"sea"), "damaged zip archive"),
        (zipped({"a.json": '["tea"]'})[:-10], "damaged zip archive"),
        (zipped({"a.json": '["tea"]'}, ZIP_BZIP2), "unusual compression"),
        (zipped({"xl/workbook.xml": "<xml/>"}), "save it as CSV"),
        (zipped({"a.csv": "text\na", "b.json": '["b"]'}), "'b.json', 'a.csv', and none has the shape"),
        (
            zipped({"conversations.json": FILES["chatgpt.json"][:-1]}),
            r"conversations.json: line \d+: not valid JSON",
        ),
        ('{"title": "a"}', "line 1: .*no other known shape.*ChatGPT.*Graphiti"),
        ("name,age\nAna,3\n", "line 1: expected JSON.*ChatGPT.*Graphiti"),
        (lines([exports.MCP_MEMORY[0], {"type": "relation", "to": "b"}]), "line 2: from"),
        (FILES["codex.jsonl"].replace('"num_turns": 1', '"num_turns": null'), "line 10: num_turns"),
        ("# Notes\n" + f"- {'a' * 1000}\n" * 1000, "over 1,000,000 characters of notes"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content, limits=Limits(unpacked_bytes=10_000))


def test_a_line_that_never_ends_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(decoding, "_MAX_PART_CHARS", 1000)

    with pytest.raises(InvalidInput, match="over 1,000 characters"):
        read(zipped({"conversations.json": '["' + "a" * 2000}))


@pytest.mark.parametrize("chat", [exports.CHATGPT, exports.CLAUDE], ids=["chatgpt", "claude"])
def test_a_zipped_export_is_not_held_in_memory(chat):
    export = json.dumps([chat | {"title": "a" * 200_000}] * 100)
    archive = zipped({"conversations.json": export})
    read(json.dumps([chat]))  # loads what a first import loads

    tracemalloc.start()
    try:
        report, _ = read(archive)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert report.items >= 400
    assert peak_bytes < len(export) / 2


def with_odd_values(value, chance):
    if chance.random() < 0.03:
        return chance.choice([None, True, -1, 2**70, "", "\ud83d", "1", [], {}, [[]], [{}], {"a": None}])
    if isinstance(value, dict):
        return {name: with_odd_values(value[name], chance) for name in value if chance.random() > 0.01}
    return [with_odd_values(member, chance) for member in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", [name for name in FILES if name != "notes.md"])
def test_a_file_with_odd_values_is_read_or_refused_with_its_line(name):
    text = FILES[name]
    values = list(map(json.loads, text.splitlines())) if name.endswith("l") else json.loads(text)
    refusals = []
    for seed in range(60):
        try:
            read(json.dumps(with_odd_values(values, random.Random(seed))))
        except InvalidInput as error:
            refusals.append(str(error))

    assert 0 < len(refusals) < 60
    assert [cause for cause in refusals if not cause.startswith("line ")] == []


def test_the_command_reads_a_memory_file_as_notes_and_other_markdown_as_a_document(tmp_path):
    for name in ("MEMORY.md", "list.md"):
        (tmp_path / name).write_text("- Swims\n")
    notes, document = (
        treemem("import", "--space", "a", "--dry-run", tmp_path / n) for n in ("MEMORY.md", "list.md")
    )

    assert notes.stdout.startswith('remembered  text="Swims"')
    assert "--format notes" in document.stderr
    assert "1 passage" in document.stderr
