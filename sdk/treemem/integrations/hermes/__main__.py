"""Copies the memory provider into Hermes's folder of plug-ins. The copy does not import treemem."""

import os
import shutil
import sys
from argparse import ArgumentParser
from pathlib import Path


def main() -> None:
    """Installs or upgrades the plug-in, and prints the next step."""
    parser = ArgumentParser("python -m treemem.integrations.hermes", description=__doc__)
    default_home = os.environ.get("HERMES_HOME", "").strip() or "~/.hermes"
    parser.add_argument(
        "--home", type=Path, default=default_home, help="Hermes's folder (HERMES_HOME, or ~/.hermes)"
    )
    target = parser.parse_args().home.expanduser() / "plugins/treemem"
    try:
        shutil.copytree(
            Path(__file__).with_name("_plugin"),
            target,
            ignore=shutil.ignore_patterns("__pycache__"),
            dirs_exist_ok=True,
        )
    except OSError as error:
        sys.exit(
            f"treemem: cannot write {target}: {error.strerror or error}; name Hermes's folder with --home"
        )
    print(f"Installed in {target}. Now run `hermes memory setup`, and choose treemem.")


if __name__ == "__main__":
    main()
