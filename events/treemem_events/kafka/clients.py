"""Configures kafka-python's producers, consumers and admin clients."""

from typing import Any

from kafka import KafkaConsumer

from treemem_events.kafka.credentials import oauth_tokens
from treemem_events.kafka.internals import token_provider
from treemem_events.settings import KafkaSettings

TIMEOUT_SECONDS = 10.0


def client_options(settings: KafkaSettings, timeout: float = TIMEOUT_SECONDS) -> dict[str, Any]:
    """Returns the keyword arguments that every kind of client takes."""
    options = {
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
    if settings.security_protocol.startswith("SASL") and settings.sasl_mechanism == "OAUTHBEARER":
        tokens = oauth_tokens(settings)
        tokens.token()  # An error is raised here at once. Within kafka-python it would become a timeout.
        options["sasl_oauth_token_provider"] = token_provider(tokens.token, tokens.extensions())
    return options


def open_consumer(
    settings: KafkaSettings,
    timeout: float = TIMEOUT_SECONDS,
    fetch_wait_ms: int = 0,
    isolation_level: str = "read_committed",
) -> Any:
    """Opens a consumer that joins no group and commits no offsets.

    When there are no new records, the broker delays its answer to a fetch for up to `fetch_wait_ms`.
    The consumer's other requests queue behind that fetch.
    """
    return KafkaConsumer(
        **client_options(settings, timeout),
        group_id=None,
        enable_auto_commit=False,
        auto_offset_reset="none",
        allow_auto_create_topics=False,
        isolation_level=isolation_level,
        enable_incremental_fetch_sessions=False,
        fetch_max_wait_ms=fetch_wait_ms,
        # The consumer also sleeps this long when a poll happens to find no fetch under way.
        retry_backoff_ms=5 if fetch_wait_ms else 100,
        metrics_enabled=False,
    )
