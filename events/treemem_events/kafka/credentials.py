"""Finds the credentials of the SASL mechanisms that use no password: OAuth tokens and AWS's keys."""

import time
from functools import lru_cache
from pathlib import Path

import httpx
from pydantic import BaseModel, Field, ValidationError

from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import InvalidInput, Unauthorized, Unavailable

_ENDPOINT = "the endpoint at TREEMEM_KAFKA_SASL_OAUTH_TOKEN_URL"
_ENDPOINT_SECONDS = 5
# A token is replaced after this share of its life. kafka-python authenticates again from 85% of it on.
_RENEW_AFTER = 0.75
# The errors that RFC 6749 defines. Nothing else of a reply is quoted, since it could echo the secret.
_OAUTH_ERRORS = (
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
)


class _TokenReply(BaseModel):
    access_token: str = Field(min_length=1)
    expires_in: float = 60


class OAuthTokens:
    """Gives the current token, from a file or by OAuth's client credentials grant."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        # The token, and when to replace it. There is no lock, which a forked worker could inherit locked.
        self._cached = "", 0.0

    def token(self) -> str:
        """Returns a token. Raises `InvalidInput`, `Unauthorized` or `Unavailable` if there is none."""
        if path := self._settings.sasl_oauth_token_file:
            return _read_token(path)
        token, renew_at = self._cached
        # This is the wall clock, because a token also ages while the machine sleeps.
        if (now := time.time()) >= renew_at:
            reply = self._request()
            token = reply.access_token
            self._cached = token, now + reply.expires_in * _RENEW_AFTER
        return token

    def extensions(self) -> dict[str, str]:
        """Returns the SASL extensions that go with the token."""
        text = self._settings.sasl_oauth_extensions
        return dict(pair.split("=", 1) for pair in text.split(",")) if text else {}

    def _request(self) -> _TokenReply:
        settings = self._settings
        form = {"grant_type": "client_credentials"}
        if settings.sasl_oauth_scope:
            form["scope"] = settings.sasl_oauth_scope
        try:
            response = httpx.post(
                settings.sasl_oauth_token_url or "",
                data=form,
                auth=(settings.sasl_username or "", settings.sasl_password or ""),
                timeout=_ENDPOINT_SECONDS,
            )
        except httpx.InvalidURL:
            raise InvalidInput("TREEMEM_KAFKA_SASL_OAUTH_TOKEN_URL is not a valid address") from None
        except httpx.HTTPError as error:
            raise Unavailable(f"{_ENDPOINT} does not answer: {error}") from None
        if response.status_code in (400, 401, 403):
            code = next((code for code in _OAUTH_ERRORS if code in response.text), response.status_code)
            raise Unauthorized(f"{_ENDPOINT} refused the client's id, secret or scope: {code}")
        try:
            return _TokenReply.model_validate_json(response.content)
        except ValidationError:
            raise Unavailable(f"{_ENDPOINT} answered {response.status_code}, with no token") from None


@lru_cache(maxsize=16)
def oauth_tokens(settings: KafkaSettings) -> OAuthTokens:
    """Returns the source of tokens that all of a process's clients with these settings share."""
    return OAuthTokens(settings)


def _read_token(path: str) -> str:
    """Reads the file for each connection, since whatever renews the token rewrites it."""
    try:
        token = Path(path).read_text(errors="replace").strip()
    except OSError as error:
        raise Unavailable(f"cannot read Kafka's OAuth token from {path}: {error.strerror}") from None
    if not token:
        raise Unavailable(f"{path} is empty, and should hold Kafka's OAuth token")
    return token


def require_aws_credentials() -> None:
    """Raises an error that names what is missing, unless botocore finds a region and credentials."""
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    try:
        session = Session()
        if not session.get_config_variable("region"):
            raise InvalidInput("AWS_MSK_IAM needs the cluster's region; set AWS_DEFAULT_REGION")
        if not (credentials := session.get_credentials()):
            raise Unauthorized(
                "AWS_MSK_IAM found no AWS credentials; give this process a role, or set AWS_PROFILE, "
                "or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        credentials.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise Unauthorized(f"AWS_MSK_IAM cannot get AWS credentials: {error}") from None
