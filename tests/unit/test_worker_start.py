"""What a worker knows and loads before it runs a job."""

import subprocess
import sys

from treemem_core import status
from treemem_workers.registry import JOBS


def test_the_status_reports_the_queue_of_every_job():
    assert sorted(status.QUEUES) == sorted(JOBS)


def test_a_worker_loads_no_chinese_dictionary_until_it_meets_chinese():
    program = "import sys, treemem_workers.worker; print(sorted({'rjieba', 'opencc'} & sys.modules.keys()))"

    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
