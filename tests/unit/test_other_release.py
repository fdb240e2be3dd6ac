"""Joining a stack that another release started gives a warning, because only a restart upgrades it."""

import json
import os
import threading
import warnings

import pytest

from treemem import Memory
from treemem_cli.main import main
from treemem_infra.stack import Stack
from treemem_infra.supervisor import open_supervisor


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Returns the folder of a ready stack that has no services, and whose supervisor is this process."""
    for name in [name for name in os.environ if name.startswith("TREEMEM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)  # `main` would set it for all later tests
    stack, stop = Stack.load_or_create(tmp_path / "stack"), threading.Event()
    stack.set_mode("embedded")
    stack.choose_ports(["postgres", "api"])
    stop.set()
    with open_supervisor(stack, stop, print) as supervisor:
        supervisor.watch()
        yield stack.folder


def record_release(folder, release):
    """Makes it look as if this release had started the stack. None stands for 0.1.0, which records none."""
    state = json.loads((folder / "running.json").read_text())
    del state["release"]
    (folder / "running.json").write_text(json.dumps(state | {"release": release} if release else state))


@pytest.mark.parametrize(("release", "starter"), [(None, "an older release"), ("0.0.9", "treemem 0.0.9")])
@pytest.mark.parametrize(
    ("command", "status"), [("up --embedded --detach", 0), ("up --embedded", 1), ("env --json", 0)]
)
def test_a_command_warns_only_if_another_release_started_the_stack(
    folder, capsys, command, status, release, starter
):
    arguments = [*command.split(), "--dir", str(folder)]
    assert main(arguments) == status
    assert "Warning" not in capsys.readouterr().err

    record_release(folder, release)

    assert main(arguments) == status
    output = capsys.readouterr()
    assert f"started by {starter}" in output.err and f"`treemem down --dir {folder}`" in output.err
    assert "Warning" not in output.out


def test_an_embedded_client_passes_the_warning_to_its_caller(folder):
    record_release(folder, None)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        Memory.embedded("alice", folder).close()

    (warning,) = [warning for warning in caught if "treemem down" in str(warning.message)]
    assert warning.filename == __file__
