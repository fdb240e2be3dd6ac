"""What can be known of the Compose file and the image without a Docker engine."""

import json
import os
import re
import shutil
import tomllib
from fnmatch import fnmatch
from secrets import token_hex
from unittest.mock import patch

import pytest
import yaml

from support.local import ROOT, run
from treemem_cli.main import parser
from treemem_core.settings import Settings
from treemem_infra.programs import conda_prefix
from treemem_workers.worker import JOBS

pytestmark = pytest.mark.extras
SECRETS = {
    name: token_hex(32)
    for name in ("POSTGRES_PASSWORD", "VALKEY_PASSWORD", "GRAFANA_PASSWORD", "TREEMEM_SECRET")
}


def config(folder, variables, status=0):
    """Works on a copy, so that a developer's own .env stays out of it."""
    program = conda_prefix("compose", "Docker Compose", ["docker-compose >=2.24"]) / "bin/docker-compose"
    file = shutil.copy(ROOT / "infra/compose.yaml", folder)
    return run([program, "--file", file, "config", "--format", "json"], variables, status)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("infra")


@pytest.fixture(scope="module")
def services(folder):
    return json.loads(config(folder, SECRETS).stdout)["services"]


@pytest.fixture(scope="module")
def roles(services):
    """Each treemem service's command, as the real parser reads it."""
    ours = {name: one for name, one in services.items() if one["image"] == "treemem:local"}
    return {name: parser().parse_args(one["command"]) for name, one in ours.items()}


@pytest.mark.parametrize("secret", SECRETS)
def test_compose_refuses_to_go_without_a_secret(tmp_path, secret):
    assert secret in config(tmp_path, SECRETS | {secret: ""}, status=1).stderr


def test_every_role_and_queue_has_a_service(roles):
    queues = [queue for queue in JOBS if queue not in ("graph", "pack", "ocr")]  # which others serve
    assert {name: role.run for name, role in roles.items()} == {
        **{name: f"roles:{name}" for name in ("migrate", "api", "dispatcher")},
        **dict.fromkeys(queues, "worker:worker"),
    }
    assert [roles[queue].queues for queue in queues] == [[queue] for queue in queues]


def test_the_code_reads_and_accepts_every_setting(services, roles):
    def read(environment):
        with patch.dict(os.environ, environment, clear=True):
            return Settings.from_env()

    for name in roles:
        environment = services[name]["environment"]
        settings = read(environment)

        settings.require("kafka", "database_url", "valkey_url", "archive")
        for left_out in environment:
            assert read({key: value for key, value in environment.items() if key != left_out}) != settings
        assert bool(settings.secret) == (name == "api")
        assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] in settings.database_url
        assert services["valkey"]["command"][-1] in settings.valkey_url
        assert {v["target"]: v["source"] for v in services[name]["volumes"]}[settings.archive] == "archive"


def test_further_settings_reach_every_role(tmp_path, roles):
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in SECRETS.items()))
    (tmp_path / "treemem.env").write_text("TREEMEM_PARTITIONS=64\n")

    services = json.loads(config(tmp_path, {}).stdout)["services"]

    assert {services[name]["environment"]["TREEMEM_PARTITIONS"] for name in roles} == {"64"}


def test_only_three_ports_are_published_and_on_loopback(services):
    published = {
        name: [p["host_ip"] for p in one["ports"]] for name, one in services.items() if "ports" in one
    }

    assert published == {name: ["127.0.0.1"] for name in ("api", "prometheus", "grafana")}


def test_nothing_runs_as_root(services, roles):
    (ours,) = re.findall(r"^USER (\w+)", (ROOT / "infra/Dockerfile").read_text(), re.MULTILINE)
    users = {one.get("user", ours if name in roles else "root") for name, one in services.items()}

    assert not users & {"root", "0"}


def test_each_role_that_listens_is_checked_and_scraped_on_its_port(services, roles, scraping):
    listening = {name: role for name, role in roles.items() if hasattr(role, "port")}
    scraped = {job["job_name"]: job["dns_sd_configs"] for job in scraping["scrape_configs"]}

    assert scraped == {
        f"treemem-{name}": [{"names": [name], "type": "A", "port": role.port}]
        for name, role in listening.items()
    }
    for name, role in listening.items():
        assert role.host == "0.0.0.0"
        assert services[name]["healthcheck"]["test"][-1] == str(role.port)


def test_prometheus_and_grafana_find_their_files(services, folder):
    def inside(service, path):
        bound = [v for v in services[service]["volumes"] if v["type"] == "bind"]
        (mount,) = [v for v in bound if path.startswith(v["target"])]
        source = os.path.relpath(mount["source"], folder) + path.removeprefix(mount["target"])
        return ROOT / "infra" / source

    providing = inside("grafana", "/etc/grafana/provisioning/dashboards/treemem.yml")
    (provider,) = yaml.safe_load(providing.read_text())["providers"]
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]

    assert list(inside("grafana", provider["options"]["path"]).iterdir()) == [inside("grafana", home)]
    assert inside("prometheus", "/etc/prometheus/prometheus.yml").is_file()


def test_the_build_is_given_every_package_and_no_secret():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    patterns = [line for line in lines if line and not line.startswith("#")]
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    needed = [*build["targets"]["wheel"]["packages"], "pyproject.toml", "constraints.txt", "README.md"]

    def ignored(path):
        return any(fnmatch(path, pattern) or fnmatch(path, f"{pattern}/*") for pattern in patterns)

    assert [path for path in needed if ignored(path)] == []
    assert ignored("infra/.env") and ignored("infra/treemem.env")
