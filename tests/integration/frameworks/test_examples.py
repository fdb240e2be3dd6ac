"""The examples, here and where only the agent's side and one extra are installed."""

import os
import sys

import pytest

from support.local import ROOT, run
from support.manual import blocks
from treemem_infra.programs import conda_prefix

EXAMPLES = {
    "mcp": ("mcp_client.py", "Stage: compare\n\n## Constraints\n- Budget is at most 5000\n"),
    "langgraph": ("langgraph_store.py", "Noted.\nNoted.\nYou said: We adopted a kitten\n"),
    "openai-agents": (
        "openai_agents_session.py",
        "user function_call function_call_output assistant user assistant\nExtracted: I live in Lima",
    ),
}
USES = {
    "mcp": ["-m", "treemem_cli", "mcp"],
    "langgraph": ["-c", "import treemem.integrations.langgraph"],
    "openai-agents": ["-c", "import treemem.integrations.openai_agents"],
}


@pytest.mark.parametrize("extra", EXAMPLES)
def test_an_example_runs(env, extra):
    file, shown = EXAMPLES[extra]

    assert shown in run([sys.executable, ROOT / "examples" / file], env).stdout


def test_the_example_of_chat_clients_runs(env):
    shown = run([sys.executable, ROOT / "examples/chat_clients.py"], env).stdout

    assert shown == "Noted.\n# What is known about the user\n\n## Home\n- I live in Lima\n"


def test_the_example_of_hooks_prints_what_its_page_shows(env):
    shown = run([sys.executable, ROOT / "examples/claude_code_hooks.py"], env).stdout

    (excerpt,) = blocks("coding-agents.md", "text")
    assert set(excerpt.splitlines()) - {"…"} <= set(shown.splitlines())


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run([sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT])
    return next(folder.glob("*.whl"))


def install(folder, requirement):
    run([sys.executable, "-m", "venv", "--without-pip", folder])
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-compile"]
    run([*pip, "-c", ROOT / "constraints.txt", requirement])
    return folder / "bin/python"


@pytest.mark.extras
@pytest.mark.parametrize("extra", EXAMPLES)
def test_an_integration_needs_only_its_extra(tmp_path, wheel, env, extra):
    python = install(tmp_path, f"{wheel}[{extra}]")
    file, shown = EXAMPLES[extra]

    assert shown in run([python, ROOT / "examples" / file], env, cwd=tmp_path).stdout
    installed = {path.name for path in tmp_path.glob("lib/*/site-packages/*")}
    assert "treemem" in installed and not {"celery", "fastapi", "psycopg"} & installed


@pytest.mark.extras
def test_the_bare_wheel_names_each_missing_extra_and_has_the_hermes_provider(tmp_path, wheel, env):
    python = install(tmp_path / "venv", wheel)

    for extra, use in USES.items():
        assert run([python, *use], env, status=1, cwd=tmp_path).stderr.endswith(f"pip install '.[{extra}]'\n")
    run([python, "-c", "import treemem.integrations.chat"], env, cwd=tmp_path)
    assert "[doing]" in run([python, ROOT / "examples/claude_code_hooks.py"], env, cwd=tmp_path).stdout
    run([python, "-m", "treemem.integrations.hermes"], {"HERMES_HOME": str(tmp_path)}, cwd=tmp_path)
    assert {"__init__.py", "plugin.yaml"} <= {path.name for path in tmp_path.glob("plugins/treemem/*")}


@pytest.mark.extras
def test_kcat_alone_writes_a_task_and_a_second_run_changes_nothing(stack, env, space, connect):
    variables = {"TREEMEM_KAFKA": stack.env["TREEMEM_KAFKA"], "TREEMEM_TENANT": space}
    path = f"{conda_prefix('kcat', 'kcat', ['kafkacat']) / 'bin'}:{os.environ['PATH']}"

    for _ in range(2):
        run(["sh", ROOT / "examples/kcat.sh"], variables | {"PATH": path})

    memory = connect("kcat-example", token=env["TREEMEM_TOKEN"])
    written = [event for event in memory.events(after="latest") if event.id in ("budget", "compare", "offer")]
    assert [event.outcome for event in written] == ["applied"] * 3 + ["duplicate"] * 3
    resumed = memory.resume("laptops")
    assert resumed.stage == "compare"
    assert [node.text for node in resumed.nodes] == ["Budget is at most 5000", "Supplier B: 3800, 三日后达"]
