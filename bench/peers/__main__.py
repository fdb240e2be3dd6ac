"""Runs the comparison from the command line: `python -m peers`."""

import json
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path

import psycopg

import peers
from peers.catalogue import COMPARED
from peers.comparison import CONVERSATIONS, SAMPLE, WRITES, compare
from peers.report import markdown
from treemem import TreememError


def main() -> int:
    """Prints the comparison as Markdown. The exit status is 1 if any system failed."""
    parser = ArgumentParser("peers", description=peers.__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="LoCoMo's file or folder; without it, the data is made up")
    parser.add_argument("--conversations", type=int, default=CONVERSATIONS)
    parser.add_argument("--systems", default=",".join(COMPARED), help="default: %(default)s")
    parser.add_argument("--sample", type=int, default=SAMPLE, help="how many questions Hindsight is asked")
    parser.add_argument("--writes", type=int, default=WRITES, help="how many single writes are timed")
    parser.add_argument("--json", type=Path, help="a file for all the figures and versions")
    arguments = parser.parse_args()
    try:
        result = compare(
            arguments.data,
            arguments.conversations,
            arguments.systems.split(","),
            arguments.sample,
            arguments.writes,
        )
    except (ValueError, OSError, TreememError, psycopg.OperationalError) as error:
        parser.error(str(error))
    print(markdown(result))
    if arguments.json:
        arguments.json.write_text(json.dumps(result, indent=2) + "\n")
    return any("error" in figures for figures in result["systems"].values())


if __name__ == "__main__":
    sys.exit(main())
