"""Runs the `treemem` command as `python -m treemem_cli`."""

import sys

from treemem_cli.main import main

if __name__ == "__main__":
    sys.exit(main())
