"""Reads documents without a server, and writes a manual of like chapters."""

from io import BytesIO

from treemem._files.documents.document import Document
from treemem._files.documents.source import DocumentOptions
from treemem_schemas.fields import validated
from treemem_schemas.limits import Limits


def as_file(source):
    source = source.encode() if isinstance(source, str) else source
    return BytesIO(source) if isinstance(source, bytes) else source


def read(source, name="manual.md", task=None, limits=None):
    options, params = validated(DocumentOptions, {"name": name, "task": task}), {"space": "alice"}
    return Document(as_file(source), options, "default", params, limits or Limits())


def passages(source, name="manual.md"):
    return [event.data.content for event in read(source, name).passage_events()]


def texts(source, name="manual.md"):
    return [passage.text for passage in passages(source, name)]


def bodies(source, name):
    return [text.partition("\n")[2] for text in texts(source, name)]


def manual(parts, torque=lambda part: 10 * len(part)):
    chapters = [
        f"## {part}\n\n### Cleaning\n\nWipe it with a dry cloth every week.\n\n"
        f"### Mounting\n\nThe bolt torque is {torque(part)} Nm. Check it after a day."
        for part in parts
    ]
    return "\n\n".join(["# Manual", *chapters])
