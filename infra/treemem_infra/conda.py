"""Installs packages from conda-forge: `python -m treemem_infra.conda PREFIX CACHE SPEC...`.

This runs as a separate process and exits without Python's usual clean-up, because rattler often crashes
while the interpreter shuts down. On failure it prints the cause on one line and exits with status 1.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def _install(prefix: Path, cache: Path, specs: list[str]) -> None:
    """Resolves the package specs for this machine, and installs the result in the folder `prefix`."""
    gateway = rattler.Gateway(cache_dir=cache / "index")
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
    await rattler.install(packages, prefix, cache_dir=cache / "packages", show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:
        print(" ".join(str(error).split()), flush=True)
        os._exit(1)
    os._exit(0)
