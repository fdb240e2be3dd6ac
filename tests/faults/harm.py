"""The faults. Each lasts a while, so that they overlap, and one counts only if it really struck."""

import re
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil
import redis

from faults.fleet import ROLES
from faults.network import KINDS, Fault
from faults.operations import damage_segment
from faults.points import POINTS
from treemem_core.store.database import LEASE_SECONDS

_WORKERS = ("fold", "mixed", "upkeep")
_OF_UPKEEP = [point for point in POINTS if point.partition(":")[2].startswith(("archive", "decay", "purge"))]
_LONG = LEASE_SECONDS + 3
# Whom, how, its share of the draws, and for how many seconds at most.
_BLOWS = [
    (_WORKERS, "kill", 6, 2),
    (_WORKERS, "pause", 8, _LONG),
    (_WORKERS, "stop", 2, 2),
    (("dispatcher",), "kill", 3, 3),
    (("dispatcher",), "pause", 4, 5),
    (("api",), "kill", 2, 1),
    (("api",), "pause", 4, 4),
    (("api",), "stop", 1, 1),
    (("postgres",), "kill", 2, 1),
    (("postgres",), "pause", 2, _LONG),
    (("kafka",), "kill", 3, 3),
    (("kafka",), "pause", 14, 7),
    (("kafka",), "network", 24, 5),
    (("valkey",), "kill", 2, 2),
    (("valkey",), "flush", 5, 0),
    (("archive",), "fill", 2, 8),
    (("archive",), "damage", 3, 8),
    (("point",), "crash", 36, 0),
    (("point",), "freeze", 9, 0),
    (("link",), "network", 60, 6),
]
# Before these it is not struck again, so that it gets to do some work between its faults.
_REST_SECONDS = {"kafka": 2, "postgres": 8}
_BROKER_START_SECONDS = 20


