"""Installs a Python environment for each peer in treemem's cache, on first use.

They share one conda-forge prefix, for spaCy's model, which PyPI lacks, and for a torch without CUDA.
"""

import subprocess
import sys
from pathlib import Path

from treemem_infra.downloads import cached_download
from treemem_infra.programs import conda_prefix
from treemem_schemas.errors import Unavailable

_PINS = Path(__file__).parent / "requirements"


def python_for(name: str) -> Path:
    """Returns the Python that has the packages of `requirements/<name>.txt`."""
    base = conda_prefix("peers", "torch and spaCy", (_PINS / "conda.txt").read_text().splitlines())
    pins = _PINS / f"{name}.txt"

    def install(folder: Path) -> None:
        print(f"Installing {name}, once", file=sys.stderr)
        for command in (
            [base / "bin/python", "-m", "venv", "--system-site-packages", folder],
            [folder / "bin/python", "-s", "-m", "pip", "install", "--quiet", "--no-deps", "-r", pins],
        ):
            if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise Unavailable(f"cannot install {name}: {result.stderr.strip()[-500:]}")

    return cached_download(f"peers-{name}", [base.name, pins.read_text()], install) / "bin/python"
