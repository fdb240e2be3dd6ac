"""The alert rules and the dashboard, against the manual, the catalogue of metrics and promtool."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml

from support.local import ROOT, run
from treemem_infra.downloads import cached_download

PROMETHEUS = ROOT / "infra/prometheus"


def unpack_promtool(folder):
    """conda-forge's Prometheus lacks it. Lists of its own let apt download without root or installing."""
    assert shutil.which("apt-get"), "put promtool on the PATH; only with apt can this test fetch it"
    with TemporaryDirectory() as scratch:
        Path(scratch, "partial").mkdir()
        own = ["-o", f"Dir::State::Lists={scratch}", "-o", f"Dir::Cache={scratch}"]
        run(["apt-get", *own, "update"])
        # Later releases give it a package of its own.
        package = "promtool" if run(["apt-cache", *own, "pkgnames", "promtool"]).stdout else "prometheus"
        run(["apt-get", *own, "download", package], cwd=scratch)
        run(["dpkg-deb", "--extract", *Path(scratch).glob("*.deb"), scratch])
        shutil.copy(Path(scratch, "usr/bin/promtool"), folder)


@pytest.fixture(scope="module")
def promtool():
    return shutil.which("promtool") or cached_download("promtool", ["apt"], unpack_promtool) / "promtool"


@pytest.mark.extras
def test_promtool_accepts_the_settings_and_the_rules(promtool, rules):
    said = run([promtool, "check", "config", PROMETHEUS / "prometheus.yml"]).stdout

    assert f"{len(rules)} rules found" in said


@pytest.mark.extras
def test_the_rules_pass_their_unit_tests(promtool):
    assert "SUCCESS" in run([promtool, "test", "rules", PROMETHEUS / "alerts.test.yml"]).stdout


def test_the_unit_tests_see_each_alert_both_fire_and_stay_quiet(rules):
    tests = yaml.safe_load((PROMETHEUS / "alerts.test.yml").read_text())["tests"]
    checks = [check for test in tests for check in test.get("alert_rule_test", [])]

    assert {check["alertname"] for check in checks if check["exp_alerts"]} == rules.keys()
    assert {check["alertname"] for check in checks if not check["exp_alerts"]} == rules.keys()


def test_the_manual_has_an_entry_for_each_alert_and_no_other(rules):
    page = (ROOT / "docs/operations.md").read_text()
    entries = re.findall(r"^\| `(Treemem\w+)`, (\w+) \| [^|]+ \| [^|]+ \|$", page, re.MULTILINE)

    assert sorted(entries) == sorted((name, rule["labels"]["severity"]) for name, rule in rules.items())


def test_rules_and_panels_use_only_documented_metrics(rules, queries):
    documented = re.findall(r"^\| `(treemem_\w+)`", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)
    text = " ".join([*queries, *(rule["expr"] for rule in rules.values())])
    used = {re.sub(r"_(bucket|count|sum)$", "", name) for name in re.findall(r"treemem_\w+", text)}

    assert used - set(documented) == set()


def test_the_dashboard_shows_the_manuals_four_health_figures(queries):
    section = (ROOT / "docs/metrics.md").read_text().split("## Health")[1].split("\n## ")[0]
    figures = re.findall(r"`(.+)` \|", section)

    assert len(figures) == 4
    assert set(figures) <= set(queries)
