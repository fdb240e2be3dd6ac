"""What a role knows and loads before it does any work."""

import subprocess
import sys

import pytest

from treemem_core import status
from treemem_workers.registry import JOBS


def test_the_status_reports_the_queue_of_every_job():
    assert sorted(status.QUEUES) == sorted(JOBS)


@pytest.mark.parametrize("module", ["treemem_workers.worker", "treemem_services.api.app"])
def test_a_role_loads_no_chinese_dictionary_until_it_meets_chinese(module):
    program = f"import sys, {module}; print(sorted({{'rjieba', 'opencc'}} & sys.modules.keys()))"

    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
