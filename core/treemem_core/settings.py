"""Defines the settings of the API and the workers, and reads them from `TREEMEM_*` variables.

A malformed value is refused when the settings are read. A missing one is refused when a role first
needs it. Constructing any of these classes by hand reads no environment.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import orjson
from pydantic import AfterValidator, Field, PlainValidator

from treemem_core.model_names import ENDPOINT_PREFIX, TORCH_PREFIX
from treemem_events.encryption.cipher import Key
from treemem_events.encryption.sealing import sealed_size
from treemem_events.placement import MAIN_DATABASE
from treemem_events.settings import KafkaSettings
from treemem_schemas.environment import read_variables, whole_number
from treemem_schemas.errors import InvalidInput
from treemem_schemas.limits import Limits

DEFAULT_EMBEDDER = "treemem-1"
_EMBEDDER_ALIASES = {
    "none": None,
    "multilingual": f"{TORCH_PREFIX}sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
_HTTP_URL = re.compile(r"https?://[^\s/]+(/\S*)?")
_EXAMPLE_URL = "http://localhost:11434/v1"
_OTHER_DATABASE_VARIABLE = re.compile(r"TREEMEM_DATABASE_([A-Z0-9_]+)_URL")
T = TypeVar("T")

_Positive = Annotated[int, whole_number()]
_Stripped = Annotated[str | None, AfterValidator(lambda text: text.strip() or None)]
_Embedder = Annotated[str | None, AfterValidator(lambda name: _EMBEDDER_ALIASES.get(name.lower(), name))]
_Reranker = Annotated[str | None, AfterValidator(lambda name: None if name.lower() == "none" else name)]


def required(value: T | None, variable: str) -> T:
    """Returns a setting's value, or raises `InvalidInput` with the name of its variable if it is unset."""
    if not value:
        raise InvalidInput(f'{variable} is not set; for the local stack, run: eval "$(treemem env)"')
    return value


def database_variable(name: str) -> str:
    """Returns the name of the variable that holds a database's address."""
    return "TREEMEM_DATABASE_URL" if name == MAIN_DATABASE else f"TREEMEM_DATABASE_{name.upper()}_URL"


def postgres_server_name(database: str) -> str:
    """Returns the name under which probes and metrics report a database."""
    return "postgres" if database == MAIN_DATABASE else f"postgres-{database}"


def _other_database_urls() -> dict[str, str]:
    """Reads every `TREEMEM_DATABASE_<NAME>_URL`, and returns the addresses by their names in lower case."""
    return {
        match[1].lower(): url
        for variable, url in sorted(os.environ.items())
        if url and (match := _OTHER_DATABASE_VARIABLE.fullmatch(variable))
    }


def _parse_extra_body(text: str) -> dict[str, Any] | None:
    """Reads a JSON object of request fields. No error quotes the text, which may hold a secret."""
    if not text.strip():
        return None
    try:
        extra = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise ValueError(
            f"must be a JSON object, but is not valid JSON at character {error.pos + 1}"
        ) from None
    if not isinstance(extra, dict):
        raise ValueError('must be a JSON object, such as {"enable_thinking": false}')
    if "messages" in extra or "input" in extra or extra.get("stream"):
        raise ValueError("cannot set messages, input or stream")
    return extra


@dataclass(frozen=True)
class Endpoint:
    """Locates an OpenAI-compatible server.

    There is no default address, so no text leaves the deployment unless an operator says where it may go.
    Errors cite `url_variable`, the name of the variable, because the URL itself may hold a password.
    """

    url_variable: str
    url: _Stripped = field(default=None, repr=False)
    key: _Stripped = field(default=None, repr=False)
    extra_body: Annotated[dict[str, Any] | None, PlainValidator(_parse_extra_body)] = field(
        default=None, repr=False, hash=False
    )
    """Fields to add to every request. One whose value is None is removed from it."""

    @classmethod
    def from_env(cls, prefix: str, url_required: bool) -> Self:
        """Reads `<prefix>URL`, `<prefix>KEY` and `<prefix>EXTRA_BODY`."""
        endpoint = cls(f"{prefix}URL", **read_variables(cls, prefix))
        if (url_required or endpoint.url) and not _HTTP_URL.fullmatch(endpoint.url or ""):
            raise InvalidInput(f"{prefix}URL must be an endpoint's address, such as {_EXAMPLE_URL}")
        return endpoint


ExtractBy = Literal["learned", "rules", "llm"]


