"""What all of kafka-python's clients share: their options, and what their errors mean."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import KafkaConsumer, errors

from treemem_events.kafka.diagnosis import why_unreachable
from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import InvalidInput, TreememError, Unauthorized, Unavailable

TIMEOUT = 10.0

_REFUSALS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.TopicAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
)
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


def options(settings: KafkaSettings, timeout: float = TIMEOUT) -> dict[str, Any]:
    return {
        "bootstrap_servers": [server.strip() for server in settings.servers.split(",")],
        "client_id": "treemem",
        "security_protocol": settings.security_protocol,
        "ssl_cafile": settings.ssl_cafile,
        "ssl_certfile": settings.ssl_certfile,
        "ssl_keyfile": settings.ssl_keyfile,
        "ssl_password": settings.ssl_password,
        "sasl_mechanism": settings.sasl_mechanism,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": settings.sasl_password,
        "bootstrap_timeout_ms": int(timeout * 1000),
        "request_timeout_ms": int(timeout * 1000),
        "reconnect_backoff_max_ms": 1000,
    }


def open_consumer(settings: KafkaSettings, timeout: float = TIMEOUT, *, wait_ms: int = 0) -> Any:
    """A consumer in no group. The broker holds a fetch for `wait_ms`, and other requests queue behind it."""
    return KafkaConsumer(
        **options(settings, timeout),
        group_id=None,
        enable_auto_commit=False,
        auto_offset_reset="none",
        allow_auto_create_topics=False,
        isolation_level="read_committed",
        enable_incremental_fetch_sessions=False,
        fetch_max_wait_ms=wait_ms,
        # It also sleeps this long when a poll happens to find no fetch under way.
        retry_backoff_ms=5 if wait_ms else 100,
        metrics_enabled=False,
    )


def translate(error: BaseException, settings: KafkaSettings) -> TreememError:
    cause = str(error) or type(error).__name__
    if isinstance(error, _REFUSALS):
        return Unauthorized(f"Kafka at {settings.servers} refused these credentials: {cause}")
    if isinstance(error, _TOO_LARGE):
        return InvalidInput(f"the event is larger than max.message.bytes of the topic {settings.topic}")
    return _unavailable(settings, cause)


def _unavailable(settings: KafkaSettings, cause: str) -> Unavailable:
    return Unavailable(f"Kafka at {settings.servers} is unavailable: {cause}")


@contextmanager
def translated(settings: KafkaSettings) -> Iterator[None]:
    try:
        yield
    except (errors.KafkaError, ssl.SSLError, OSError) as error:
        if isinstance(error, errors.KafkaTimeoutError) and "bootstrap" in str(error):
            raise _unavailable(settings, why_unreachable(settings)) from error
        raise translate(error, settings) from error
