"""Reads the images, sounds and files that a message carries, and replaces their data with a reference.

Every format's inline data first becomes a data URL, so that one image has one reference in all of them.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from treemem_schemas.errors import InvalidInput
from treemem_schemas.messages.parts import Link, Part, Untrusted

_UNKNOWN_TYPE = "application/octet-stream"
_MEDIA_TYPE = re.compile(r"(?:image|audio|video|application)/[\w.+-]{1,60}")
_MEDIA_TYPE_FIELDS = ("media_type", "mime_type", "mediaType", "mimeType")
_DATA_FIELDS = ("data", "base64", "blob")
# How each kind of image begins in base64.
_SIGNATURES = {
    "image/png": "iVBORw0KGgo",
    "image/jpeg": "/9j/",
    "image/gif": "R0lGOD",
    "image/webp": "UklGR[A-Za-z0-9+/]{7}RUJQ",
}
_DATA_URL = re.compile(rf"data:({_MEDIA_TYPE.pattern})(?:;[\w.=-]{{1,60}}){{0,3}};base64,([A-Za-z0-9+/=]*)")
# An image in base64 that is a whole text, or a whole string in JSON, as a screenshot tool may return it.
_BARE_IMAGE = re.compile(rf"""(["']|\A)((?:{"|".join(_SIGNATURES.values())})[A-Za-z0-9+/]{{60,}}+=*+)""")
_ANY_BASE64 = re.compile(r"[A-Za-z0-9+/_=\r\n-]*")
_URL_SCHEME = re.compile(r"[a-zA-Z][\w+.-]{0,30}:")
_TO_STANDARD_BASE64 = str.maketrans("-_", "+/", "\r\n ")


class InlineData(NamedTuple):
    """The data of an image, a sound or a file that a message carried, as standard base64 text."""

    media_type: str
    base64: str


def media_part(data: Any, media_type: Any = None) -> Part:
    """Returns the part for an attachment, which is a URL, a data URL, base64 text or bytes.

    A text file is decoded, so that it can be searched.
    """
    if isinstance(data, str) and data.startswith("data:"):
        header, _, payload = data.partition(",")
        media_type = header.removeprefix("data:")
        data = payload if header.endswith(";base64") else unquote_to_bytes(payload.encode(errors="replace"))
    elif isinstance(data, str) and (_URL_SCHEME.match(data) or not _ANY_BASE64.fullmatch(data)):
        return Link(data)
    if str(media_type).startswith("text/"):
        with suppress(ValueError):
            return Untrusted(b64decode(_as_base64(data), validate=True).decode())
    return data_url(data, media_type)


def url_part(url: str) -> Part:
    """Returns the part for an attachment in a field that is meant for its URL."""
    return media_part(url) if url.startswith("data:") or _BARE_IMAGE.match(url) else Link(url)


def data_url(data: Any, media_type: Any) -> str:
    """Returns base64 text or bytes as a data URL. A media type that is missing is guessed from the data."""
    text = _as_base64(data)
    declared = _MEDIA_TYPE.match(str(media_type))
    return f"data:{declared[0] if declared else _guess_media_type(text)};base64,{text}"


def media_type_in(fields: Mapping[str, Any]) -> Any:
    """Returns the media type that an object states, under the name of any format, or None."""
    return next(filter(None, map(fields.get, _MEDIA_TYPE_FIELDS)), None)


def with_data_url(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns an object with its inline data as a data URL, if it has such data and a media type."""
    media_type = media_type_in(fields)
    if isinstance(media_type, str) and media_type.startswith(
        ("image/", "audio/", "video/", "application/pdf")
    ):
        for name in _DATA_FIELDS:
            data = fields.get(name)
            if isinstance(data, bytes) or (isinstance(data, str) and _ANY_BASE64.fullmatch(data)):
                return {**fields, name: data_url(data, media_type)}
    return fields


def replace_inline_data(text: str, references: list[str], inline: dict[str, InlineData] | None) -> str:
    """Returns a text with `[<media type>;sha256:<hash>]` in place of its inline data.

    Each reference is added to `references`, and its data to `inline`.
    """

    def refer_to(media_type: str, base64: str) -> str:
        digest = sha256(base64.encode()).hexdigest()
        references.append(f"{media_type};sha256:{digest}")
        if inline is not None:
            inline[digest] = InlineData(media_type, base64)
        return f"[{references[-1]}]"

    if ";base64," in text:
        text = _DATA_URL.sub(lambda url: refer_to(url[1], url[2]), text)
    return _BARE_IMAGE.sub(lambda bare: bare[1] + refer_to(_guess_media_type(bare[2]), bare[2]), text)


def _guess_media_type(base64: str) -> str:
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, base64)), _UNKNOWN_TYPE)


def _as_base64(data: Any) -> str:
    """Returns standard base64 for bytes, for base64 of either alphabet, or for JavaScript's bytes in JSON."""
    if isinstance(data, str):
        text = data.translate(_TO_STANDARD_BASE64)
        is_url_safe = "-" in data or "_" in data  # That alphabet is often written without padding.
        return text + "=" * (-len(text) % 4) if is_url_safe else text
    if isinstance(data, Mapping):
        data = data.get("data") if data.get("type") == "Buffer" else list(data.values())
    if isinstance(data, bytes | bytearray | memoryview | list):
        with suppress(TypeError, ValueError):
            return b64encode(bytes(data)).decode()
    raise InvalidInput("an attachment's data is neither base64 text nor bytes")
