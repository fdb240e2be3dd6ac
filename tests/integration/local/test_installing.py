"""treemem as pip installs it, outside the checkout, on the newest Python that it is tested on."""

import os
import pwd
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pytest

from support.local import ROOT, LocalStack, run
from support.manual import python_examples
from treemem import Memory
from treemem_infra.programs import conda_prefix

pytestmark = pytest.mark.extras


@pytest.fixture
def home():
    with TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run([sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT])
    return next(folder.glob("*.whl"))


def install(home, requirement, *flags):
    python = conda_prefix("python", "Python", ["python 3.14.*"]) / "bin/python"
    run([python, "-m", "venv", home / "venv"], umask=0o022)
    run([home / "venv/bin/pip", "install", "-c", ROOT / "constraints.txt", *flags, requirement], umask=0o022)
    return home / "venv/bin"


def do_the_main_job_in_both_modes(home, programs, env=None, **user):
    examples = python_examples("README.md")
    assert len(examples) == 2
    for name, mode in {"embedded": ["--embedded"], "kafka": ["--workers", "1"]}.items():
        with LocalStack(home / name, [programs / "treemem"], env=env, cwd=home, **user) as stack:
            stack.up(*mode)
            options = {"env": (env or {}) | stack.env, "cwd": home, **user}
            for code, shown in examples:
                assert run([programs / "python", "-c", code], **options).stdout == shown
            with Memory("alice", **stack.client) as memory:
                memory.remember("We adopted a kitten")
                memory.settle()
                assert memory.recall("which pet?")[0].text == "We adopted a kitten"
            run([programs / "treemem", "rebuild"], **options)
            assert "equal" in run([programs / "treemem", "verify"], **options).stdout
            assert httpx.get(stack.env["TREEMEM_URL"], follow_redirects=True).raise_for_status().text


def test_the_agent_s_side_works_without_the_server_s_libraries(home, wheel, stack, space):
    programs = install(home, wheel)

    def shell(command, *arguments):
        return run([programs / "treemem", command, "--space", space, *arguments], stack.env, cwd=home).stdout

    shell("remember", "light as a feather")

    assert all("light as a feather" in shell(*call) for call in (["recall", "feather"], ["tree"], ["export"]))
    assert "'.[server]'" in run([programs / "treemem", "up"], status=1).stderr
    installed = {path.name for path in home.glob("venv/lib/*/site-packages/*")}
    assert not {"celery", "fastapi", "numpy", "onnxruntime", "psycopg", "pyarrow", "redis"} & installed


def test_a_git_url_installs_what_runs_in_both_modes(home):
    do_the_main_job_in_both_modes(
        home, install(home, f"treemem[server] @ git+{ROOT.as_uri()}", "--no-compile")
    )


def test_an_ordinary_user_with_no_java_runs_the_wheel_in_both_modes(home, wheel):
    programs = install(home, f"{wheel}[server]")
    (bare := home / "bin").mkdir(0o755)
    for program in {path.name for folder in ("/bin", "/usr/bin") for path in Path(folder).iterdir()}:
        if program not in ("java", "mvn") and (found := shutil.which(program, path="/bin:/usr/bin")):
            (bare / program).symlink_to(found)
    user = {}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
    env = {"PATH": str(bare), "HOME": str(home), "JAVA_HOME": "", "TREEMEM_CACHE_DIR": str(home / "cache")}
    env["HF_HOME"] = str(home / "models")

    do_the_main_job_in_both_modes(home, programs, env, **user)

    assert list(home.glob("cache/java-*/.complete"))
