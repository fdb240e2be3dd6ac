import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from speed.rig import percentiles_ms
from speed.workload import Workload


def test_the_workload_is_the_same_each_time_and_one_write_in_five_has_a_key():
    first, second = (list(Workload(None).writes(500, range(1))) for _ in range(2))

    assert first == second
    assert sum(write.key is not None for write in first) == 100


def test_times_are_given_in_milliseconds():
    assert percentiles_ms([n / 1000 for n in range(101)]) == pytest.approx({"median_ms": 50, "p95_ms": 95})


@pytest.mark.extras
@pytest.mark.kafka
def test_a_small_run_starts_its_own_stack_and_reports_both_sizes(tmp_path):
    command = [sys.executable, "-m", "speed", "--parts", "one_space", "--scale", "0.01", "--out", tmp_path]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3] / "bench")}

    printed = subprocess.check_output(command, env=env, text=True)

    small, large = json.loads((tmp_path / "figures.json").read_bytes())["one_space"]
    assert large["nodes"] > 5 * small["nodes"]
    assert f"| {large['nodes']:,} nodes |" in printed
