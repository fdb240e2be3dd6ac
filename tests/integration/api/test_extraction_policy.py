"""A policy's settings for extraction are checked, masked, and stored where release 0.1.0 does not look."""

import pytest

from treemem import InvalidInput
from treemem_core.policies import POLICY_SET, Policies

SETTINGS = {"timezone": "Asia/Shanghai", "extract_instructions": "Keep diets.", "forget_on_request": False}


def records(deployment):
    events, _ = deployment.runtime.reader.read_control(0)
    return [event["data"] for event in events if event["type"] == POLICY_SET]


def test_the_settings_outlast_a_preset_and_can_be_taken_back(deployment):
    memory = deployment.memory()
    memory.set_policy(timezone="Europe/Oslo", tenant_wide=True)
    memory.set_policy(**SETTINGS)

    assert memory.set_policy("short_task").policy.model_dump(include=set(SETTINGS)) == SETTINGS
    policy = memory.set_policy(**dict.fromkeys(SETTINGS)).policy
    assert (policy.timezone, policy.extract_instructions, policy.forget_on_request) == (
        "Europe/Oslo",
        None,
        True,
    )


def test_a_server_of_the_last_release_neither_sees_nor_drops_them(deployment):
    memory = deployment.memory()
    memory.set_policy(capacity=9, timezone="Asia/Shanghai")
    (record,) = records(deployment)
    assert (record["settings"], record.pop("extraction")) == ({"capacity": 9}, {"timezone": "Asia/Shanghai"})

    deployment.runtime.topics.append_control(POLICY_SET, record | {"settings": {"capacity": 5}})

    policy = Policies(deployment.runtime.reader, None).current("default", "alice")
    assert (policy.capacity, policy.timezone) == (5, "Asia/Shanghai")


def test_a_secret_in_the_instructions_never_reaches_the_control_topic(deployment):
    deployment.memory().set_policy(extract_instructions="Never keep my card, 4111 1111 1111 1111.")

    assert records(deployment)[0]["extraction"] == {
        "extract_instructions": "Never keep my card, [masked card]."
    }


def test_a_bad_value_is_refused_by_name(deployment):
    memory = deployment.memory()
    for zone in ("Shanghai", "Asia", "", "localtime", "+08:00", 8):
        with pytest.raises(InvalidInput, match="timezone"):
            memory.set_policy(timezone=zone)
    with pytest.raises(InvalidInput, match=r"extract_instructions.*2000"):
        memory.set_policy(extract_instructions="x" * 2001)
    with pytest.raises(InvalidInput, match="forget_on_request"):
        memory.set_policy(forget_on_request="no")

    assert records(deployment) == []


def test_the_command_changes_and_shows_a_policy(deployment):
    deployment.env |= {"TREEMEM_URL": deployment.url, "TREEMEM_TOKEN": deployment.token}
    flags = ["--set", "timezone=Europe/Oslo", "--set", "forget_on_request=false", "--dry-run"]
    shown = deployment.treemem("policy", "--space", "alice", *flags).stdout
    assert 'timezone              "Europe/Oslo"' in shown
    assert records(deployment) == []

    deployment.treemem("policy", "--space", "alice", *flags[:-1])
    assert deployment.memory().policy().forget_on_request is False
