"""Where Kafka is, and how to connect to it."""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

from treemem_schemas.errors import InvalidInput

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True)
class KafkaSettings:
    """Brokers as `host:port,host:port`, the topic, and TLS and SASL.

    `from_env` reads each other field from `TREEMEM_KAFKA_<FIELD>`.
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
                raise InvalidInput(f"TREEMEM_KAFKA must list brokers as host:port, not {self.servers!r}")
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
        given = {f.name: os.environ.get(_variable(f.name)) for f in fields(cls)[1:]}
        return cls(servers, **{name: value for name, value in given.items() if value})

    @property
    def control_topic(self) -> str:
        return f"{self.topic}.control"


def _variable(name: str) -> str:
    return f"TREEMEM_KAFKA_{name.upper()}"
