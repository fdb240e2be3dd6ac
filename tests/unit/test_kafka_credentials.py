"""OAuth tokens from a stand-in for an identity provider, and AWS's signature with dummy keys."""

import json
from base64 import b64encode
from contextlib import contextmanager
from urllib.parse import parse_qs

import pytest
from kafka.net.sasl import get_sasl_mechanism

from support.stand_ins import http_server, use_dummy_aws
from treemem import InvalidInput, KafkaSettings, Unauthorized, Unavailable
from treemem_events.kafka.clients import client_options
from treemem_events.kafka.credentials import OAuthTokens, require_aws_credentials


@contextmanager
def oauth(answer, **settings):
    with http_server(answer) as url:
        yield KafkaSettings(
            "127.0.0.1:1",
            security_protocol="SASL_SSL",
            sasl_mechanism="OAUTHBEARER",
            sasl_oauth_token_url=url,
            sasl_username="client",
            sasl_password="hunter2",
            **settings,
        )


def first_message(settings):
    """What kafka-python sends to a broker to log in."""
    mechanism = get_sasl_mechanism(settings.sasl_mechanism)
    return mechanism(host="127.0.0.1", **client_options(settings)).auth_bytes().decode()


@pytest.mark.parametrize(
    ("life", "tokens"), [(3600, ["t1", "t1"]), ("3600", ["t1", "t1"]), (0, ["t1", "t2"])]
)
def test_a_token_is_asked_for_with_the_client_s_credentials_and_kept_while_it_lasts(life, tokens):
    requests = []

    def answer(headers, body):
        requests.append((headers["Authorization"], parse_qs(body.decode())))
        return 200, json.dumps({"access_token": f"t{len(requests)}", "expires_in": life})

    with oauth(answer, sasl_oauth_scope="kafka") as settings:
        source = OAuthTokens(settings)
        assert [source.token(), source.token()] == tokens

    form = {"grant_type": ["client_credentials"], "scope": ["kafka"]}
    assert requests[0] == (f"Basic {b64encode(b'client:hunter2').decode()}", form)


def test_extensions_go_with_the_token():
    with oauth(lambda *_: (200, '{"access_token": "t"}'), sasl_oauth_extensions="a=1,b=x=y") as settings:
        assert first_message(settings) == "n,,\x01auth=Bearer t\x01a=1\x01b=x=y\x01\x01"


@pytest.mark.parametrize(
    ("reply", "error", "cause"),
    [
        ((401, '{"error": "invalid_client", "echo": "hunter2"}'), Unauthorized, "invalid_client"),
        ((503, "hunter2"), Unavailable, "answered 503"),
        ((200, "<html>"), Unavailable, "with no token"),
    ],
)
def test_an_endpoint_s_refusal_is_named_without_the_secret(reply, error, cause):
    with oauth(lambda *_: reply) as settings, pytest.raises(error, match=cause) as raised:
        client_options(settings)

    assert "hunter2" not in str(raised.value)


@pytest.fixture
def aws(monkeypatch):
    with http_server(lambda *_: (404, "")) as url:
        use_dummy_aws(monkeypatch, url)
        yield


def test_msk_s_login_is_signed_with_the_keys_and_the_region_of_the_environment(aws):
    settings = KafkaSettings("127.0.0.1:1", security_protocol="SASL_SSL", sasl_mechanism="AWS_MSK_IAM")

    require_aws_credentials()
    key, _, *scope = json.loads(first_message(settings))["x-amz-credential"].split("/")

    assert (key, scope) == ("dummy-id", ["eu-west-1", "kafka-cluster", "aws4_request"])


def test_a_missing_region_and_missing_keys_are_named(aws, monkeypatch):
    monkeypatch.setattr("botocore.session.Session.get_credentials", lambda _: None)
    with pytest.raises(Unauthorized, match="found no AWS credentials"):
        require_aws_credentials()

    monkeypatch.delenv("AWS_DEFAULT_REGION")
    with pytest.raises(InvalidInput, match="set AWS_DEFAULT_REGION"):
        require_aws_credentials()
