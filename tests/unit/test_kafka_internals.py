"""Only one file uses kafka-python's private names, and those names exist in the pinned release."""

import ast
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from kafka.future import Future
from packaging.requirements import Requirement

from treemem_events.kafka.internals import when_answered
from treemem_events.routing import partition_of

ROOT = Path(__file__).parents[2]
KAFKA_PACKAGE = ROOT / "events/treemem_events/kafka"  # import-linter keeps kafka-python out of the others
DOCUMENTED_MODULES = {"kafka", "kafka.admin", "kafka.errors"}
UNDOCUMENTED_ATTRIBUTES = {"is_done", "add_both"}  # of a producer's futures


def private_uses(source):
    """Returns the undocumented modules, private attributes and subclassed classes that a source file uses."""
    nodes = list(ast.walk(ast.parse(source)))
    modules, imported, uses = set(), {"kafka"}, []
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "kafka":
            modules.add(node.module)
            imported |= {alias.asname or alias.name for alias in node.names}
            for alias in node.names:
                if alias.name.startswith("_"):
                    uses.append(alias.name)
                elif node.module == "kafka" and alias.name.islower():
                    modules.add(f"kafka.{alias.name}")
    uses += [module for module in modules - DOCUMENTED_MODULES if module.startswith("kafka.")]
    for node in nodes:
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            is_private = node.attr.startswith("_") and not node.attr.endswith("__")
            if is_private or node.attr in UNDOCUMENTED_ATTRIBUTES:
                uses.append(node.attr)
        elif isinstance(node, ast.ClassDef):
            uses += [base for base in map(ast.unparse, node.bases) if base.split(".")[0] in imported]
    return uses


def test_only_one_file_uses_private_names():
    files = [file.name for file in KAFKA_PACKAGE.rglob("*.py") if private_uses(file.read_text())]

    assert files == ["internals.py"]


@pytest.mark.parametrize(
    ("source", "use"),
    [
        ("self._client._manager.close()", "_manager"),
        ("future.add_both(print)", "add_both"),
        ("import kafka.net.sasl", "kafka.net.sasl"),
        ("from kafka import protocol", "kafka.protocol"),
        ("from kafka.protocol.parser import KafkaProtocol", "kafka.protocol.parser"),
        ("from kafka import KafkaProducer\nclass Mine(KafkaProducer): ...", "KafkaProducer"),
    ],
)
def test_each_kind_of_private_use_is_noticed(source, use):
    assert private_uses(source) == [use]


def test_the_pin_allows_only_the_patch_series_that_is_tested():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (pin,) = (r.specifier for r in map(Requirement, dependencies) if r.name == "kafka-python")
    major, minor, *_ = map(int, version("kafka-python").split("."))

    assert version("kafka-python") in pin
    assert f"{major}.{minor + 1}.0" not in pin


def test_keys_are_partitioned_as_in_java():
    # The hash of this key is in the tests of Kafka's Java client.
    assert partition_of(b"foobar", 1000) == (-790332482 & 0x7FFFFFFF) % 1000


@pytest.mark.parametrize("fails", [False, True])
def test_one_callback_runs_once_every_record_is_answered_in_any_order(fails):
    first, last, error, outcomes = Future(), Future(), OSError(), []

    when_answered([first, last], outcomes.append, outcomes.append)
    last.success("b")
    assert outcomes == []
    if fails:
        first.failure(error)
    else:
        first.success("a")

    assert outcomes == [error if fails else ["a", "b"]]
