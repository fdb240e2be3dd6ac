"""One run: write under faults, heal, check."""

import json
import math
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from random import Random

from faults import operations
from faults.checker import CHECKS, in_kafkas_files
from faults.fleet import PATIENCE_SECONDS, Fleet, patiently
from faults.harm import Harm
from faults.healing import Probes
from faults.points import TORN_CHECKPOINT
from faults.writers import Writers
from treemem_core import status
from treemem_schemas.errors import Unavailable

_HAND_OVER = {"kill": 10, "pause": 20}
_STEP_SECONDS = 0.8
_FAULTS_PER_ROUND = 400


@dataclass
class Report:
    struck: Counter
    at_points: Counter
    figures: dict = field(default_factory=dict)
    violations: list = field(default_factory=list)
    healing_times: list = field(default_factory=list)


def run(folder, seed, faults, events, brokers, say=print, torn=False, drills=0, upgrade=False):
    """With `torn`, the checkpoint commits before its rows, and the only fault is a crash between the two.

    With `upgrade`, the run begins on release 0.1.0.
    """
    with ExitStack() as stack:
        fleet = Fleet(folder, brokers)
        stack.callback(fleet.stack.wipe)
        stack.callback(fleet.close)
        if torn:
            (fleet.points / TORN_CHECKPOINT).touch()
        fleet.start_servers()
        if upgrade:
            operations.start_old_roles(fleet)
        else:
            fleet.start_roles()
        operations.start_old_agent(fleet)
        only = {"points": ["before:fold.rows"], "only_points": True} if torn else {}
        harm, writers = Harm(fleet, Random(seed), say, **only), Writers(fleet, seed)
        report, record = Report(harm.struck, harm.at_points), writers.record
        probes = stack.enter_context(closing(Probes(fleet, writers)))
        writers.start()
        if upgrade:
            _upgrade_while_writing(fleet, harm, writers, events // 20)
        writers.uses_new_events, healing_times = True, []
        rounds = math.ceil(faults / _FAULTS_PER_ROUND)
        for number in range(1, rounds + 1):
            with ThreadPoolExecutor(1) as pool:
                operating = (
                    None if torn else pool.submit(_operate, fleet, harm, Random(seed + number), number)
                )
                _torment(harm, writers, faults * number // rounds, events / faults, operating)
            say("Healing")
            if not (torn or record.seen_wrong):
                healing_times.append(probes.seconds_to_heal())
                say(f"Healed in {healing_times[-1]:.0f} s")
        tended = _upkeep_so_far(fleet)
        writers.stop()
        fleet.members["agent-old"].held = True
        fleet.members["agent-old"].send(signal.SIGKILL)
        report.figures = {"events": sum(map(len, record.acknowledged.values())), "claims": len(record.wins)}
        report.figures["longest time to heal, in seconds"] = round(max(healing_times, default=0))
        report.healing_times = healing_times
        report.figures |= {"erasures": len(record.erased)} | tended | _drain(fleet, report, record)
        say("Checking")
        report.violations += record.seen_wrong + [wrong for check in CHECKS for wrong in check(fleet, record)]
        for how in ("kill", "pause") if drills and not report.violations else ():
            times = [_drill(fleet, harm, writers, how) for _ in range(drills)]
            report.figures[f"longest hand-over after a {how}, in seconds"] = round(max(times), 1)
            report.violations += [f"a hand-over after a {how} was slow"] * (max(times) > _HAND_OVER[how])
        return report


def _upgrade_while_writing(fleet, harm, writers, events):
    """Half of these events are written before the upgrade begins, and the rest while it goes on."""
    writers.allowed = events // 2
    while writers.record.events < events // 2 and not writers.record.seen_wrong:
        time.sleep(0.1)
    with ThreadPoolExecutor(1) as pool:
        upgrading = pool.submit(operations.upgrade, fleet)
        while not wait([upgrading], 1).done:
            writers.allowed = min(events, writers.allowed + events // 100)
        upgrading.result()
    harm.note("rolling upgrade")


def _operate(fleet, harm, random, round_number):
    """Grows the log, moves a partition, and fails Postgres over, while the other faults go on.

    The log grows from 4 partitions to 6, and once they are in two databases, it doubles every other round.
    """
    time.sleep(random.uniform(2, 10))
    if round_number == 1 or round_number % 2 == 0:
        operations.repartition(fleet, 6 * 2 ** (round_number // 2), kill_after_seconds=random.uniform(0, 3))
        harm.note("repartition")
    operations.move_partition(fleet, random.randrange(6), kill_after_seconds=random.uniform(2, 12))
    harm.note("move a partition")
    operations.fail_over(fleet)
    harm.note("fail over postgres")


def _torment(harm, writers, faults, events_per_fault, operating):
    """Strikes until there have been this many faults in all, and the operator is done.

    Writes are spread evenly over the faults.
    """
    record = writers.record
    while (harm.struck.total() < faults or (operating and not operating.done())) and not record.seen_wrong:
        allowed = events_per_fault * min(faults, harm.struck.total() + 2)
        # Writers who have been held up do not make up for it all at once.
        writers.allowed = max(writers.allowed + 5, min(allowed, record.events + 20 * events_per_fault))
        if harm.struck.total() < faults:
            harm.strike()
        time.sleep(_STEP_SECONDS)
        harm.tend()
    harm.tend(everything=True)
    if operating:
        operating.result()


def _upkeep_so_far(fleet):
    lines = [line for member in fleet.named("upkeep") for line in member.log.read_text().splitlines()]
    runs = [json.loads(line) for line in lines if '"upkeep done"' in line and line.endswith("}")]
    done = {
        f"nodes {what} under faults": sum(run.get(what, 0) for run in runs) for what in ("archived", "purged")
    }
    return {"runs of upkeep finished under faults": len(runs)} | done


def _drain(fleet, report, record):
    """No operator helps: the workers have to fold, index, embed, extract, archive and erase by themselves."""

    def look():
        time.sleep(1)
        now = status.gather(fleet.runtime)
        if now.problems or not (totals := now.totals):
            raise Unavailable(str(now.problems))
        archives = totals.archives
        ends[:] = ends or now.end_offsets
        left = {
            "to fold": sum(now.lag_events.values()),
            "held twice": sum(map(len, now.databases.values())) - len(now.end_offsets),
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
        if erased := in_kafkas_files(fleet) & record.erased:
            raise Unavailable(f"{len(erased)} erased texts are in Kafka's files, such as {min(erased)}")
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
    return figures | {"seconds until no work was left": round(time.monotonic() - started)}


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
