"""Wraps an encoded event in a *sealed* one, which shows only its tenant, its space and the id of its key.

A sealed record is itself a CloudEvent. A release that does not know its type parks it, and so keeps it.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from secrets import token_hex
from typing import NamedTuple, Protocol

import orjson

from treemem_events.codec import Message
from treemem_events.codec.json import envelope_json
from treemem_events.control import ControlState
from treemem_events.encryption.cipher import Key
from treemem_schemas.errors import Unauthorized
from treemem_schemas.events.envelope import SEALED_TYPE

_QUOTED_TYPE = orjson.dumps(SEALED_TYPE)


class Sealed(NamedTuple):
    """The data of a sealed event."""

    key_id: str
    ciphertext: bytes


class SealingKeys(Protocol):
    """Gives a writer the key with which to seal a tenant's events."""

    def sealing_key(self, tenant: str, state: ControlState) -> Key | None:
        """Returns the tenant's key, or None if its events are written plain."""


class GivenKey:
    """Implements `SealingKeys` for a client, which has its own tenant's key or none."""

    def __init__(self, key: Key | None = None) -> None:
        self._key = key

    def sealing_key(self, tenant: str, state: ControlState) -> Key | None:
        """Raises `Unauthorized` if the key is missing or wrong, so that no unreadable event is written."""
        cure = f"set TREEMEM_TENANT_KEY to what `treemem key show --tenant {tenant}` prints"
        if self._key is None:
            if state.requires_encryption:
                raise Unauthorized(f"this log is encrypted; to write straight to Kafka, {cure}")
        elif self._key.id in state.destroyed_keys:
            raise Unauthorized(f"the tenant key that was given has been destroyed; {cure}")
        elif self._key.id not in state.key_ids.get(tenant, ()):
            raise Unauthorized(f"the tenant key that was given is not that of {tenant!r} in this log; {cure}")
        return self._key


def sealed_size(size: int) -> int:
    """Returns about how many bytes an event of this size has once it is sealed, apart from its envelope."""
    return size * 4 // 3


def seal_all(messages: Sequence[Message], keys: SealingKeys, state: ControlState) -> list[Message]:
    """Seals each message whose tenant has a key, unless it is sealed already."""
    sealed = []
    for message in messages:
        tenant, _, space = message.key.decode(errors="replace").partition("/")
        key = keys.sealing_key(tenant, state)
        if key and not parse_sealed(message.value):
            message = _seal(message, tenant, space, key)
        sealed.append(message)
    return sealed


def parse_sealed(value: bytes | None) -> Sealed | None:
    """Returns the data of a sealed record, or None for any other record."""
    if not value or _QUOTED_TYPE not in value:
        return None
    try:
        envelope = orjson.loads(value)
        if envelope["type"] != SEALED_TYPE:
            return None
        return Sealed(str(envelope["data"]["key_id"]), b64decode(envelope["data"]["ciphertext"]))
    except (KeyError, TypeError, ValueError):
        return None


def _seal(message: Message, tenant: str, space: str, key: Key) -> Message:
    ciphertext = b64encode(key.encrypt(message.value, context=message.key)).decode()
    envelope = {
        "specversion": "1.0",
        "id": token_hex(12),
        "source": "treemem",
        "type": SEALED_TYPE,
        "tenant": tenant,
        "space": space,
        "data": {"key_id": key.id, "ciphertext": ciphertext},
    }
    return Message(message.key, envelope_json(envelope))
