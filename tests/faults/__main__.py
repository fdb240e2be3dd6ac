"""`make faults`."""

import logging
import re
import shutil
import signal
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from secrets import randbelow
from tempfile import mkdtemp

from faults.campaign import run
from faults.healing import LIMIT_SECONDS
from faults.points import POINTS

parser = ArgumentParser("faults", description="Writes under faults, heals, and checks what was promised.")
parser.add_argument("--seed", type=int, default=randbelow(10**6))
parser.add_argument("--faults", type=int, default=500)
parser.add_argument("--events", type=int, default=20_000)
parser.add_argument("--brokers", type=int, choices=[1, 3], default=3)
parser.add_argument("--drills", type=int, default=5, help="hand-overs to time, of each kind")
parser.add_argument("--upgrade", action="store_true", help="begin on release 0.1.0, and upgrade it")
parser.add_argument("--torn", action="store_true", help="break the checkpoint's atomicity, so that it fails")
arguments = parser.parse_args()
if arguments.faults < 1 or arguments.events < 1:
    parser.error("--faults and --events must be at least 1")

signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
logging.disable(logging.ERROR)  # the clients' retries
folder, started = Path(mkdtemp(prefix="treemem-faults-")), time.monotonic()
print(f"Seed {arguments.seed}; logs in {folder / 'logs'}", flush=True)
report = run(folder, **vars(arguments), say=lambda line: print(f"{time.strftime('%T')}  {line}", flush=True))
print(
    f"\nSeed {arguments.seed}: {report.struck.total()} faults in {(time.monotonic() - started) / 60:.0f} min"
)
for name, value in [*sorted(report.struck.items()), *report.figures.items()]:
    print(f"{value:>9,}  {name}")
for name, pattern in (("on the network", "^network"), ("on brokers", "^(kill|pause) kafka|between brokers")):
    print(f"{sum(n for kind, n in report.struck.items() if re.search(pattern, kind)):>9,}  faults {name}")
# This is judged here and not in the tests, since it depends on how busy the machine is.
if max(report.healing_times, default=0) > LIMIT_SECONDS:
    report.violations.append(f"healing took {', '.join(f'{one:.0f}' for one in report.healing_times)} s")
missed = [point for point in POINTS if point not in report.at_points]
print(f"{len(report.at_points):>9}  of {len(POINTS)} named points struck", *missed)
print("\n".join(f"FAILED: {violation}" for violation in report.violations) or "Every check passed.")
if not report.violations:
    shutil.rmtree(folder)
sys.exit(bool(report.violations))
