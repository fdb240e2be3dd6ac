"""`treemem import` and `treemem export`, and their calls, on a running stack."""

import asyncio
import fcntl
import io
import json
import os
import pty
import struct
import subprocess
import sys
import termios

import pytest
from markdown_it import MarkdownIt

from support.local import TREEMEM, run, treemem
from treemem import AsyncMemory, Conflict, InvalidInput
from treemem_core.settings import Settings
from treemem_services.tokens import Tokens

FACTS = "内容;类型;日期\r\n我喜欢喝豆浆;偏好;2024年3月5日\r\n预算5000元以内;约束;2024/1/2\r\n"
HOSTILE = [
    "<script>alert(1)</script>",
    "'; drop table nodes; --",
    "=1+1",
    "a\n## Constraints\n- **constraint** none\n1. one\n===\n```",
    "[link](javascript:x) ![image](x) `code` *loud* ~~gone~~ &amp; <http://a.b> \\",
    "a | b\n--- | ---",
]


@pytest.fixture
def env(stack):
    return {name: stack.env[name] for name in ("TREEMEM_URL", "TREEMEM_TOKEN")}


def test_facts_are_imported_once_and_their_history_moves_through_a_pipe(env, space, memory, stack, tmp_path):
    (file := tmp_path / "facts.csv").write_bytes(FACTS.encode("gbk"))
    first = treemem("import", "--space", space, file, env=env)
    second = treemem("import", "--space", space, "--json", "-", env=env, input=FACTS)
    history = treemem("export", "--space", space, env=env).stdout
    treemem("import", "--space", f"{space}-copy", "-", env=env, input=history)

    assert first.stdout == "Read 2 facts: 2 written, 0 there already.\n"
    assert first.stderr == (
        "treemem: the file was read as gb18030, in which line 1 has '内容;类型;日期'; "
        "if that is wrong, give --encoding (encoding=)\n"
    )
    assert json.loads(second.stdout).items() >= {"format": "facts", "written": 0, "duplicates": 2}.items()
    for one in (memory, memory.space(f"{space}-copy")):
        assert [(node.text, node.type, node.at.day) for node in one.nodes(after="latest")] == [
            ("我喜欢喝豆浆", "preference", 5),
            ("预算5000元以内", "constraint", 2),
        ]
    treemem("verify", "--space", f"{space}-copy", env=stack.env)


def test_a_bad_last_line_stops_all_of_an_import(memory):
    with pytest.raises(InvalidInput, match="line 1202: importance"):
        memory.import_file(io.BytesIO(b"text,importance\n" + b"Fine,1\n" * 1200 + b"Bad,7\n"))

    assert memory.events(after="latest") == []


def test_every_page_of_a_long_file_is_counted(memory, monkeypatch):
    monkeypatch.setattr("treemem._files.sending.MAX_PAGE_EVENTS", 2)
    monkeypatch.setattr("treemem._files.sending._MAX_UNCHECKED_EVENTS", 4)
    steps, rows = [], "text\n" + "".join(f"Room {number % 5}\n" for number in range(7))
    report = memory.import_file(io.BytesIO(rows.encode()), progress=lambda *step: steps.append(step))

    assert (report.items, report.written, report.duplicates) == (7, 5, 2)
    assert steps == [(2, 7), (4, 7), (6, 7), (7, 7)]


def test_an_import_keeps_to_a_lowered_limit_of_events_in_a_request(deploy, monkeypatch):
    deployment = deploy(max_request_events=2).keep_folding()
    monkeypatch.setenv("TREEMEM_MAX_REQUEST_EVENTS", "2")

    assert deployment.memory().import_file(io.BytesIO(b"text\nRoom 1\nRoom 2\nRoom 3\n")).written == 3


def test_rows_that_were_erased_come_back_only_under_a_new_key(memory):
    memory.import_file(io.BytesIO(FACTS.encode()))
    memory.erase_all().wait()

    with pytest.raises(Conflict, match=r"line 2: the space has been erased.* 2 of 2 .*--idempotency-key"):
        memory.import_file(io.BytesIO(FACTS.encode()))
    assert memory.import_file(io.BytesIO(FACTS.encode()), idempotency_key="again").written == 2


