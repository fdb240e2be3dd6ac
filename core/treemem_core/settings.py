"""The servers' settings, from `TREEMEM_*` variables. Each is checked when a role first needs it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import InvalidInput
from treemem_schemas.limits import Limits, whole_number

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
TORCH_PREFIX, ENDPOINT_PREFIX = "sentence-transformers:", "openai:"
_EMBEDDERS = {
    "none": None,
    "multilingual": f"{TORCH_PREFIX}sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
T = TypeVar("T")


def required(value: T | None, variable: str) -> T:
    if not value:
        raise InvalidInput(f'{variable} is not set; for the local stack, run: eval "$(treemem env)"')
    return value


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible server. There is no default, so no text leaves unless an operator says where."""

    url_variable: str
    url: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)

    @classmethod
    def from_env(cls, prefix: str, needed: bool) -> Self:
        url, key = (os.environ.get(f"{prefix}_{name}", "").strip() or None for name in ("URL", "KEY"))
        if (needed or url) and not re.fullmatch(r"https?://[^\s/]+(/\S*)?", url or ""):
            raise InvalidInput(
                f"{prefix}_URL must be an endpoint's address, such as http://localhost:11434/v1"
            )
        return cls(f"{prefix}_URL", url, key)


@dataclass(frozen=True)
class ExtractionSettings:
    """When extraction is due, and what it may ask of an LLM."""

    turns: int = 10
    idle_seconds: int = 30
    by_llm: bool = False
    llm_seconds: int = 60
    daily_tokens: int = 1_000_000

    @classmethod
    def from_env(cls, has_llm: bool) -> Self:
        by = os.environ.get("TREEMEM_EXTRACT_BY", "").strip().lower() or ("llm" if has_llm else "rules")
        if by not in ("rules", "llm"):
            raise InvalidInput(f"TREEMEM_EXTRACT_BY must be rules or llm, not {by!r}")
        if by == "llm" and not has_llm:
            raise InvalidInput("TREEMEM_EXTRACT_BY is llm, but TREEMEM_LLM is not set")
        return cls(
            turns=whole_number("TREEMEM_EXTRACT_TURNS", cls.turns),
            idle_seconds=whole_number("TREEMEM_EXTRACT_IDLE_SECONDS", cls.idle_seconds),
            by_llm=by == "llm",
            llm_seconds=whole_number("TREEMEM_EXTRACT_LLM_SECONDS", cls.llm_seconds),
            daily_tokens=whole_number("TREEMEM_EXTRACT_DAILY_TOKENS", cls.daily_tokens, most=2**53),
        )


@dataclass(frozen=True)
class Settings:
    kafka: KafkaSettings | None = None
    embedded_log: Path | None = None
    topic: str = KafkaSettings.topic
    database_url: str | None = field(default=None, repr=False)
    valkey_url: str | None = field(default=None, repr=False)
    secret: str | None = field(default=None, repr=False)
    schema: str = "treemem"
    partitions: int = 16
    embedder: str | None = DEFAULT_EMBEDDER
    embedder_endpoint: Endpoint = Endpoint("TREEMEM_EMBEDDER_URL")
    reranker: str | None = None
    llm: str | None = None
    llm_endpoint: Endpoint = Endpoint("TREEMEM_LLM_URL")
    extraction: ExtractionSettings = ExtractionSettings()
    index_megabytes: int = 512
    archive: str | None = None
    upkeep_seconds: int = 3600
    trim_after_days: int = 7
    burst_writes: int = 1000
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z_][a-z0-9_]{0,49}", self.schema) or self.schema == "public":
            raise InvalidInput(
                "TREEMEM_SCHEMA must name a schema for treemem alone, not public, since a rebuild drops it: "
                "at most 50 lower-case letters, digits and underscores"
            )
        if self.embedded_log and self.kafka:
            raise InvalidInput("TREEMEM_EMBEDDED_LOG and TREEMEM_KAFKA each name a log; unset one of them")

    @property
    def server_names(self) -> tuple[str, ...]:
        """The log comes first."""
        return ("log", "postgres") if self.embedded_log else ("kafka", "postgres", "valkey")

    def require(self, *names: str) -> None:
        """Lets a role fail at its start, and not at its first piece of work."""
        for name in names:
            if not (self.embedded_log and name in ("kafka", "valkey_url")):
                required(getattr(self, name), f"TREEMEM_{name.upper()}")

    @classmethod
    def from_env(cls) -> Self:
        get = os.environ.get
        embedder = get("TREEMEM_EMBEDDER") or DEFAULT_EMBEDDER
        reranker = get("TREEMEM_RERANKER") or "none"
        return cls(
            kafka=KafkaSettings.from_env(servers) if (servers := get("TREEMEM_KAFKA")) else None,
            embedded_log=Path(file).resolve() if (file := get("TREEMEM_EMBEDDED_LOG")) else None,
            topic=get("TREEMEM_KAFKA_TOPIC") or cls.topic,
            database_url=get("TREEMEM_DATABASE_URL"),
            valkey_url=get("TREEMEM_VALKEY_URL"),
            secret=get("TREEMEM_SECRET"),
            schema=get("TREEMEM_SCHEMA") or cls.schema,
            partitions=whole_number("TREEMEM_PARTITIONS", cls.partitions, most=9999),
            embedder=_EMBEDDERS.get(embedder.lower(), embedder),
            embedder_endpoint=Endpoint.from_env("TREEMEM_EMBEDDER", embedder.startswith(ENDPOINT_PREFIX)),
            reranker=reranker if reranker.lower() != "none" else None,
            llm=get("TREEMEM_LLM") or None,
            llm_endpoint=Endpoint.from_env("TREEMEM_LLM", bool(get("TREEMEM_LLM"))),
            extraction=ExtractionSettings.from_env(bool(get("TREEMEM_LLM"))),
            index_megabytes=whole_number("TREEMEM_INDEX_MEGABYTES", cls.index_megabytes),
            archive=get("TREEMEM_ARCHIVE") or None,
            upkeep_seconds=whole_number("TREEMEM_UPKEEP_SECONDS", cls.upkeep_seconds, most=86400),
            trim_after_days=whole_number("TREEMEM_TRIM_AFTER_DAYS", cls.trim_after_days, most=36500, least=0),
            burst_writes=whole_number("TREEMEM_BURST_WRITES", cls.burst_writes),
            limits=Limits.from_env(),
        )
