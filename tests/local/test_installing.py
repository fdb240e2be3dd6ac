"""treemem as pip installs it, on the newest Python that it is tested on."""

import os
import pwd
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support.local import ROOT, LocalStack, run
from treemem import Memory
from treemem_infra.programs import conda_prefix

pytestmark = pytest.mark.extras


@pytest.fixture
def home():
    with TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        Path(folder).chmod(0o755)
        yield Path(folder)


def install(home, extra=""):
    python = conda_prefix("python", "Python", ["python 3.14.*"]) / "bin/python"
    run([python, "-m", "venv", home / "venv"], umask=0o022)
    run([home / "venv/bin/pip", "install", "-c", ROOT / "constraints.txt", f"{ROOT}{extra}"], umask=0o022)
    return home / "venv/bin"


def test_the_agent_s_side_works_without_the_server_s_libraries(home, stack, space):
    programs = install(home)

    run([programs / "treemem", "remember", "--space", space, "light as a feather"], stack.env)

    assert (
        "light as a feather"
        in run([programs / "treemem", "recall", "--space", space, "feather"], stack.env).stdout
    )
    assert "'.[server]'" in run([programs / "treemem", "up"], status=1).stderr
    assert not {"celery", "numpy", "psycopg"} & {
        path.name for path in home.glob("venv/lib/*/site-packages/*")
    }


def test_an_ordinary_user_with_no_java_brings_a_stack_up(home):
    programs = install(home, "[server]")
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

    with LocalStack(home / "stack", [programs / "treemem"], env=env, cwd=home, **user) as stack:
        stack.up("--workers", "1")
        with Memory("alice", **stack.client) as memory:
            memory.remember("We adopted a kitten")
            memory.settle()

            assert [hit.text for hit in memory.recall("which pet?")] == ["We adopted a kitten"]
    assert list(home.glob("cache/java-*/.complete"))
