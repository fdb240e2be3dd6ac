"""Encrypts bytes with AES-256-GCM."""

import os
from base64 import b64decode, b64encode
from hashlib import sha256
from typing import Self

from treemem_schemas.errors import InvalidInput

_KEY_BYTES = 32
_NONCE_BYTES = 12


class Key:
    """A secret key. Its `id` is a hash, which may be stored and shown."""

    def __init__(self, secret: bytes) -> None:
        try:
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        except ModuleNotFoundError:
            raise InvalidInput(
                "encryption needs cryptography; install treemem with its extra: '.[encryption]'"
            ) from None
        self.secret = secret
        self.id = sha256(b"treemem key id:" + secret).hexdigest()[:16]
        self._cipher = AESGCM(secret)

    @classmethod
    def generate(cls) -> Self:
        """Returns a new random key."""
        return cls(os.urandom(_KEY_BYTES))

    @classmethod
    def parse(cls, text: str, setting: str) -> Self:
        """Reads a key in Base64. Raises `InvalidInput` with the setting's name, and never with the text."""
        try:
            secret = b64decode(text.strip(), validate=True)
        except ValueError:
            secret = b""
        if len(secret) != _KEY_BYTES:
            raise InvalidInput(
                f"{setting} must be {_KEY_BYTES} bytes in Base64: 44 of A-Z a-z 0-9 + / =, with no quotes"
            )
        return cls(secret)

    def to_text(self) -> str:
        """Returns the secret in the form that `parse` reads."""
        return b64encode(self.secret).decode()

    def encrypt(self, data: bytes, context: bytes) -> bytes:
        """Returns a random nonce, followed by the ciphertext. It opens only with the same `context`."""
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, context)

    def decrypt(self, sealed: bytes, context: bytes) -> bytes | None:
        """Returns what `encrypt` was given, or None if the key, the context or a byte differs."""
        from cryptography.exceptions import InvalidTag

        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], context)
        except (InvalidTag, ValueError):
            return None
