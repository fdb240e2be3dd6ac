import sys

import pytest

from support.local import ROOT, run


@pytest.mark.extras
def test_every_claim_of_the_demo_holds():
    assert "Every claim held" in run([sys.executable, ROOT / "examples/demo"]).stdout


def test_a_false_claim_ends_the_demo_with_a_failure():
    program = "from harness import claim; claim('up is down', False); print('went on')"

    done = run([sys.executable, "-c", program], cwd=ROOT / "examples/demo", status=1)

    assert done.stdout.split() == ["FALSE", "up", "is", "down"]
