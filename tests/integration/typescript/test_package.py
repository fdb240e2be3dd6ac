"""The TypeScript client, packed, installed in an empty project, and run against a real stack."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.local import ROOT, run, treemem
from support.manual import blocks
from treemem_core.settings import Settings
from treemem_services.tokens import Tokens

pytestmark = pytest.mark.extras
PACKAGE = ROOT / "sdk/typescript"
PINNED = json.loads((PACKAGE / "package.json").read_text())["devDependencies"]
# The last version of the AI SDK that supports Node 20, and so the one that npm chooses there.
OLDER_AI_VERSION = "6.0.346"
NPM_FLAGS = ["--no-audit", "--no-fund", "--prefer-offline"]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy of the package's folder, with the tools in its lock file."""
    assert shutil.which("npm"), "the tests of the TypeScript client need Node 20.3 or later, with npm"
    folder = tmp_path_factory.mktemp("typescript") / "package"
    shutil.copytree(PACKAGE, folder, ignore=shutil.ignore_patterns("node_modules", "dist", "*.tgz"))
    run(["npm", "ci", *NPM_FLAGS], cwd=folder)
    return folder


@pytest.fixture(scope="module")
def projects(checkout):
    """Empty projects with the packed package: alone, and with each version of the AI SDK."""
    run(["npm", "pack"], cwd=checkout)
    (tarball,) = checkout.glob("*.tgz")
    tests = {path.name: path.read_text() for path in checkout.glob("test/*.ts")}
    ai_test, support = tests.pop("ai-sdk.test.ts"), {"support.ts": tests["support.ts"]}
    example = (ROOT / "examples/typescript_client.mts").read_text()
    ai_example = (ROOT / "examples/ai_sdk.mts").read_text()

    def project(name, files, ai_version=None):
        folder = checkout.parent / name
        folder.mkdir()
        (folder / "package.json").write_text('{"type": "module"}')
        packages = [tarball, f"@types/node@{PINNED['@types/node']}"]
        if ai_version:
            packages += [f"ai@{ai_version}", f"zod@{PINNED['zod']}"]
            files = files | {"manual.ts": blocks("typescript.md", "ts")[1], "example.ts": ai_example}
        run(["npm", "install", *NPM_FLAGS, *packages], cwd=folder)
        shutil.copy(checkout / "test/tsconfig.json", folder)
        for file, text in files.items():
            (folder / file).write_text(text)
        # The package's own declarations are checked too, where no other library's are in the way.
        run(
            [checkout / "node_modules/.bin/tsc", "--skipLibCheck", "true" if ai_version else "false"],
            cwd=folder,
        )
        return folder

    older_ai_test = ai_test.replace("MockLanguageModelV4", "MockLanguageModelV3")
    wanted = {
        "alone": (tests | {"example.ts": example},),
        "ai": (support | {"ai-sdk.test.ts": ai_test}, PINNED["ai"]),
        "older-ai": (support | {"ai-sdk.test.ts": older_ai_test}, OLDER_AI_VERSION),
    }
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(wanted, pool.map(lambda name: project(name, *wanted[name]), wanted), strict=True))


@pytest.fixture
def env(stack, space):
    """An agent's variables, in a tenant of the test's own."""
    issue = Tokens(Settings(secret=stack.env["TREEMEM_SECRET"])).issue
    return {
        "TREEMEM_URL": stack.env["TREEMEM_URL"],
        "TREEMEM_TOKEN": issue(space, {"*": ["read", "write", "erase"]}),
        "TEST_READ_TOKEN": issue(space, {"*": ["read"]}),
    }


def node_program(code):
    """Returns the command that runs some code with a `memory`, in a project that has the package."""
    start = 'import { Memory } from "treemem"; const memory = new Memory("alice", { timeout: 120 });'
    return ["node", "--input-type=module", "--eval", start + code]


def test_the_generated_types_are_up_to_date(checkout, env):
    fresh = checkout / "src/openapi.ts"
    fresh.unlink()

    run(["npm", "run", "generate"], env, cwd=checkout)

    is_current = fresh.read_text() == (PACKAGE / "src/openapi.ts").read_text()
    assert is_current, f"the routes have changed: cp {fresh} {PACKAGE / 'src'}"


def test_the_code_is_formatted(checkout):
    assert run(["node_modules/.bin/prettier", "--list-different", "."], cwd=checkout).stdout == ""


def test_the_example_prints_what_the_manual_shows_and_needs_no_ai_sdk(projects, env):
    shown = run(["node", "dist/example.js"], env, cwd=projects["alone"]).stdout

    assert [shown] == blocks("typescript.md", "text")
    assert not (projects["alone"] / "node_modules/ai").exists()


@pytest.mark.parametrize("name", ["ai", "older-ai"])
def test_the_example_of_the_middleware_knows_a_fact_in_the_next_session(projects, env, name):
    shown = run(["node", "dist/example.js"], env, cwd=projects[name]).stdout

    assert shown == "Noted.\n# What is known about the user\n\n## Home\n- I live in Lima\n"


@pytest.mark.parametrize("name", ["alone", "ai", "older-ai"])
def test_the_packages_own_tests_pass(projects, env, name):
    files = sorted(projects[name].glob("dist/*.test.js"))

    report = run(["node", "--test", "--test-concurrency=3", "--test-reporter=tap", *files], env).stdout

    assert files and "\n# fail 0\n" in report and "\n# pass 0\n" not in report


def test_a_watch_ends_when_its_token_is_revoked(projects, stack, env):
    command = node_program("""
        const watch = await memory.watch().connect();
        console.log("watching");
        await watch.next().catch((error) => console.log(error.name));
    """)

    with subprocess.Popen(
        command, env=os.environ | env, cwd=projects["alone"], stdout=subprocess.PIPE
    ) as node:
        try:
            assert node.stdout.readline() == b"watching\n"
            treemem("token", "revoke", env["TREEMEM_TOKEN"], env=stack.env)
            assert node.communicate(timeout=120)[0] == b"Unauthorized\n"
        finally:
            node.kill()


def test_a_purged_node_gets_its_content_back_at_once(projects, deployment):
    memory = deployment.memory()
    memory.set_policy(grace_days=0)
    note = memory.remember("Locker ZX91", tags=["gym"], ttl=0.001)
    deployment.upkeep()
    deployment.upkeep()
    assert memory.get(note.id).text == ""

    env = {"TREEMEM_URL": deployment.url, "TREEMEM_TOKEN": deployment.token}
    run(node_program(f"await memory.restore({note.id!r});"), env, cwd=projects["alone"])

    deployment.fold()
    node = memory.get(note.id)
    assert (node.text, node.tags, node.status) == ("Locker ZX91", ["gym"], "active")
