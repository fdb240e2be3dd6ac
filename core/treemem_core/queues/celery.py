"""Queues jobs through Celery and Valkey.

A message only wakes a worker. It names a job, and at most a partition and a database. The worker finds out
from Kafka and Postgres what is due. So a message can be lost or repeated without harm, and has no content.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import redis
from celery import Celery
from kombu.exceptions import OperationalError

from treemem_core.queues import valkey
from treemem_schemas.errors import Halted, InvalidInput, Unavailable

_SOCKET_SECONDS = 3
_PENDING_MILLISECONDS = 2000
# By default, a worker notices a silent connection after up to 51 s, and pauses up to 30 s between attempts.
_QUICK_RECOVERY = {"health_check_interval": 1, "interval_start": 0.5, "interval_step": 0, "interval_max": 0.5}


class CeleryJobQueue:
    """Keeps a Celery queue for each job. `prefix` keeps deployments that share a Valkey apart."""

    def __init__(self, url: str, prefix: str) -> None:
        timeouts = {"socket_timeout": _SOCKET_SECONDS, "socket_connect_timeout": _SOCKET_SECONDS}
        try:
            url = valkey.connection_url(url)
            self._valkey = redis.Redis.from_url(url, **timeouts)
        except ValueError:
            raise InvalidInput("TREEMEM_VALKEY_URL must look like redis://:password@host:6379/0") from None
        self._prefix = prefix
        valkey.unset_celery_addresses()
        self.celery = Celery("treemem", broker=url, set_as_current=False)
        self.celery.steps["worker"].add(valkey.cluster_check(self._valkey, prefix))
        self.celery.conf.update(
            # These two would outrank `broker` if a module named by CELERY_CONFIG_MODULE set them.
            broker_read_url=url,
            broker_write_url=url,
            # A message needs no redelivery, and an ack that Valkey missed would occupy its worker for good.
            broker_transport_options=timeouts | _QUICK_RECOVERY | {"ack_emulation": False},
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            worker_prefetch_multiplier=1,
        )

    def queue_name(self, job: str) -> str:
        """Returns the name of a job's queue in Valkey."""
        return f"{self._prefix}.{job}"

    def enqueue(self, job: str, *arguments: int | str) -> None:
        """Asks for a job to be run, unless the same request was sent a moment ago and is still waiting."""
        with _as_unavailable():
            if self._valkey.set(self._pending_key(job, arguments), 1, nx=True, px=_PENDING_MILLISECONDS):
                self.celery.send_task(f"treemem.{job}", arguments, queue=self.queue_name(job), retry=False)

    def mark_started(self, job: str, *arguments: int | str) -> None:
        """Records that a worker has taken a request, so that the same one can be sent again at once."""
        with _as_unavailable():
            self._valkey.delete(self._pending_key(job, arguments))

    def length(self, job: str) -> int:
        """Returns how many requests are waiting for a job."""
        with _as_unavailable():
            return int(self._valkey.llen(self.queue_name(job)))

    def close(self) -> None:
        """Closes the connections to Valkey."""
        self.celery.close()
        self._valkey.close()

    def _pending_key(self, job: str, arguments: tuple[int | str, ...]) -> str:
        return ":".join([self.queue_name(job), "pending", *map(str, arguments)])


@contextmanager
def _as_unavailable() -> Iterator[None]:
    """Turns the errors of Valkey's clients into `Unavailable`."""
    try:
        yield
    except (redis.RedisError, OperationalError, OSError) as error:
        if valkey.is_cluster_error(error):
            raise Halted(valkey.CLUSTER_REFUSAL) from None
        raise Unavailable(f"Valkey is unavailable: {error}") from None
