"""Wraps every use of kafka-python's private or undocumented names.

Any release of kafka-python may change these names, so pyproject.toml pins it to one patch series. Before
raising that pin, check this file against the new release. A test fails if another file uses such a name.
"""

import socket
from collections.abc import Callable
from typing import Any

from kafka.net.sasl import get_sasl_mechanism
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.partitioner import default as default_partitioner
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest
from kafka.protocol.parser import KafkaProtocol
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

# Hashes a record's key as Java's client does.
murmur2: Callable[[bytes], int] = default_partitioner.murmur2


def refresh_metadata(consumer: Any) -> None:
    """Makes a consumer look up the partitions' leaders again."""
    consumer._cluster.request_update()


def unauthorized_topics(consumer: Any) -> set[str]:
    """Returns the topics that a consumer asked about in its last look-up of leaders, and may not see."""
    return set(consumer._cluster.unauthorized_topics)


def token_provider(token: Callable[[], str], extensions: dict[str, str]) -> Any:
    """Returns the object that kafka-python asks for an OAuth token whenever it authenticates."""

    class Provider(AbstractTokenProvider):  # type: ignore[misc]
        def token(self) -> str:
            return token()

        def extensions(self) -> dict[str, str]:
            return extensions

    return Provider()


def force_close(producer: Any) -> None:
    """Stops a producer's sending thread at once, which fails every record that it has not delivered."""
    producer._sender.force_close()


def when_answered(
    futures: list[Any], on_success: Callable[[list[Any]], None], on_error: Callable[[BaseException], None]
) -> None:
    """Calls one of the callbacks once the broker has answered for all of one partition's records.

    `futures` are the results of `KafkaProducer.send`. `on_success` gets the `RecordMetadata` of each.
    """
    # A partition's last record is normally the last to be answered, so one callback serves them all.
    if unanswered := next((future for future in reversed(futures) if not future.is_done), None):
        unanswered.add_both(lambda _: when_answered(futures, on_success, on_error))
    elif error := next((future.exception for future in futures if future.exception), None):
        on_error(error)
    else:
        on_success([future.value for future in futures])


def handshake(connection: socket.socket, host: str, client_options: dict[str, Any]) -> str | None:
    """Makes the first requests of a client on an open socket, with SASL if the options ask for it.

    Returns the reason if the broker refuses the credentials, and None if it answers every request.
    Raises `EOFError` if the broker hangs up.
    """
    _request(connection, ApiVersionsRequest(version=0))
    if client_options["security_protocol"].startswith("SASL"):
        name = client_options["sasl_mechanism"]
        response = _request(connection, SaslHandshakeRequest(version=1, mechanism=name))
        if response.error_code:
            return f"its SASL mechanisms are {', '.join(response.mechanisms) or 'none'}, not {name}"
        mechanism = get_sasl_mechanism(name)(host=host, **client_options)
        while not mechanism.is_done():
            response = _request(
                connection, SaslAuthenticateRequest(version=1, auth_bytes=mechanism.auth_bytes())
            )
            if response.error_code:
                return str(response.error_message)
            mechanism.receive(response.auth_bytes)
    _request(connection, MetadataRequest(version=1, topics=[]))
    return None


def _request(connection: socket.socket, request: Any) -> Any:
    """Sends one request in Kafka's wire protocol, and returns the broker's response."""
    protocol = KafkaProtocol(client_id="treemem")
    protocol.send_request(request)
    connection.sendall(protocol.send_bytes())
    while received := connection.recv(65536):
        if responses := protocol.receive_bytes(received):
            return responses[0][1]
    raise EOFError
