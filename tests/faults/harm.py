"""The faults. Each lasts a while, so that they overlap, and one counts only if it really struck."""

import signal
import time
from collections import Counter
from contextlib import suppress

import psutil
import redis

from faults.points import POINTS
from treemem_core.store.database import LEASE_SECONDS

_WORKERS = ("fold", "mixed", "upkeep")
_OF_UPKEEP = [point for point in POINTS if point.partition(":")[2].startswith(("archive", "decay", "purge"))]
_LONG = LEASE_SECONDS + 3
# Whom, how, its share of the draws, and for how many seconds at most.
_BLOWS = [
    (_WORKERS, "kill", 10, 2),
    (_WORKERS, "pause", 8, _LONG),
    (_WORKERS, "stop", 3, 2),
    (("dispatcher",), "kill", 4, 3),
    (("dispatcher",), "pause", 4, 5),
    (("api",), "kill", 4, 1),
    (("api",), "pause", 4, 4),
    (("api",), "stop", 1, 1),
    (("postgres",), "kill", 3, 1),
    (("postgres",), "pause", 3, _LONG),
    (("kafka",), "kill", 3, 5),
    (("kafka",), "pause", 3, _LONG),
    (("valkey",), "kill", 2, 2),
    (("valkey",), "flush", 5, 0),
    (("archive",), "fill", 3, 8),
    (("point",), "crash", 45, 0),
    (("point",), "freeze", 9, 0),
]
# Before these it is not struck again, so that it gets to do some work between its faults.
_REST_SECONDS = {"kafka": 25, "postgres": 8}


class Harm:
    def __init__(self, fleet, random, say, points=POINTS, only_points=False):
        self._fleet, self._random, self._say, self._points = fleet, random, say, points
        self._blows = [blow for blow in _BLOWS if not only_points or blow[1] == "crash"]
        self.struck, self.at_points = Counter(), Counter()
        self._cures, self._resting, self._deck, self._unarmed = [], {}, [], []
        self._upkeep_runs = -1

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
        elif how == "flush":
            with suppress(redis.RedisError), redis.from_url(self._fleet.env["TREEMEM_VALKEY_URL"]) as valkey:
                valkey.flushall()
                self._note("flush valkey")
        elif how == "fill":
            full = self._fleet.fill_archive()
            self._note("fill archive")
            self._later(seconds, lambda: full.unlink(missing_ok=True))
        else:
            members = self._fleet.named(*kinds)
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
                self._note(f"{how} at a named point", point)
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
        if not member.running or self._resting.get(shared, 0) > time.monotonic():
            return
        self._resting[shared] = time.monotonic() + seconds + _REST_SECONDS.get(kind, 4)
        self._note(f"{how} {'worker' if kind in _WORKERS else kind}", f"{name} for {seconds:.1f} s")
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

    def _thaw(self, pid):
        for member in self._fleet.members.values():
            for process in (process for process in member.family() if process.pid == pid):
                with suppress(psutil.Error):
                    process.resume()

    def _shuffled(self, items):
        return self._random.sample(items, len(items))

    def _later(self, seconds, cure):
        self._cures.append((time.monotonic() + seconds, cure))

    def _note(self, kind, detail=""):
        self.struck[kind] += 1
        self._say(f"{kind} {detail}")
