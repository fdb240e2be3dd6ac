"""Runs the jobs until nothing is left, in processes that die on the word "fatal".

`python -m support.fatal JOB` starts a new process after each death, and prints how many there were.
"""

import os
import signal
import sys

from treemem_core.languages import rules
from treemem_core.models.embedder import Embedder
from treemem_core.projections import rebuild, search
from treemem_core.runtime import Runtime
from treemem_core.store import extract_queue
from treemem_core.tree import fold as pure_fold
from treemem_workers.jobs.embed import embed
from treemem_workers.jobs.extract import extract_once

MAX_DEATHS = 30
# A job -> a function that its work on a text goes through, and which argument holds the text.
TARGETS = {
    "fold": (pure_fold, "_decide", 1),
    "search": (search, "build_document", 1),
    "embed": (Embedder, "embed", 1),
    "extract": (rules, "assertions", 0),
}


def plant(owner, name, argument):
    original = getattr(owner, name)

    def dying(*args, **options):
        is_skipped = args[-1] is True
        if "fatal" in repr(args[argument]) and not is_skipped:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*args, **options)

    setattr(owner, name, dying)


def work(runtime):
    for _ in range(3):
        runtime.tree_projection.catch_up(0)
        runtime.runners["search"].catch_up()
        embed(runtime)
        with runtime.database.write() as connection:
            connection.execute("UPDATE extract_holds SET until = now()")
            all_due = extract_queue.due(connection, runtime.settings.extraction, 10)
        for due in all_due:
            extract_once(runtime, due)


def main(job, task="work"):
    plant(*TARGETS[job])
    for deaths in range(MAX_DEATHS):
        if not (child := os.fork()):
            with Runtime() as runtime:
                work(runtime) if task == "work" else rebuild.rebuild(runtime)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            print(deaths)
            return status
    return "the workers never stopped dying"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
