"""Defines where Kafka is, and how to connect to it."""

import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Self

from treemem_schemas.environment import read_variables, whole_number
from treemem_schemas.errors import InvalidInput

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM")
_EXTENSIONS = re.compile(r"[A-Za-z]+=[^,\s]+(,[A-Za-z]+=[^,\s]+)*")
# A request must have room for a whole batch of the producer's.
_REQUEST_BYTES = 256 * 1024, 2**30
_REPLICAS = 1, 2**15 - 1


@dataclass(frozen=True)
class KafkaSettings:
    """Says how to reach Kafka. Constructing one reads no environment; `from_env` does.

    Attributes:
        servers: The brokers, as `host:port,host:port`.
        topic: The topic that holds the log.
        security_protocol: `PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`.
        ssl_cafile: The file of certificates that the brokers are verified against.
        ssl_certfile: The client's own certificate, for mutual TLS.
        ssl_keyfile: The private key of that certificate.
        ssl_password: The password of that key.
        sasl_mechanism: `PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512`, `OAUTHBEARER` or `AWS_MSK_IAM`.
        sasl_username: The user's name, or with OAuth the client's id.
        sasl_password: The user's password, or with OAuth the client's secret.
        sasl_oauth_token_url: The endpoint that gives OAuth tokens for the client's id and secret.
        sasl_oauth_token_file: A file that holds the current OAuth token, to use instead of an endpoint.
        sasl_oauth_scope: The scope to ask the endpoint for.
        sasl_oauth_extensions: SASL extensions to send with the token, as `name=value,name=value`.
        max_request_bytes: The size of the largest request that a writer sends to a broker.
        replication_factor: How many replicas a new topic gets. By default, one for each broker, up to three.

    Raises:
        InvalidInput: A value is malformed, a file does not exist, or SASL lacks its credentials.
    """

    servers: str
    topic: str = "treemem.events"
    security_protocol: str = "PLAINTEXT"
    ssl_cafile: str | None = None
    ssl_certfile: str | None = None
    ssl_keyfile: str | None = None
    ssl_password: str | None = field(default=None, repr=False)
    sasl_mechanism: str = "PLAIN"
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    sasl_oauth_token_url: str | None = field(default=None, repr=False)
    sasl_oauth_token_file: str | None = None
    sasl_oauth_scope: str | None = None
    sasl_oauth_extensions: str | None = None
    max_request_bytes: Annotated[int, whole_number(*_REQUEST_BYTES)] = 2**30
    replication_factor: Annotated[int | None, whole_number(*_REPLICAS)] = None

    def __post_init__(self) -> None:
        for server in self.servers.split(","):
            host, _, port = server.strip().rpartition(":")
            if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
                # In a URL, what precedes an @ may be a password.
                shown = "a URL" if "@" in self.servers else repr(self.servers)
                raise InvalidInput(f"TREEMEM_KAFKA must list brokers as host:port, not {shown}")
        for name, allowed in (("security_protocol", _PROTOCOLS), ("sasl_mechanism", _MECHANISMS)):
            if getattr(self, name) not in allowed:
                raise InvalidInput(f"{_variable(name)} must be one of {', '.join(allowed)}")
        for name in ("ssl_cafile", "ssl_certfile", "ssl_keyfile", "sasl_oauth_token_file"):
            if (file := getattr(self, name)) and not Path(file).is_file():
                raise InvalidInput(f"{_variable(name)} names {file}, which is not a file")
        for name, (least, most) in (("max_request_bytes", _REQUEST_BYTES), ("replication_factor", _REPLICAS)):
            if (number := getattr(self, name)) is not None and not least <= number <= most:
                raise InvalidInput(f"{_variable(name)} must be a whole number from {least} to {most}")
        if self.security_protocol.startswith("SASL"):
            _check_sasl(self)

    @classmethod
    def from_env(cls, servers: str) -> Self:
        """Returns settings for these brokers, with every other field read from `TREEMEM_KAFKA_<FIELD>`."""
        return cls(servers, **read_variables(cls, "TREEMEM_KAFKA_"))

    @property
    def control_topic(self) -> str:
        """Names the small second topic, which records epochs, policies and revoked tokens."""
        return f"{self.topic}.control"


def _check_sasl(settings: KafkaSettings) -> None:
    """Raises `InvalidInput` unless the settings have all that their SASL mechanism needs."""
    if settings.sasl_mechanism == "AWS_MSK_IAM":
        if settings.security_protocol != "SASL_SSL":
            raise InvalidInput(f"AWS_MSK_IAM needs {_variable('security_protocol')}=SASL_SSL")
        if not find_spec("botocore"):
            raise InvalidInput("AWS_MSK_IAM needs botocore; install treemem with its extra: '.[msk]'")
        return
    if settings.sasl_mechanism == "OAUTHBEARER":
        url, file = _variable("sasl_oauth_token_url"), _variable("sasl_oauth_token_file")
        if bool(settings.sasl_oauth_token_url) == bool(settings.sasl_oauth_token_file):
            raise InvalidInput(f"OAUTHBEARER needs either {url} or {file}, and not both")
        if settings.sasl_oauth_extensions and not _EXTENSIONS.fullmatch(settings.sasl_oauth_extensions):
            raise InvalidInput(f"{_variable('sasl_oauth_extensions')} must look like name=value,name=value")
        if not settings.sasl_oauth_token_url:
            return
        if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", settings.sasl_oauth_token_url):
            raise InvalidInput(f"{url} must be an address, such as https://login.example.com/oauth2/token")
    if not (settings.sasl_username and settings.sasl_password):
        raise InvalidInput(f"SASL needs {_variable('sasl_username')} and {_variable('sasl_password')}")


def _variable(field_name: str) -> str:
    return f"TREEMEM_KAFKA_{field_name.upper()}"
