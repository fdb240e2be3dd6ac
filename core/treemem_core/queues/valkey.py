"""Makes Celery connect to the Valkey that `TREEMEM_VALKEY_URL` names, as safely as redis-py does."""

import logging
import os
import re
from typing import Any
from urllib.parse import parse_qsl, urlencode

import redis
from celery import bootsteps
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError

from treemem_schemas.errors import InvalidInput

CLUSTER_REFUSAL = (
    "Valkey is in cluster mode, which Celery cannot use; "
    "set TREEMEM_VALKEY_URL to a server that has cluster mode turned off"
)
# Celery prefers these variables to anything that its application has configured.
_CELERY_ADDRESSES = (
    "CELERY_BROKER_URL",
    "CELERY_BROKER_READ_URL",
    "CELERY_BROKER_WRITE_URL",
    "CELERY_RESULT_BACKEND",
)
_PROBE_SECONDS = 0.01

log = logging.getLogger(__name__)


def connection_url(url: str) -> str:
    """Returns the URL in a form that redis-py and Celery read alike.

    With TLS and no options, redis-py verifies the certificate and the host name, and Celery verifies
    neither. So the result always says what to verify.
    """
    url = re.sub(r"^valkey", "redis", url)
    if not url.startswith("rediss://"):
        return url
    address, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    # Celery's manual spells the values as CERT_REQUIRED, which redis-py does not take.
    options["ssl_cert_reqs"] = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if options["ssl_cert_reqs"] not in ("required", "optional", "none"):
        raise InvalidInput("ssl_cert_reqs in TREEMEM_VALKEY_URL must be required, optional or none")
    return f"{address}?{urlencode(options)}"


def unset_celery_addresses() -> None:
    """Removes from this process's environment the addresses that are meant for another Celery application."""
    for name in _CELERY_ADDRESSES:
        if os.environ.pop(name, None):
            log.warning("%s is ignored, because treemem uses only TREEMEM_VALKEY_URL", name)


def is_cluster_error(error: BaseException) -> bool:
    """Tells whether an error, or the one that Celery wrapped in it, is one that only a cluster gives."""
    if isinstance(error, AskError | ClusterCrossSlotError | ClusterDownError):  # a MOVED is an `AskError`
        return True
    if "not allowed in cluster mode" in str(error):  # before Valkey 9, for a database other than 0
        return True
    return error.__cause__ is not None and is_cluster_error(error.__cause__)


def cluster_check(client: redis.Redis, prefix: str) -> type[bootsteps.Step]:
    """Returns a step of a worker's start that raises `InvalidInput` if Valkey is in cluster mode.

    The step waits on two keys at once, as a worker does. It does not ask `INFO`, which a host may forbid.
    """

    class ClusterCheck(bootsteps.Step):
        def create(self, parent: Any) -> None:
            try:
                client.brpop([f"{prefix}.probe.1", f"{prefix}.probe.2"], _PROBE_SECONDS)
            except redis.RedisError as error:
                # Any other error may pass, so the worker starts, and logs it as it tries to connect.
                if is_cluster_error(error):
                    raise InvalidInput(CLUSTER_REFUSAL) from None

    return ClusterCheck