class Harm:
    def __init__(self, fleet, random, say, points=POINTS, only_points=False):
        self._fleet, self._random, self._say, self._points = fleet, random, say, points
        self._blows = [blow for blow in _BLOWS if not only_points or blow[1] == "crash"]
        self.struck, self.at_points = Counter(), Counter()
        self._cures, self._resting, self._deck, self._unarmed = [], {}, [], []
        self._upkeep_runs, self._kinds = -1, []

    def strike(self):
        """Draws from shuffled decks, so that even a short run has every kind of fault in it."""
        if not self._deck:
            self._deck = [blow for blow in self._blows for _ in range(blow[2] - 1)]
            self._deck = self._shuffled(self._deck) + self._shuffled(self._blows)
        kinds, how, _, longest = self._deck.pop()
        seconds, pick = self._random.uniform(longest / 4, longest), self._random.random()
        if kinds == ("point",):
            self._unarmed = self._unarmed or self._shuffled(self._points)
            point, others = self._unarmed[-1], [one for one in self._points if one not in _OF_UPKEEP]
            if point not in _OF_UPKEEP or self._upkeep_got_through():
                self.arm(self._unarmed.pop(), how)
            else:
                self.arm(others[int(pick * len(others))], how)
        elif how == "network":
            self._kinds = self._kinds or self._shuffled(KINDS)
            if kinds == ("link",):
                self._harm_link(self._kinds.pop(), seconds)
            elif len(self._fleet.brokers) > 1 and self._take_turn("kafka", seconds + _REST_SECONDS["kafka"]):
                self._harm_brokers_link(self._kinds.pop(), seconds)
        elif how == "damage":
            if self._take_turn("damage", seconds + 1) and (restore := damage_segment(self._fleet, pick)):
                self.note("damage a segment")
                self._later(seconds, restore)
        elif how == "flush":
            with suppress(redis.RedisError), redis.from_url(self._fleet.env["TREEMEM_VALKEY_URL"]) as valkey:
                valkey.flushall()
                self.note("flush valkey")
        elif how == "fill":
            full = self._fleet.fill_archive()
            self.note("fill archive")
            self._later(seconds, lambda: full.unlink(missing_ok=True))
        else:
            members = self._fleet.named(*kinds)
            if members:  # during a failover, there is a moment without Postgres
                self._hit(members[int(pick * len(members))], how, seconds)

    def arm(self, point, how):
        (draft := self._fleet.points / "draft").write_text(how)
        draft.rename(self._fleet.points / point)

    def tend(self, everything=False):
        """Counts the points that have fired, and ends the faults whose time is up."""
        if everything:
            for point in POINTS:
                (self._fleet.points / point).unlink(missing_ok=True)
            time.sleep(0.5)
        for fired in list((self._fleet.points / "fired").iterdir()):
            if time.time() - fired.stat().st_ctime > 0.2 or everything:  # its process has read it by now
                (point, _, pid), how = fired.name.partition("@"), fired.read_text()
                self.at_points[point] += 1
                self.note(f"{how} at a named point", point)
                if how == "freeze":
                    self._later(_LONG, lambda pid=int(pid): self._thaw(pid))
                fired.unlink()
        due = [cure for cure in self._cures if everything or cure[0] <= time.monotonic()]
        self._cures = [cure for cure in self._cures if cure not in due]
        for _, cure in due:
            cure()

    def _upkeep_got_through(self):
        """If it were struck in every run, it would never come to its later steps."""
        logs = [member.log.read_bytes() for member in self._fleet.named("upkeep")]
        runs, before = sum(log.count(b"upkeep done") for log in logs), self._upkeep_runs
        self._upkeep_runs = runs
        return runs > before

    def _hit(self, member, how, seconds):
        name = member.log.stem
        kind = name.partition("-")[0]
        shared = kind if kind in _REST_SECONDS else name  # one broker at a time, which three can bear
        rest = _BROKER_START_SECONDS if (kind, how) == ("kafka", "kill") else _REST_SECONDS.get(kind, 4)
        if not (member.running and self._take_turn(shared, seconds + rest)):
            return
        self.note(f"{how} {'worker' if kind in _WORKERS else kind}", f"{name} for {seconds:.1f} s")
        if how == "pause":
            member.send(signal.SIGSTOP)
            self._later(seconds, lambda: member.send(signal.SIGCONT))
            return
        member.held = True
        if how == "stop":
            member.family()
            member.popen.terminate()
        else:
            member.send(signal.SIGSTOP)  # so that it forks nothing meanwhile
            member.send(signal.SIGKILL)
        self._later(seconds, lambda: setattr(member, "held", False))

    def _take_turn(self, target, seconds):
        """Tells whether a target may be struck now. If so, it may not be again for this long."""
        if self._resting.get(target, 0) > time.monotonic():
            return False
        self._resting[target] = time.monotonic() + seconds
        return True

    def _harm_link(self, kind, seconds):
        """Harms the connections of one role, or of the agents, to one kind of server."""
        fleet, source = self._fleet, self._random.choice([*ROLES, "agents"])
        server = self._random.choice(
            ["kafka", "api"] if source == "agents" else ["kafka", "postgres", "valkey"]
        )
        proxies = tuple(
            name for name in fleet.network.ports if re.fullmatch(rf"{server}(-\d|-second)?", name)
        )
        if self._random.random() < 0.5:
            proxies = (self._random.choice(proxies),)
        processes = (lambda: [psutil.Process()]) if source == "agents" else fleet.members[source].family
        if self._take_turn((source, server), seconds):
            name = f"network: {kind} to {server}"
            self._begin([Fault(kind, processes, proxies)], name, f"from {source}", seconds)

    def _harm_brokers_link(self, kind, seconds):
        """Harms the connections that two brokers have to each other. A cut holds back one of the two."""
        one, other = self._random.sample(self._fleet.brokers, 2)
        opposite = {"cut requests": "cut replies", "cut replies": "cut requests"}.get(kind, kind)
        faults = [
            Fault(how, self._fleet.members[source].family, (target, f"{target}-controller"))
            for how, source, target in ((kind, one, other), (opposite, other, one))
        ]
        self._begin(faults, f"network: {kind} between brokers", f"{one} and {other}", seconds)

    def _begin(self, faults, name, detail, seconds):
        def end():
            if any([self._fleet.network.end(fault) for fault in faults]):  # noqa: C419
                self.note(name, f"{detail} for the last {seconds:.1f} s")

        for fault in faults:
            self._fleet.network.begin(fault)
        self._later(seconds, end)

    def _thaw(self, pid):
        for member in list(self._fleet.members.values()):
            for process in (process for process in member.family() if process.pid == pid):
                with suppress(psutil.Error):
                    process.resume()

    def _shuffled(self, items):
        return self._random.sample(items, len(items))

    def _later(self, seconds, cure):
        self._cures.append((time.monotonic() + seconds, cure))

    def note(self, kind, detail=""):
        self.struck[kind] += 1
        self._say(f"{kind} {detail}")
