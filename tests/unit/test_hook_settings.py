"""Installing the hooks in a settings file, and choosing a project's space."""

import json
import subprocess
import sys
from pathlib import Path

import jwt
import pytest

from treemem_cli.main import main
from treemem_cli.project import project_space

THEIRS = {"type": "command", "command": "ruff format"}
SETTINGS = {
    "permissions": {"allow": ["Bash(npm test)"]},
    "hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": [THEIRS]}], "Notification": []},
    "env": {"GREETING": "Informação importante"},
}
TEXT = json.dumps(SETTINGS, indent=4, ensure_ascii=False) + "\n"
EVENTS = {"SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def file(tmp_path):
    return tmp_path / "settings.json"


def hooks(action, file, *options):
    return main(["hooks", f"--{action}", "--settings", str(file), *options])


def folder(path):
    path.mkdir(parents=True)
    return path


def test_installing_adds_what_is_printed_and_no_token_to_the_project_s_own_file(home, monkeypatch, capsys):
    folder(home / "shop/.git")
    monkeypatch.chdir(folder(home / "shop/src"))
    monkeypatch.setenv("TREEMEM_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("TREEMEM_TOKEN", "a-secret")

    assert (main(["hooks"]), main(["hooks", "--install"])) == (0, 0)

    written = (home / "shop/.claude/settings.local.json").read_text()
    assert json.loads(written) == json.loads(capsys.readouterr().out)
    assert json.loads(written)["hooks"].keys() == EVENTS and "a-secret" not in written


@pytest.mark.parametrize(
    ("saved", "restored"),
    [
        (TEXT.encode(), None),
        (TEXT.replace("    ", "\t").replace("\n", "\r\n").encode(), None),
        (TEXT.encode("cp1252"), None),
        (TEXT.encode("utf-8-sig"), TEXT.encode()),
        (TEXT.encode("utf-16"), TEXT.encode()),
        (b"", b"{}\n"),
    ],
    ids=["plain", "tabs and CRLF", "ANSI", "BOM", "UTF-16", "empty"],
)
def test_installing_is_idempotent_and_uninstalling_gives_the_file_back(file, saved, restored):
    file.write_bytes(saved)

    assert hooks("install", file) == 0
    installed = file.read_bytes()
    assert hooks("install", file) == 0 and file.read_bytes() == installed
    assert installed.count(b"hooks --run") == len(EVENTS)
    assert hooks("uninstall", file) == 0 and file.read_bytes() == (restored or saved)


def test_installing_again_replaces_only_treemem_s_hooks_through_a_link(file, home):
    earlier = {"type": "command", "command": "/old/bin/treemem hooks --run"}
    file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [earlier, THEIRS]}]}}))
    file.chmod(0o600)
    (link := home / "link.json").symlink_to(file)

    hooks("install", link, "--space", "one")
    hooks("install", link, "--space", "two")

    theirs, ours = json.loads(file.read_text())["hooks"]["Stop"]
    assert theirs == {"hooks": [THEIRS]} and "--space=two" in ours["hooks"][0]["command"]
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n  "model": "opus",\n  // mine\n}', "line 3, column 3"),
        ('{"model": "opus"', "not valid JSON"),
        ('{"env": {}, "env": {}}', '"env" stands twice'),
        ('{"days": NaN}', "NaN"),
        ('{"days": 1e999}', "1e999 is too large"),
        ("[]", "one JSON object"),
        ('{"hooks": []}', '"hooks" must be an object'),
        ('{"hooks": {"Stop": {}}}', '"Stop" must be a list'),
    ],
)
def test_a_broken_file_is_named_and_left_alone(file, capsys, text, cause):
    file.write_text(text)

    assert hooks("install", file) == 1

    (line,) = capsys.readouterr().err.splitlines()
    assert str(file) in line and cause in line and file.read_text() == text


def test_the_shell_gets_each_path_whole_and_a_failure_blocks_nothing(file, home, monkeypatch):
    python = folder(home / "Ana's $HOME `tools` 工具") / "python"
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@"; exit 2\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))

    hooks("install", file, "--space", 'a "b"; c', "--dir", "my stack")

    command = json.loads(file.read_bytes())["hooks"]["Stop"][0]["hooks"][0]["command"]
    passed = subprocess.check_output(command, shell=True, text=True).splitlines()
    assert passed[-2:] == ['--space=a "b"; c', f"--dir={home}/my stack"]


def test_a_project_has_one_space_in_its_subfolders_and_worktrees_and_shares_it_with_no_other(
    home, monkeypatch
):
    for marker in (".git", ".claude", "work/api/.git", "play/api/.git", "notes/.claude"):
        folder(home / marker)
    (folder(home / "work/api/.git/worktrees/fix") / "commondir").write_text("../..\n")
    (folder(home / "fix") / ".git").write_text(f"gitdir: {home}/work/api/.git/worktrees/fix\n")

    def space(path):
        (home / path).mkdir(parents=True, exist_ok=True)
        return project_space(working_folder=str(home / path))

    assert space("work/api").startswith("api-")
    assert space("work/api") == space("work/api/src/deep") == space("fix/src") != space("play/api")
    assert space("notes") == space("notes/2026")
    assert space("plain-one") != space("plain-two")
    assert space(".") == project_space(working_folder=Path.home().anchor) == "default"
    assert project_space(jwt.encode({"grants": {"team": ["read"]}}, "k" * 32)) == "team"
    expected = space("work/api")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(home / "work/api/src"))
    assert space("play/api") == expected
