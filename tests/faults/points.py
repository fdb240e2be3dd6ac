"""Runs a role with named points at which it crashes or freezes: `python -m faults.points FOLDER ROLE...`.

A point is armed by a file of its name in the folder. The product has no such hooks; they are wrapped on here.
"""

import errno
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

_MANIFEST = "treemem_events.archive.manifest:ArchiveManifest"
_STORES = "treemem_events.archive.stores:FolderStore"


def _holds(kind):
    return lambda _, messages: any(kind in message.value for message in messages)


# A step -> the function that takes it, and which of its calls count. Each has a point before and after it.
STEPS = {
    "fold.checkpoint": ("treemem_core.store.checkpoints:advance", None),
    "fold.rows": ("treemem_core.store.trees:save", None),
    "fold.commit": ("treemem_core.projections.tree:TreeProjection._commit", None),
    "fold.erase_all": ("treemem_core.store.trees:overwrite", None),
    "search.checkpoint": ("treemem_core.store.projections:advance", None),
    "search.rows": ("treemem_core.store.search:save", None),
    "embed.vectors": ("treemem_core.store.vectors:save", None),
    "extract.append": ("treemem_events.writer:LogWriter.append", _holds(b"treemem.extracted")),
    "decay.append": ("treemem_events.writer:LogWriter.append", _holds(b'"archived":["')),
    "purge.append": ("treemem_events.writer:LogWriter.append", _holds(b'"purged":["')),
    "purge.vectors": ("treemem_core.store.upkeep:sweep_vectors", None),
    "archive.segment": (f"{_STORES}.create", lambda _, name, data: "/segments/" in name),
    "archive.manifest": (f"{_STORES}.create", lambda _, name, data: "/manifests/" in name),
    "archive.delete": (f"{_STORES}.delete", lambda _, name: "/segments/" in name),
    "archive.commit": (f"{_MANIFEST}.commit", None),
    "archive.scrub": ("treemem_workers.jobs.archive:_scrub", None),
    "archive.trim": ("treemem_events.kafka.topics:KafkaTopics.trim", None),
    "archive.scrubbed": ("treemem_core.store.upkeep:note_scrub", None),
    "archive.noted": ("treemem_core.store.upkeep:note_archive", None),
}
API_STEPS = {"api.acknowledged": ("treemem_events.kafka.writer:KafkaWriter._finished", None)}
POINTS = [f"{side}:{step}" for step in STEPS | API_STEPS for side in ("before", "after")]
SIGNALS = {"crash": signal.SIGKILL, "freeze": signal.SIGSTOP}
FULL_DISK, TORN_CHECKPOINT = "disk-is-full", "checkpoint-commits-alone"


def _reach(folder, point):
    armed, fired = folder / point, folder / "fired" / f"{point}@{os.getpid()}"
    with suppress(FileNotFoundError):
        armed.rename(fired)  # so that only one process takes it
        os.kill(os.getpid(), SIGNALS[fired.read_text()])


def _wrap(target, wrapper):
    module, _, path = target.partition(":")
    owner, *inner = import_module(module), *path.split(".")
    owner = getattr(owner, inner[0]) if len(inner) > 1 else owner
    original = getattr(owner, inner[-1])
    setattr(owner, inner[-1], lambda *args, **options: wrapper(original, *args, **options))


def _around(folder, step, counts):
    def call(original, *args, **options):
        if counts and not counts(*args):
            return original(*args, **options)
        _reach(folder, f"before:{step}")
        result = original(*args, **options)
        _reach(folder, f"after:{step}")
        return result

    return call


def _prepare_worker(folder):
    def sync(original, handle):
        if (folder / FULL_DISK).exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        original(handle)

    def advance(original, connection, *args, **options):
        moved = original(connection, *args, **options)
        connection.execute("COMMIT AND CHAIN")
        return moved

    _wrap("os:fsync", sync)
    if (folder / TORN_CHECKPOINT).exists():
        _wrap(STEPS["fold.checkpoint"][0], advance)
    import_module("treemem_workers.jobs.segments").SMALL_SEGMENT_BYTES = (
        2**18
    )  # so that a short run has many segments


def main(folder, arguments):
    if arguments[0] == "worker":
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder / "metrics")
        _prepare_worker(folder)
    for step, (target, counts) in {"worker": STEPS, "api": API_STEPS}.get(arguments[0], {}).items():
        _wrap(target, _around(folder, step, counts))
    return import_module("treemem_cli.main").main(arguments)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
