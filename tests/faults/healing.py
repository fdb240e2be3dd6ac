"""Times how long the system takes to work again once every fault has ended."""

import time
from concurrent.futures import ThreadPoolExecutor

from faults.fleet import ROLES, patiently
from treemem_events.routing import partition_of
from treemem_schemas.errors import Unavailable

LIMIT_SECONDS = 30


class Probes:
    """Clients that keep their connections through the faults, one for each API and each way into the log."""

    def __init__(self, fleet, writers):
        self._fleet = fleet
        self._clients = [writers.client("probe", number) for number in range(4)]

    def seconds_to_heal(self):
        """Returns the time until every role's probe passes, and every client has read back new writes.

        Those go to every partition, and the last is read through the search projection.
        """
        started = time.monotonic()
        with ThreadPoolExecutor(len(self._clients) + 1) as pool:
            roles = pool.submit(self._await_roles)
            finished = [*pool.map(self._write_and_read, self._clients), roles.result()]
        return max(finished) - started

    def close(self):
        for client in self._clients:
            client.close()

    def _await_roles(self):
        waiting = set(ROLES)

        def look():
            waiting.difference_update([name for name in waiting if self._fleet.is_healthy(name)])
            if waiting:
                raise Unavailable(f"{', '.join(waiting)} failed the liveness probe")

        patiently(look)
        return time.monotonic()

    def _write_and_read(self, client):
        count = patiently(self._fleet.runtime.reader.require_epoch).partitions
        names = {partition_of(f"default/probe-{n}".encode(), count): f"probe-{n}" for n in range(20 * count)}
        spaces = [client.space(name) for name in names.values()]

        def write():
            with client.batch():
                return [space.remember("a probe", key="probe") for space in spaces]

        for receipt in patiently(write):
            patiently(receipt.wait)
        patiently(lambda: spaces[-1].recall("probe", touch=False))
        return time.monotonic()
