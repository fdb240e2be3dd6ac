"""Records a release's public surfaces, and the hashes of the files that it freezes."""

from pathlib import Path
from tempfile import TemporaryDirectory

import treemem
from compat.frozen import hash_frozen_files
from compat.recording.data import COMMAND, write_json
from compat.servers import running
from compat.surfaces import commands, metrics, python, settings
from support.local import LocalStack


def record_surfaces(output):
    repository = Path(treemem.__file__).parents[2]  # `make install` installs the sources in place
    write_json(output / "frozen.json", hash_frozen_files(repository))
    write_json(output / "python.json", python.describe())
    write_json(output / "commands.json", commands.describe())
    write_json(output / "settings.json", settings.describe())
    with TemporaryDirectory() as scratch, LocalStack(Path(scratch) / "stack", COMMAND) as stack:
        stack.up("--embedded")
        with (
            running("serve", stack.env, COMMAND) as url,
            treemem.Memory("alice", **stack.client | {"url": url}) as memory,
        ):
            memory.remember("Likes tea")  # so that the metrics of requests have samples, with labels
            memory.settle()
            write_json(output / "metrics.json", metrics.describe(url))
