"""Today's public surfaces still offer all that each release offered. An addition is no break."""

import json

import httpx
import pytest

from compat.comparing import lost
from compat.surfaces import commands, metrics, python, routes, settings
from support.local import treemem
from treemem import Memory, Unauthorized
from treemem_core.settings import DEFAULT_EMBEDDER


def test_the_python_surface_has_no_break(release):
    assert python.breaks(release.load("python"), python.describe()) == []


def test_the_commands_have_no_break(release):
    assert commands.breaks(release.load("commands"), commands.describe()) == []


def test_each_setting_keeps_its_default_and_takes_effect(release):
    # The default model is the one default that may change: a deployment moves over to it by itself.
    recorded = json.loads(json.dumps(release.load("settings")).replace(release.embedder, DEFAULT_EMBEDDER))

    assert all(recorded.values())
    assert lost(recorded, settings.describe()) == []


def test_the_routes_have_no_break(release, stack):
    today = httpx.get(f"{stack.env['TREEMEM_URL']}/openapi.json", timeout=120).json()

    assert routes.breaks(release.load("openapi"), today) == []


def test_the_metrics_have_no_break(release, upgraded):
    assert metrics.breaks(release.load("metrics"), metrics.describe(upgraded["TREEMEM_URL"])) == []


def test_the_variable_for_the_tenant_takes_effect(stack, monkeypatch):
    monkeypatch.setenv("TREEMEM_TENANT", "acme")

    with pytest.raises(Unauthorized, match="acme"), Memory("alice", **stack.client) as memory:
        memory.nodes()


def test_the_variable_for_the_stacks_folder_takes_effect(stack):
    printed = treemem("env", "--json", env={"TREEMEM_DIR": str(stack.folder)}).stdout

    assert json.loads(printed)["TREEMEM_URL"] == stack.env["TREEMEM_URL"]


def test_the_variable_for_the_log_level_is_read():
    assert "TREEMEM_LOG_LEVEL" in treemem("migrate", env={"TREEMEM_LOG_LEVEL": "loud"}, status=1).stderr
