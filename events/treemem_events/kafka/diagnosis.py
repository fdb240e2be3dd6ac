"""Finds out why a client could not connect. kafka-python reports every cause as the same time-out."""

import socket
import ssl
from typing import Any

from kafka.errors import KafkaError
from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest
from kafka.protocol.parser import KafkaProtocol
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import Unauthorized

_SECONDS = 1.0


def why_unreachable(settings: KafkaSettings) -> str:
    """Connects to the first broker, step by step. Raises Unauthorized if that refuses the credentials."""
    host, _, port = settings.servers.split(",")[0].strip().rpartition(":")
    host = host.strip("[]")
    try:
        with (
            socket.create_connection((host, int(port)), _SECONDS) as plain,
            _secured(plain, host, settings) as link,
        ):
            _ask(link, ApiVersionsRequest(version=0))
            if settings.security_protocol.startswith("SASL"):
                _authenticate(link, host, settings)
            _ask(link, MetadataRequest(version=1, topics=[]))
    except (EOFError, ConnectionResetError, ssl.SSLEOFError, KafkaError):
        return f"it hung up; is {settings.security_protocol} the right TREEMEM_KAFKA_SECURITY_PROTOCOL?"
    except OSError as error:
        return str(error)
    return "it did not answer in time"


def _secured(plain: socket.socket, host: str, settings: KafkaSettings) -> socket.socket:
    if not settings.security_protocol.endswith("SSL"):
        return plain
    context = ssl.create_default_context(cafile=settings.ssl_cafile)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as the client has it
    if settings.ssl_certfile:
        context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, settings.ssl_password)
    return context.wrap_socket(plain, server_hostname=host)


def _authenticate(link: socket.socket, host: str, settings: KafkaSettings) -> None:
    refused = f"Kafka at {settings.servers} refused these credentials"
    answer = _ask(link, SaslHandshakeRequest(version=1, mechanism=settings.sasl_mechanism))
    if answer.error_code:
        offered = ", ".join(answer.mechanisms) or "none"
        raise Unauthorized(f"{refused}: its SASL mechanisms are {offered}, not {settings.sasl_mechanism}")
    mechanism = get_sasl_mechanism(settings.sasl_mechanism)(
        host=host,
        security_protocol=settings.security_protocol,
        sasl_mechanism=settings.sasl_mechanism,
        sasl_plain_username=settings.sasl_username,
        sasl_plain_password=settings.sasl_password,
    )
    while not mechanism.is_done():
        answer = _ask(link, SaslAuthenticateRequest(version=1, auth_bytes=mechanism.auth_bytes()))
        if answer.error_code:
            raise Unauthorized(f"{refused}: {answer.error_message}")
        mechanism.receive(answer.auth_bytes)


def _ask(link: socket.socket, request: Any) -> Any:
    protocol = KafkaProtocol(client_id="treemem")
    protocol.send_request(request)
    link.sendall(protocol.send_bytes())
    while received := link.recv(65536):
        if answers := protocol.receive_bytes(received):
            return answers[0][1]
    raise EOFError
