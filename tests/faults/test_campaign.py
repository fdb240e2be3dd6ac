import pytest

from faults.campaign import run

pytestmark = pytest.mark.extras


def test_a_short_campaign_loses_nothing(tmp_path):
    report = run(tmp_path, seed=1, faults=45, events=6000, brokers=1)

    assert report.violations == []
    assert {"kill postgres", "kill worker", "crash at a named point"} <= report.struck.keys()
    assert report.figures["erasures"] and report.figures["claims"]


def test_the_checker_fails_when_the_checkpoint_commits_without_its_rows(tmp_path):
    found = " ".join(run(tmp_path, seed=1, faults=8, events=1500, brokers=1, torn=True).violations)

    assert "acknowledged events were not applied" in found and "live and replayed differ" in found
