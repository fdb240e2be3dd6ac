"""Defines where Kafka is, and how to connect to it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from treemem_schemas.environment import read_variables
from treemem_schemas.errors import InvalidInput

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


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
        sasl_mechanism: `PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`.
        sasl_username: The user's name, which the SASL protocols need.
        sasl_password: The user's password, which the SASL protocols need.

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
        for name in ("ssl_cafile", "ssl_certfile", "ssl_keyfile"):
            if (file := getattr(self, name)) and not Path(file).is_file():
                raise InvalidInput(f"{_variable(name)} names {file}, which is not a file")
        if self.security_protocol.startswith("SASL") and not (self.sasl_username and self.sasl_password):
            raise InvalidInput(f"SASL needs {_variable('sasl_username')} and {_variable('sasl_password')}")

    @classmethod
    def from_env(cls, servers: str) -> Self:
        """Returns settings for these brokers, with every other field read from `TREEMEM_KAFKA_<FIELD>`."""
        return cls(servers, **read_variables(cls, "TREEMEM_KAFKA_"))

    @property
    def control_topic(self) -> str:
        """Names the small second topic, which records epochs, policies and revoked tokens."""
        return f"{self.topic}.control"


def _variable(field_name: str) -> str:
    return f"TREEMEM_KAFKA_{field_name.upper()}"
