"""Images, and messages that carry them."""

from base64 import b64encode
from hashlib import sha256
from io import BytesIO
from pathlib import Path

from PIL import Image


def png(colour="red", size=(40, 30)):
    return as_png(Image.new("RGB", size, colour))


def as_png(image):
    output = BytesIO()
    image.save(output, "PNG")
    return output.getvalue()


def base64_of(image):
    return image if isinstance(image, str) else b64encode(image).decode()


def hash_of(image):
    return sha256(base64_of(image).encode()).hexdigest()


def message_with(*images, media_type="image/png"):
    """A user's message. An image is bytes, or else the Base64 text to send."""
    urls = [f"data:{media_type};base64,{base64_of(image)}" for image in images]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": "user", "content": [{"type": "text", "text": "Look at this"}, *parts]}


def show(memory, *images, **arguments):
    """Writes a message with these images, and returns its receipt."""
    return memory.observe_messages([message_with(*images)], **arguments)[0]


def in_store(deployment):
    """The hashes that the archive's folder has bytes or a folder for."""
    return {path.name for path in Path(deployment.settings.archive).glob("*/blobs/*/*") if path.is_dir()}
