"""Settings come from the environment only through `from_env`, and a bad value is named."""

import os
import pickle
import traceback
from dataclasses import FrozenInstanceError, replace

import pytest

from treemem_core.settings import Settings
from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import InvalidInput
from treemem_schemas.limits import Limits

LLM = {"LLM": "a-model", "LLM_URL": "http://127.0.0.1:1/v1"}
OAUTH = {"SASL_MECHANISM": "OAUTHBEARER", "SASL_OAUTH_TOKEN_URL": "http://127.0.0.1:1/token"}


@pytest.fixture
def read(monkeypatch):
    """Returns a function that sets these `TREEMEM_*` variables, and no others, and reads the settings."""
    for name in [name for name in os.environ if name.startswith("TREEMEM_")]:
        monkeypatch.delenv(name)

    def set_and_read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"TREEMEM_{name}", value)
        return Settings.from_env()

    return set_and_read


def test_constructing_settings_by_hand_reads_no_environment(read):
    defaults = Settings(), KafkaSettings("a:1"), Limits()

    from_env = read(PARTITIONS="3", KAFKA="a:1", KAFKA_TOPIC="other", MAX_TAGS="2")

    assert (from_env.partitions, from_env.kafka.topic, from_env.limits.tags) == (3, "other", 2)
    assert (Settings(), KafkaSettings("a:1"), Limits()) == defaults
    assert pickle.loads(pickle.dumps(from_env)) == from_env  # a rebuild sends them to other processes


def test_empty_variables_blank_numbers_and_other_names_count_as_unset(read, monkeypatch):
    for name in ("treemem_partitions", "partitions", "SECRET", "TREEMEM_LIMITS", "TREEMEM_MAX_MASKS"):
        monkeypatch.setenv(name, "3")
    empty = dict.fromkeys(["KAFKA", "SECRET", "EMBEDDED_LOG", "LLM", "MASK", "RERANKER"], "")
    blank = dict.fromkeys(["BURST_WRITES", "MAX_TAGS", "EXTRACT_BY", "LLM_URL", "LLM_KEY"], " ")

    assert read(**empty, **blank) == Settings()


def test_text_is_taken_as_it_is_and_numbers_may_have_spaces(read):
    settings = read(SECRET=' {"not": json} ', ARCHIVE="null", PARTITIONS=" 7 ", **LLM)

    assert (settings.secret, settings.archive, settings.partitions) == (' {"not": json} ', "null", 7)
    assert settings.extraction.by_llm


@pytest.mark.parametrize(
    ("variables", "by"),
    [
        ({}, "learned"),
        ({"EMBEDDER": "none"}, "rules"),
        ({"EMBEDDER": "none", **LLM}, "llm"),
        ({"EXTRACT_BY": " Learned ", **LLM}, "learned"),
        ({"EXTRACT_BY": "rules"}, "rules"),
    ],
)
def test_the_extractor_follows_from_the_models_unless_it_is_named(read, variables, by):
    extraction = read(**variables).extraction

    assert (extraction.by, extraction.by_llm) == (by, by == "llm")


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("PARTITIONS", "10000", "whole number from 1 to 9999"),
        ("PARTITIONS", "0", "whole number from 1 to 9999"),
        ("PARTITIONS", "4.0", "whole number"),
        ("UPKEEP_SECONDS", "86401", "from 1 to 86400"),
        ("TRIM_AFTER_DAYS", "-1", "from 0 to 36500"),
        ("EXTRACT_TURNS", "many", "whole number"),
        ("EXTRACT_BY", "magic", "rules or llm"),
        ("EXTRACT_BY", "llm", "TREEMEM_LLM is not set"),
        ("MAX_EVENT_BYTES", str(2**30 + 1), "whole number"),
        ("MAX_PATH_DEPTH", "100000", "whole number"),
        ("LLM_EXTRA_BODY", "{enable_thinking: false}", "not valid JSON at character 2"),
        ("EMBEDDER_EXTRA_BODY", "[1]", "must be a JSON object"),
        ("VERIFIER_EXTRA_BODY", '{"top_p": NaN}', "not valid JSON"),
        ("LLM_EXTRA_BODY", '{"stream": true}', "cannot set"),
        ("LLM_CONTEXT_TOKENS", "100", "from 2048"),
        ("MASK", "phone", "not 'phone'"),
        ("KAFKA", "no-port", "host:port"),
    ],
)
def test_a_bad_value_names_its_variable_and_the_cause(read, variable, value, cause):
    with pytest.raises(InvalidInput, match=f"^TREEMEM_{variable} .*{cause}"):
        read(**{variable: value})


@pytest.mark.parametrize(
    "variables",
    [
        {"PARTITIONS": "many"},
        {"LLM_EXTRA_BODY": '{"token": "hunter2"'},
        {"LLM_URL": "user:hunter2@127.0.0.1"},
        {"KAFKA": "kafka://user:hunter2@127.0.0.1:1"},
        {"KAFKA": "127.0.0.1:1", "KAFKA_SECURITY_PROTOCOL": "SASL_SSL"},
    ],
)
def test_no_error_shows_a_secret(read, variables):
    secrets = dict.fromkeys(["SECRET", "DATABASE_URL", "LLM_KEY", "KAFKA_SASL_PASSWORD"], "hunter2")

    with pytest.raises(InvalidInput) as raised:
        read(**secrets, **variables)

    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"SASL_MECHANISM": "OAUTHBEARER"}, "needs either TREEMEM_KAFKA_SASL_OAUTH_TOKEN_URL or"),
        (OAUTH | {"SASL_OAUTH_TOKEN_FILE": __file__}, "not both"),
        (OAUTH | {"SASL_OAUTH_TOKEN_URL": "login.example.com"}, "TOKEN_URL must be an address"),
        (OAUTH | {"SASL_OAUTH_EXTENSIONS": "cluster"}, "EXTENSIONS must look like name=value"),
        (OAUTH, "needs TREEMEM_KAFKA_SASL_USERNAME"),
        ({"SASL_MECHANISM": "AWS_MSK_IAM"}, "needs TREEMEM_KAFKA_SECURITY_PROTOCOL=SASL_SSL"),
        ({"REPLICATION_FACTOR": "0"}, "REPLICATION_FACTOR must be a whole number from 1"),
        ({"MAX_REQUEST_BYTES": "1000"}, "MAX_REQUEST_BYTES must be a whole number from 262144"),
    ],
)
def test_kafka_settings_that_cannot_work_are_named(read, variables, cause):
    variables = {f"KAFKA_{name}": value for name, value in variables.items()}

    with pytest.raises(InvalidInput, match=cause):
        read(KAFKA="127.0.0.1:1", KAFKA_SECURITY_PROTOCOL="SASL_PLAINTEXT", **variables)


def test_a_verifier_needs_its_own_address_and_an_llm_that_extracts(read):
    with pytest.raises(InvalidInput, match=r"^TREEMEM_VERIFIER_URL must be"):
        read(VERIFIER="another")
    with pytest.raises(InvalidInput, match=r"^TREEMEM_VERIFIER .*TREEMEM_LLM is not set"):
        read(VERIFIER_URL=LLM["LLM_URL"])

    assert read(**LLM).verifier == "another"


def test_kafka_settings_are_an_immutable_value():
    settings = KafkaSettings("a:1", "notes")

    assert {settings, replace(settings, topic="notes")} == {KafkaSettings(servers="a:1", topic="notes")}
    assert replace(settings, topic="other").control_topic == "other.control"
    with pytest.raises(FrozenInstanceError):
        settings.topic = "other"
