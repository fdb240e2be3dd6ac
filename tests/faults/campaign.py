"""One run: write under faults, heal, check."""

import json
import signal
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from random import Random

from faults.checker import CHECKS
from faults.fleet import PATIENCE_SECONDS, Fleet, patiently
from faults.harm import Harm
from faults.points import TORN_CHECKPOINT
from faults.writers import Writers
from treemem_core import status
from treemem_core.store import upkeep
from treemem_schemas.errors import Unavailable

_HAND_OVER = {"kill": 10, "pause": 20}
_STEP_SECONDS, _WAIT_FOR_WRITERS_SECONDS = 0.8, 2.5


@dataclass
class Report:
    struck: Counter
    at_points: Counter
    figures: dict = field(default_factory=dict)
    violations: list = field(default_factory=list)


def run(folder, seed, faults, events, brokers, say=print, torn=False, drills=0):
    """With `torn`, the checkpoint commits before its rows, and the only fault is a crash between the two."""
    with ExitStack() as stack:
        fleet = Fleet(folder, brokers)
        stack.callback(fleet.stack.wipe)
        stack.callback(fleet.close)
        if torn:
            (fleet.points / TORN_CHECKPOINT).touch()
        fleet.start()
        only = {"points": ["before:fold.rows"], "only_points": True} if torn else {}
        harm, writers = Harm(fleet, Random(seed), say, **only), Writers(fleet, seed)
        report, record = Report(harm.struck, harm.at_points), writers.record
        writers.start()
        _torment(harm, writers, faults, events)
        say("Healing")
        tended = _upkeep_so_far(fleet)
        harm.tend(everything=True)
        writers.stop()
        fleet.await_ready()
        report.figures = {"events": sum(map(len, record.acknowledged.values())), "claims": len(record.wins)}
        report.figures |= {"erasures": len(record.erased)} | tended | _drain(fleet, report)
        say("Checking")
        report.violations += record.seen_wrong + [wrong for check in CHECKS for wrong in check(fleet, record)]
        for how in ("kill", "pause") if drills and not report.violations else ():
            times = [_drill(fleet, harm, writers, how) for _ in range(drills)]
            report.figures[f"longest hand-over after a {how}, in seconds"] = round(max(times), 1)
            report.violations += [f"a hand-over after a {how} was slow"] * (max(times) > _HAND_OVER[how])
        return report


def _torment(harm, writers, faults, events):
    """Writes are spread evenly over the faults, which wait a little for writers who have fallen behind."""
    record = writers.record
    while (harm.struck.total() < faults or record.events < events) and not record.seen_wrong:
        writers.allowed = max(writers.allowed, events * min(faults, harm.struck.total() + 2) // faults) + 20
        harm.strike()
        started = time.monotonic()
        while (waited := time.monotonic() - started) < _STEP_SECONDS or (
            waited < _WAIT_FOR_WRITERS_SECONDS and writers.allowed - record.events > 10 * events // faults
        ):
            time.sleep(0.1)
            harm.tend()


def _upkeep_so_far(fleet):
    lines = [line for member in fleet.named("upkeep") for line in member.log.read_text().splitlines()]
    runs = [json.loads(line) for line in lines if '"upkeep done"' in line and line.endswith("}")]
    done = {
        f"nodes {what} under faults": sum(run.get(what, 0) for run in runs) for what in ("archived", "purged")
    }
    return {"runs of upkeep finished under faults": len(runs)} | done


def _drain(fleet, report):
    """No operator helps: the workers have to fold, index, embed, extract, archive and erase by themselves."""

    def look():
        time.sleep(1)
        now = status.gather(fleet.runtime)
        if now.problems or not (totals := now.totals):
            raise Unavailable(str(now.problems))
        with fleet.runtime.database.read() as connection:
            archives = upkeep.archives(connection, 0)
        ends[:] = ends or now.end_offsets
        left = {
            "to fold": sum(now.lag_events.values()),
            "to index": totals.projections["search"].nodes,
            "to embed": totals.embed_backlog,
            "to extract": totals.extract_backlog,
            "to archive": sum(max(0, end - a.archived_to) for end, a in zip(ends, archives, strict=True)),
            "to erase": totals.pending_erasures,
            "problems": [a.problem for a in archives if a.problem]
            + [c.stopped for c in now.checkpoints if c.stopped],
        }
        if any(left.values()):
            raise Unavailable(str(left))
        wrong = {
            "spaces are parked": totals.parked_spaces,
            "there are dead letters": totals.dead_letters,
            "work was set aside for deaths that it did not cause": totals.set_aside,
        }
        report.violations += [violation for violation, count in wrong.items() if count]
        return {
            "records in the log": sum(now.end_offsets),
            "duplicates": totals.counts.get("outcome:duplicate", 0),
        }

    ends, started = [], time.monotonic()
    try:
        figures = patiently(look, 60 if (fleet.points / TORN_CHECKPOINT).exists() else 2 * PATIENCE_SECONDS)
    except Unavailable as error:
        report.violations.append(f"the system did not heal: {error}")
        figures = {}
    for member in fleet.named("upkeep"):  # so that the archive stands still for the search of its files
        member.held = True
        member.popen.terminate()
        member.popen.wait()
    return figures | {"seconds to heal": round(time.monotonic() - started)}


def _drill(fleet, harm, writers, how):
    """Stops a worker in the midst of a commit, for good, and times the other's taking over."""
    with writers.client("drill", 0) as memory:
        harm.arm("after:fold.rows", "freeze")
        receipt = memory.remember("a drill")
        while not (fired := list((fleet.points / "fired").iterdir())):
            time.sleep(0.01)
        time.sleep(0.1)
        pid = int(fired[0].name.partition("@")[2])
        (member,) = [m for m in fleet.named("fold") if pid in [process.pid for process in m.family()]]
        member.held, started = True, time.monotonic()
        member.send(signal.SIGKILL if how == "kill" else signal.SIGSTOP)
        patiently(receipt.wait)
        seconds = time.monotonic() - started
    fired[0].unlink()
    member.send(signal.SIGKILL)
    member.held = False
    time.sleep(8)
    return seconds