def _parse_extract_by(text: str) -> str | None:
    """Returns the extractor that `TREEMEM_EXTRACT_BY` names, or None if it is blank."""
    if (choice := text.strip().lower()) not in (*get_args(ExtractBy), ""):
        raise ValueError(f"must be learned, rules or llm, not {choice!r}")
    return choice or None


@dataclass(frozen=True)
class ExtractionSettings:
    """Says when facts are extracted from a space's turns, and how much an LLM may be used for that."""

    turns: _Positive = 10
    """Extraction is due once this many turns are waiting."""
    idle_seconds: _Positive = 30
    """Extraction of fewer turns is due once the space has been quiet for this long."""
    by: Annotated[ExtractBy, PlainValidator(_parse_extract_by)] = "learned"
    """Which extractor finds the facts."""
    llm_seconds: _Positive = 60
    """The timeout of a call to the LLM."""
    daily_tokens: Annotated[int, whole_number(maximum=2**53)] = 1_000_000
    """The LLM tokens that each tenant may use in a day."""

    @property
    def by_llm(self) -> bool:
        """Whether the LLM extracts facts, and so also writes upkeep's summaries."""
        return self.by == "llm"

    @classmethod
    def from_env(cls, has_llm: bool, has_embedder: bool) -> Self:
        """Reads `TREEMEM_EXTRACT_*`.

        By default the LLM extracts if there is one. Otherwise the learned reader does, unless the deployment
        runs no embedding model, which leaves the rules.
        """
        values = read_variables(cls, "TREEMEM_EXTRACT_")
        if values.get("by") is None:
            without_llm = "learned" if has_embedder else "rules"
            values["by"] = "llm" if has_llm else without_llm
        if values["by"] == "llm" and not has_llm:
            raise InvalidInput("TREEMEM_EXTRACT_BY is llm, but TREEMEM_LLM is not set")
        return cls(**values)


