import json

import pytest
import yaml

from support.local import ROOT

INFRA = ROOT / "infra"


@pytest.fixture(scope="session")
def rules():
    groups = yaml.safe_load((INFRA / "prometheus/alerts.yml").read_text())["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


@pytest.fixture(scope="session")
def scraping():
    return yaml.safe_load((INFRA / "prometheus/prometheus.yml").read_text())


@pytest.fixture(scope="session")
def queries():
    """Every query of the dashboard."""
    panels = json.loads((INFRA / "grafana/dashboards/treemem.json").read_text())["panels"]
    return [target["expr"] for panel in panels if panel["type"] != "row" for target in panel["targets"]]
