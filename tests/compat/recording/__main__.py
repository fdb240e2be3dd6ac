"""Records the release that this Python has installed, into a new folder named after its version.

PYTHONPATH=tests RELEASE/.venv/bin/python -m compat.recording tests/compat/releases
"""

import sys
from importlib.metadata import version
from pathlib import Path

from compat.recording.client import record_client
from compat.recording.data import record_data
from compat.recording.surfaces import record_surfaces

output = Path(sys.argv[1]) / version("treemem")
output.mkdir(parents=True)  # fails if it exists, since a recorded release never changes
record_data(output)
record_surfaces(output)
record_client(output)
print(f"Recorded {output}")
