"""Seals and opens the files of attachments. A sealed file is its key's id, a colon, and the ciphertext."""

from treemem_events.control import Control
from treemem_events.encryption.keyring import Keyring
from treemem_schemas.errors import Halted


class BlobCipher:
    """Encrypts attachments with their tenants' keys. `context` ties a file to its space and its hash."""

    def __init__(self, keyring: Keyring, control: Control) -> None:
        self._keyring = keyring
        self._control = control

    def seal(self, tenant: str, data: bytes, context: str) -> bytes | None:
        """Returns the sealed file, or None if the log is not encrypted."""
        key = self._keyring.sealing_key(tenant, self._control.state())
        return key.id.encode() + b":" + key.encrypt(data, context.encode()) if key else None

    def open(self, sealed: bytes, context: str) -> bytes | None:
        """Returns a file's data, or None if its key was destroyed. Raises `Halted` if it does not open."""
        head, _, ciphertext = sealed.partition(b":")
        key_id, state = head.decode(errors="replace"), self._control.state()
        if key_id in state.destroyed_keys:
            return None
        key = self._keyring.opening_key(key_id, state)
        if not key or (data := key.decrypt(ciphertext, context.encode())) is None:
            raise Halted(f"the attachment in {context} is damaged, or no key of this log opens it")
        return data
