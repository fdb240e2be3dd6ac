"""Defines how a node refers to an attachment, which is an image or other data that a message carried inline.

A reference looks like `image/png;sha256:<hash>`, and stands in the list `metadata["attachments"]`. The hash
is that of the Base64 text as the message had it, and not that of the bytes.
"""

import re
from base64 import b64decode
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event
from treemem_schemas.limits import Limits

IMAGE_TEXT_KEY = "image-text-"
"""How the key begins of an observation that holds the text which OCR has read in an image."""

_REFERENCE = re.compile(r"([^;]{1,200});sha256:([0-9a-f]{64})")
_WHITESPACE = b" \t\r\n"
_URL_SAFE_TO_STANDARD = bytes.maketrans(b"-_", b"+/")


def hash_of(base64: str) -> str:
    """Returns the hash by which a node refers to the attachment with this Base64 text."""
    return sha256(base64.encode()).hexdigest()


def references_in(metadata: Any) -> dict[str, str]:
    """Returns the media type of each attachment that metadata refers to, by its hash. URLs are left out."""
    listed = metadata.get("attachments") if isinstance(metadata, Mapping) else None
    if not isinstance(listed, list):
        return {}
    matches = (_REFERENCE.fullmatch(item) for item in listed if isinstance(item, str))
    return {match[2]: match[1] for match in matches if match}


def hashes_in(events: Iterable[Event]) -> list[str]:
    """Returns the hashes of the attachments that these events refer to, each once and in order."""
    contents = (getattr(event.data, "content", None) for event in events)
    references = (references_in(getattr(content, "metadata", None)) for content in contents)
    return list(dict.fromkeys(hash for hashes in references for hash in hashes))


def max_base64_chars(limits: Limits) -> int:
    """Returns how long an attachment's Base64 text may be. There is room for line breaks, even in JSON."""
    return limits.attachment_bytes * 3 // 2 + 4


def check_size(base64: str, limits: Limits) -> None:
    """Raises `InvalidInput` if the bytes that a Base64 text stands for are over the limit."""
    digits = len(base64)
    if digits <= max_base64_chars(limits):
        digits -= sum(map(base64.count, _WHITESPACE.decode() + "="))
    limits.check("attachment_bytes", "the size of an attachment in bytes", digits * 3 // 4)


def decode(base64: str) -> bytes:
    """Decodes Base64, which may have line breaks, lack its padding or be URL-safe.

    Raises `InvalidInput` if the text is not Base64, or is empty.
    """
    try:
        digits = base64.encode("ascii").translate(_URL_SAFE_TO_STANDARD, _WHITESPACE).rstrip(b"=")
        data = b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise InvalidInput("the attachment is not valid Base64") from None
    if not data:
        raise InvalidInput("the attachment is empty")
    return data


def not_stored_notice(cause: object) -> str:
    """Returns what a writer is told when its message is stored without an attachment's bytes."""
    return f"an attachment's bytes were not stored, so its message keeps only the reference: {cause}"