@dataclass(frozen=True)
class Settings:
    """Holds every setting of a server role. docs/operations.md explains each variable.

    A field is set by `TREEMEM_<FIELD>`, unless it names another variable or is a group of its own.
    """

    kafka: Annotated[KafkaSettings | None, PlainValidator(KafkaSettings.from_env)] = None
    embedded_log: Annotated[Path | None, AfterValidator(lambda path: path.resolve())] = None
    """The SQLite file that holds the log, in a deployment without Kafka."""
    topic: Annotated[str, Field(alias="TREEMEM_KAFKA_TOPIC")] = KafkaSettings.topic
    database_url: str | None = field(default=None, repr=False)
    other_database_urls: dict[str, str] = field(default_factory=dict, repr=False, hash=False)
    """The address of each further database, by its name, from `TREEMEM_DATABASE_<NAME>_URL`."""
    valkey_url: str | None = field(default=None, repr=False)
    secret: str | None = field(default=None, repr=False)
    """The key that signs the API's tokens."""
    fallback_secret: str | None = field(default=None, repr=False)
    """A second key, whose tokens are accepted too while the secret is being changed."""
    master_key: _Stripped = field(default=None, repr=False)
    """The key that encrypts the tenants' keys. Setting it turns encryption on."""
    fallback_master_key: _Stripped = field(default=None, repr=False)
    """A second master key, which opens the tenants' keys too during a rotation."""
    keys: str | None = None
    """Where the tenants' keys are stored: a folder's absolute path, or `s3://bucket/prefix`."""
    schema: str = "treemem"
    partitions: Annotated[int, whole_number(maximum=9999)] = 16
    embedder: _Embedder = DEFAULT_EMBEDDER
    embedder_endpoint: Endpoint = Endpoint("TREEMEM_EMBEDDER_URL")
    reranker: _Reranker = None
    llm: str | None = None
    llm_endpoint: Endpoint = Endpoint("TREEMEM_LLM_URL")
    llm_context_tokens: Annotated[int, whole_number(minimum=2048)] = 4096
    """The context window that every prompt and its answer are fitted into. The default is Ollama's."""
    verifier: str | None = None
    """A second LLM, which must confirm each important fact that the first one finds."""
    verifier_endpoint: Endpoint = Endpoint("TREEMEM_VERIFIER_URL")
    extraction: ExtractionSettings = ExtractionSettings()
    index_megabytes: _Positive = 512
    archive: str | None = None
    """Where the log is archived: a folder's absolute path, or `s3://bucket/prefix`."""
    upkeep_seconds: Annotated[int, whole_number(maximum=86400)] = 3600
    trim_after_days: Annotated[int, whole_number(minimum=0, maximum=36500)] = 7
    burst_writes: _Positive = 1000
    statement_seconds: Annotated[int, whole_number(minimum=0, maximum=86400)] = 900
    """Postgres cancels a statement that runs longer. 0 lifts the limit."""
    probe_milliseconds: _Positive = 1500
    """A probe counts a server as down if it takes longer to answer."""
    stall_seconds: _Positive = 60
    """A loop has stalled if one round takes longer."""
    job_stall_seconds: _Positive = 900
    """A job other than upkeep has stalled if it runs longer."""
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z_][a-z0-9_]{0,49}", self.schema) or self.schema == "public":
            raise InvalidInput(
                "TREEMEM_SCHEMA must name a schema for treemem alone, not public, since a rebuild drops it: "
                "at most 50 lower-case letters, digits and underscores"
            )
        self._check_databases()
        if self.embedded_log and self.kafka:
            raise InvalidInput("TREEMEM_EMBEDDED_LOG and TREEMEM_KAFKA each name a log; unset one of them")
        if any((self.master_key, self.fallback_master_key, self.keys)):
            self._check_encryption()
        if self.verifier and not self.extraction.by_llm:
            raise InvalidInput(
                "TREEMEM_VERIFIER checks the facts that an LLM extracts, but TREEMEM_LLM is not set "
                "or TREEMEM_EXTRACT_BY is not llm"
            )

    def _check_databases(self) -> None:
        names_by_url = {self.database_url: MAIN_DATABASE}
        for name, url in self.other_database_urls.items():
            if name == MAIN_DATABASE:
                raise InvalidInput(
                    "the main database's variable is TREEMEM_DATABASE_URL; choose another name"
                )
            if (other := names_by_url.setdefault(url, name)) != name:
                raise InvalidInput(f"{database_variable(name)} is the same as {database_variable(other)}")

    @property
    def database_names(self) -> tuple[str, ...]:
        """Names the deployment's databases, starting with the main one."""
        return (MAIN_DATABASE, *self.other_database_urls)

    def _check_encryption(self) -> None:
        if not (self.master_key and self.keys):
            raise InvalidInput("encryption needs both TREEMEM_MASTER_KEY and TREEMEM_KEYS")
        if self.archive and PurePath(self.keys).is_relative_to(self.archive):
            raise InvalidInput(
                "TREEMEM_KEYS must lie outside TREEMEM_ARCHIVE, or its backups would hold the keys"
            )
        _ = self.master_keys

    @property
    def master_keys(self) -> list[Key]:
        """Returns the master key, and then the fallback if there is one."""
        texts = {
            "TREEMEM_MASTER_KEY": self.master_key,
            "TREEMEM_FALLBACK_MASTER_KEY": self.fallback_master_key,
        }
        return [Key.parse(text, variable) for variable, text in texts.items() if text]

    @property
    def max_record_bytes(self) -> int:
        """Returns how large the largest event is in the log."""
        return sealed_size(self.limits.event_bytes) if self.master_key else self.limits.event_bytes

    @property
    def server_names(self) -> tuple[str, ...]:
        """Names the servers that this deployment depends on, starting with the one that holds the log."""
        databases = map(postgres_server_name, self.database_names)
        return ("log", *databases) if self.embedded_log else ("kafka", *databases, "valkey")

    def require(self, *field_names: str) -> None:
        """Raises `InvalidInput` if one of these fields is unset, so that a role fails as soon as it starts.

        A deployment with an embedded log needs neither Kafka nor Valkey, so there those two may be unset.
        """
        for name in field_names:
            if not (self.embedded_log and name in ("kafka", "valkey_url")):
                required(getattr(self, name), f"TREEMEM_{name.upper()}")

    @classmethod
    def from_env(cls) -> Self:
        """Reads all settings from the environment. Raises `InvalidInput` for the first invalid one."""
        values = read_variables(cls, "TREEMEM_")
        embedder = values.get("embedder", DEFAULT_EMBEDDER)
        embedder_is_hosted = (embedder or "").startswith(ENDPOINT_PREFIX)
        return cls(
            **values,
            other_database_urls=_other_database_urls(),
            embedder_endpoint=Endpoint.from_env("TREEMEM_EMBEDDER_", url_required=embedder_is_hosted),
            llm_endpoint=Endpoint.from_env("TREEMEM_LLM_", url_required="llm" in values),
            verifier_endpoint=Endpoint.from_env("TREEMEM_VERIFIER_", url_required="verifier" in values),
            extraction=ExtractionSettings.from_env(has_llm="llm" in values, has_embedder=bool(embedder)),
            limits=Limits.from_env(),
        )
