"""Finds the recorded releases, which are the folders in `releases/`."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def version(self):
        return self.folder.name

    @property
    def embedder(self):
        """The release's default embedding model."""
        (change,) = self.load("settings")["TREEMEM_EMBEDDER=none"]
        return change.split("'")[1]

    def load(self, name):
        """Returns the content of one of the release's JSON files."""
        return json.loads((self.folder / f"{name}.json").read_bytes())


RELEASES = [Release(folder) for folder in sorted(Path(__file__).with_name("releases").glob("*/"))]
