"""Celery messages. One names a job and at most a partition, and may be lost or repeated without harm."""

from collections.abc import Iterator
from contextlib import contextmanager

import redis
from celery import Celery
from kombu.exceptions import OperationalError

from treemem_schemas.errors import InvalidInput, Unavailable

_SOCKET_SECONDS = 3
_PENDING_MS = 2000


class CeleryJobQueue:
    """`prefix` keeps deployments that share a Valkey apart."""

    def __init__(self, url: str, prefix: str) -> None:
        url = "redis" + url.removeprefix("valkey") if url.startswith("valkey") else url
        timeouts = {"socket_timeout": _SOCKET_SECONDS, "socket_connect_timeout": _SOCKET_SECONDS}
        try:
            self._valkey = redis.Redis.from_url(url, **timeouts)
        except ValueError:
            raise InvalidInput("TREEMEM_VALKEY_URL must look like redis://:password@host:6379/0") from None
        self._prefix = prefix
        self.celery = Celery("treemem", broker=url, set_as_current=False)
        self.celery.conf.update(
            # A nudge needs no redelivery. And an ack that Valkey missed would keep its worker's one slot.
            broker_transport_options=timeouts | {"ack_emulation": False},
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            worker_prefetch_multiplier=1,
        )

    def queue(self, job: str) -> str:
        return f"{self._prefix}.{job}"

    def send(self, job: str, *arguments: int) -> None:
        """Nudges a job, unless the same nudge was sent a moment ago and still waits."""
        with _translated():
            if self._valkey.set(self._pending(job, arguments), 1, nx=True, px=_PENDING_MS):
                self.celery.send_task(f"treemem.{job}", arguments, queue=self.queue(job), retry=False)

    def received(self, job: str, *arguments: int) -> None:
        with _translated():
            self._valkey.delete(self._pending(job, arguments))

    def waiting(self, job: str) -> int:
        with _translated():
            return int(self._valkey.llen(self.queue(job)))

    def close(self) -> None:
        self.celery.close()
        self._valkey.close()

    def _pending(self, job: str, arguments: tuple[int, ...]) -> str:
        return ":".join([self.queue(job), "pending", *map(str, arguments)])


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OperationalError, OSError) as error:
        raise Unavailable(f"Valkey is unavailable: {error}") from None