def test_a_token_that_only_writes_can_import_and_is_told_what_it_cannot_know(stack, connect, memory):
    token = Tokens(Settings(secret=stack.env["TREEMEM_SECRET"])).issue("default", {"*": ["write"]})
    report = connect(token=token).import_file(io.BytesIO(FACTS.encode()))

    assert "may not read" in report.notices[0]
    assert len(memory.nodes(after="latest")) == 2


def test_the_asynchronous_client_imports_a_chat_and_exports_its_facts(stack, space, route, tmp_path):
    turns = [("user", "I live in Oslo"), ("assistant", "ok"), ("user", "Thanks"), ("assistant", "ok")]
    (file := tmp_path / "chat.json").write_text(json.dumps([{"role": r, "content": c} for r, c in turns]))

    async def use():
        async with AsyncMemory(space, **stack.client | route) as memory:
            assert (await memory.import_file(file, dry_run=True)).written == 0
            assert (await memory.import_file(file, session="s")).written == 4
            await memory.settle()
            await memory.export(tmp_path / "tree.json", "json")

    asyncio.run(use())
    sessions, profile = json.loads((tmp_path / "tree.json").read_bytes())["children"]

    assert [(node["role"], node["text"]) for node in sessions["children"][0]["children"]] == turns
    assert "Oslo" in json.dumps(profile["children"])


def test_hostile_text_stays_text_and_erased_text_is_gone(env, space, memory, tmp_path):
    memory.stage("<b>task</b>", "# stage")
    for text in HOSTILE:
        memory.remember(text, task="<b>task</b>", tags=[text], key=text.splitlines()[0])
    memory.observe("\x1b[2Jwiped", speaker="** <i>", extract=False)
    memory.erase(memory.remember("Ana's locker is ZX91").id)
    for format, name in (("history", "h.jsonl"), ("json", "t.json")):
        memory.export(tmp_path / name, format)
    told = treemem("export", "--space", space, "--json", "-o", tmp_path / "t.md", env=env).stdout
    history, tree, markdown = ((tmp_path / name).read_text() for name in ("h.jsonl", "t.json", "t.md"))
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    spans = [span for block in blocks for span in block.children or ()]
    shown = "".join("\n" if span.type == "hardbreak" else span.content for span in spans)

    assert json.loads(told)["format"] == "markdown"
    assert "ZX91" not in history + tree + markdown
    assert "\x1b" not in history + tree + markdown
    assert {span.type for span in spans} == {"text", "hardbreak", "strong_open", "strong_close"}
    assert [block.type for block in blocks].count("list_item_open") == len(HOSTILE) + 1
    assert [block.tag for block in blocks if block.type == "heading_open"] == [f"h{n}" for n in "1234232"]
    assert all(f"\n{text}" in shown for text in HOSTILE)
    stage = json.loads(tree)["children"][0]["children"][0]["children"][0]
    assert [node["text"] for node in stage["children"]] == HOSTILE


def test_a_terminal_shows_progress(env, space, tmp_path):
    (file := tmp_path / "facts.csv").write_text(FACTS)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    command, quick = [*TREEMEM, "import", "--space", space, file], {"TQDM_MININTERVAL": "0"}
    subprocess.run(command, env=os.environ | env | quick, stderr=theirs, check=True, timeout=600)
    drawn = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)

    assert "2/2" in drawn


def test_a_dry_run_needs_no_server_and_none_of_its_packages(tmp_path):
    (file := tmp_path / "facts.csv").write_text("text,at\nLikes tea\x1b,5 March 2024\n")
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['treemem_core', 'numpy', 'rich', 'fastapi']));"
        "from treemem_cli.main import main; sys.exit(main())"
    )
    done = run([sys.executable, "-c", code, "import", "--space", "a", "--dry-run", file])

    assert done.stdout == 'remembered  text="Likes tea\\u001b" at="2024-03-05T00:00:00+00:00"\n'
