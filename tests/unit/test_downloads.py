import signal
import sys
from hashlib import sha256

import pytest

from support.local import run
from treemem import Unavailable
from treemem_infra.downloads import cached_download
from treemem_infra.programs import check_jars

INTERRUPTED = """
import os, signal
from treemem_infra.downloads import cached_download
def fetch(folder):
    (folder / "half").touch()
    os.kill(os.getpid(), signal.SIGKILL)
cached_download("server", ["1.0"], fetch)
"""


def test_an_interrupted_download_is_redone_and_a_whole_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEMEM_CACHE_DIR", str(tmp_path))
    run([sys.executable, "-c", INTERRUPTED], status=-signal.SIGKILL)

    folders = [
        cached_download("server", ["1.0"], lambda folder, n=name: (folder / n).touch()) for name in ("a", "b")
    ]

    assert folders[0] == folders[1]
    assert [file.name for file in folders[0].glob("[!.]*")] == ["a"]


@pytest.mark.parametrize("jars", [{"a.jar": b"changed"}, {}, {"a.jar": b"right", "b.jar": b"extra"}])
def test_jars_that_are_not_the_pinned_ones_are_not_run(tmp_path, jars):
    for name, content in jars.items():
        (tmp_path / name).write_bytes(content)

    with pytest.raises(Unavailable, match="does not match its pinned SHA-256"):
        check_jars(tmp_path, {"a.jar": sha256(b"right").hexdigest()})
