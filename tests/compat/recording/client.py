"""Packs a release's client, so that the tests can run it without the history of the repository."""

from importlib.util import find_spec
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

# `treemem`, and the internal packages that it imports.
PACKAGES = ("treemem", "treemem_events", "treemem_schemas")


def record_client(output):
    with ZipFile(output / "client.zip", "w") as archive:
        for package in PACKAGES:
            folder = Path(find_spec(package).origin).parent
            for file in sorted(folder.rglob("*")):
                if file.is_file() and "__pycache__" not in file.parts:
                    name = file.relative_to(folder.parent).as_posix()
                    archive.writestr(ZipInfo(name), file.read_bytes(), ZIP_DEFLATED)
