"""Translates kafka-python's errors into treemem's, and finds out why a connection failed."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kafka import errors

from treemem_events.kafka.clients import client_options
from treemem_events.kafka.credentials import require_aws_credentials
from treemem_events.kafka.internals import handshake
from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import InvalidInput, TreememError, Unauthorized, Unavailable

_DIAGNOSIS_TIMEOUT_SECONDS = 1.0
_AUTH_ERRORS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.ClusterAuthorizationFailedError,
)
_TOO_LARGE_ERRORS = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


class Acl(NamedTuple):
    """Names the permission that a request to Kafka needs."""

    operation: str
    topic: str

    def __str__(self) -> str:
        return f"{self.operation} on the topic {self.topic}"


def missing_acl(settings: KafkaSettings, acl: Acl) -> Unauthorized:
    """Returns the error for a request that Kafka refused because the user lacks `acl`."""
    return Unauthorized(f"Kafka at {settings.servers} does not allow this; grant this user {acl}")


def translate_error(error: BaseException, settings: KafkaSettings, needs: Acl) -> TreememError:
    """Returns the treemem error that corresponds to an error of kafka-python or of the network.

    `needs` is the permission that the failed request needed, which Kafka's refusal does not name.
    """
    cause = str(error) or type(error).__name__
    # The cluster refuses the id of an idempotent producer to a user who may write to no topic at all.
    # kafka-python reports that as a plain `KafkaError`, which only quotes the refusal.
    is_refused_producer = (
        needs.operation == "WRITE" and errors.ClusterAuthorizationFailedError.__name__ in cause
    )
    if is_refused_producer or isinstance(error, errors.TopicAuthorizationFailedError):
        return missing_acl(settings, needs)
    if isinstance(error, _AUTH_ERRORS):
        return _unauthorized(settings, cause)
    if isinstance(error, _TOO_LARGE_ERRORS):
        return InvalidInput(f"the event is larger than max.message.bytes of the topic {needs.topic}")
    return _unavailable(settings, cause)


@contextmanager
def translate_errors(settings: KafkaSettings, needs: Acl) -> Iterator[None]:
    """Raises the errors of kafka-python and of the network within the block as treemem's errors."""
    try:
        yield
    except (errors.KafkaError, ssl.SSLError, OSError) as error:
        if isinstance(error, errors.KafkaTimeoutError) and "bootstrap" in str(error):
            raise _diagnose(settings) from error
        raise translate_error(error, settings, needs) from error


def _diagnose(settings: KafkaSettings) -> TreememError:
    """Connects to the first broker step by step, and returns an error that says what went wrong.

    kafka-python reports a closed port, a bad certificate and a wrong password as the same timeout.
    """
    if settings.security_protocol == "SASL_SSL" and settings.sasl_mechanism == "AWS_MSK_IAM":
        require_aws_credentials()
    options = client_options(settings)
    host, _, port = options["bootstrap_servers"][0].rpartition(":")
    host = host.strip("[]")
    try:
        with (
            socket.create_connection((host, int(port)), _DIAGNOSIS_TIMEOUT_SECONDS) as plain,
            _with_tls(plain, host, settings) as connection,
        ):
            refusal = handshake(connection, host, options)
    except (EOFError, ConnectionResetError, ssl.SSLEOFError, errors.KafkaError):
        hint = f"is {settings.security_protocol} the right TREEMEM_KAFKA_SECURITY_PROTOCOL?"
        return _unavailable(settings, f"it hung up; {hint}")
    except OSError as error:
        return _unavailable(settings, str(error))
    if refusal is not None:
        return _unauthorized(settings, refusal)
    return _unavailable(settings, "it did not answer in time")


def _with_tls(plain: socket.socket, host: str, settings: KafkaSettings) -> socket.socket:
    """Wraps a socket in TLS if the settings ask for it, and otherwise returns it unchanged."""
    if not settings.security_protocol.endswith("SSL"):
        return plain
    context = ssl.create_default_context(cafile=settings.ssl_cafile)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # kafka-python does not set this flag either
    if settings.ssl_certfile:
        context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, settings.ssl_password)
    return context.wrap_socket(plain, server_hostname=host)


def _unauthorized(settings: KafkaSettings, cause: str) -> Unauthorized:
    return Unauthorized(f"Kafka at {settings.servers} refused these credentials: {cause}")


def _unavailable(settings: KafkaSettings, cause: str) -> Unavailable:
    return Unavailable(f"Kafka at {settings.servers} is unavailable: {cause}")
