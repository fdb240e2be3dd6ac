"""The servers' `TREEMEM_*` variables: what each one sets, and its default.

The fields that hold the settings are internal, so no description names one. A variable is described by the
value that changes when it is set: that value without the variable, which is its default, and with it.
"""

import os
from dataclasses import is_dataclass
from pathlib import Path
from unittest.mock import patch

from pydantic import BaseModel, SecretStr

_FILE = __file__  # some variables must name a file that exists; descriptions call it FILE
_KAFKA = {"KAFKA": "127.0.0.1:9092"}
_LLM = {"LLM": "a-model", "LLM_URL": "http://127.0.0.1:1/v1"}
_NUMBERS = """
    PARTITIONS INDEX_MEGABYTES UPKEEP_SECONDS TRIM_AFTER_DAYS BURST_WRITES EXTRACT_TURNS EXTRACT_IDLE_SECONDS
    EXTRACT_LLM_SECONDS EXTRACT_DAILY_TOKENS MAX_EVENT_BYTES MAX_REQUEST_BYTES MAX_REQUEST_VALUES
    MAX_REQUEST_EVENTS MAX_OBSERVATION_BYTES MAX_MEMORY_BYTES MAX_QUERY_BYTES MAX_METADATA_BYTES
    MAX_METADATA_DEPTH MAX_NAME_CHARS MAX_PATH_DEPTH MAX_TAGS MAX_REQUESTS_PER_SECOND
    MAX_TENANT_REQUESTS_PER_SECOND
"""
# A variable without its prefix, a value to try, and the other variables that it needs.
PROBES = [
    *((name, "23", {}) for name in _NUMBERS.split()),
    ("TRIM_AFTER_DAYS", "0", {}),
    ("KAFKA", "127.0.0.1:1,127.0.0.1:2", _KAFKA),
    ("KAFKA_TOPIC", "another.topic", _KAFKA),
    ("KAFKA_SECURITY_PROTOCOL", "SSL", _KAFKA),
    ("KAFKA_SSL_CAFILE", _FILE, _KAFKA),
    ("KAFKA_SSL_CERTFILE", _FILE, _KAFKA),
    ("KAFKA_SSL_KEYFILE", _FILE, _KAFKA),
    ("KAFKA_SSL_PASSWORD", "a password", _KAFKA),
    ("KAFKA_SASL_MECHANISM", "SCRAM-SHA-512", _KAFKA),
    ("KAFKA_SASL_USERNAME", "a user", _KAFKA),
    ("KAFKA_SASL_PASSWORD", "a password", _KAFKA),
    ("EMBEDDED_LOG", "/data/log.sqlite", {}),
    ("DATABASE_URL", "postgresql://127.0.0.1:1/memory", {}),
    ("VALKEY_URL", "redis://127.0.0.1:1/0", {}),
    ("SECRET", "s" * 32, {}),
    ("SCHEMA", "another_schema", {}),
    ("ARCHIVE", "s3://bucket/prefix", {}),
    ("EMBEDDER", "owner/model", {}),
    ("EMBEDDER", "none", {}),
    ("EMBEDDER", "multilingual", {}),
    ("EMBEDDER_URL", "http://127.0.0.1:1/v1", {}),
    ("EMBEDDER_KEY", "a key", {}),
    ("RERANKER", "owner/model", {}),
    ("RERANKER", "none", {"RERANKER": "owner/model"}),
    ("LLM", "a-model", {"LLM_URL": _LLM["LLM_URL"], "EXTRACT_BY": "rules"}),
    ("LLM_URL", "http://127.0.0.1:1/v1", {}),
    ("LLM_KEY", "a key", {}),
    ("EXTRACT_BY", "rules", _LLM),
    ("MASK", "emails,-cards", {}),
    ("MASK", "none", {}),
    ("MASK", "all", {}),
    # An empty variable counts as unset, which Compose files rely on.
    ("PARTITIONS", "", {"PARTITIONS": "23"}),
    ("SCHEMA", "", {"SCHEMA": "another_schema"}),
    ("EMBEDDER", "", {"EMBEDDER": "none"}),
]


def load_settings():
    """Reads the settings from the environment. This is the only use of internal names here."""
    from treemem_core.settings import Settings

    return Settings.from_env()


def describe(load=load_settings, probes=PROBES):
    """Maps each probe to the changes that it makes, each written as `value before -> value after`."""
    described = {}
    for name, value, others in probes:
        before, after = _values(load, others), _values(load, others | {name: value})
        changed = [path for path in after if before.get(path) != after[path]]
        changes = sorted(f"{before.get(path)!r} -> {after[path]!r}" for path in changed)
        probe = f"TREEMEM_{name}={value}".replace(_FILE, "FILE")
        described[probe] = {change.replace(_FILE, "FILE"): True for change in changes}
    return described


def _values(load, variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("TREEMEM_")}
    env |= {f"TREEMEM_{name}": value for name, value in variables.items()}
    with patch.dict(os.environ, env, clear=True):
        return dict(_leaves(load()))


def _leaves(value, path=()):
    """Yields the plain values within nested dataclasses or pydantic models, properties included."""
    if is_dataclass(value) or isinstance(value, BaseModel):
        for name, inner in vars(value).items():
            yield from _leaves(inner, (*path, name))
        for name, attribute in vars(type(value)).items():
            if isinstance(attribute, property):
                yield from _leaves(getattr(value, name), (*path, name))
    elif isinstance(value, SecretStr):
        yield path, value.get_secret_value()
    elif isinstance(value, tuple | list | set | frozenset):
        yield path, sorted(value)
    else:
        yield path, str(value) if isinstance(value, Path) else value
