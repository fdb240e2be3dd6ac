import httpx

from support.deployment import cloud_event

# Put together here, so that no scanner takes this file for a leak.
KEY = "sk-" + "proj-a1B2c3D4e5F6g7H8i9J0k1L2"


def test_no_secret_reaches_the_log_by_any_route(deployment):
    card = "4111111111111111"
    content = {"text": f"key {KEY}", "tags": [card], "metadata": {"db_password": "x9", "n": [int(card)]}}
    direct = deployment.memory(kafka=deployment.settings.kafka)
    direct.remember(**content)
    direct.observe_messages([{"role": "tool", "content": f"charged {card}"}])
    headers = {"Authorization": f"Bearer {deployment.token}"}
    for route, body in (
        ("remember", content | {"space": "alice"}),
        ("append", [cloud_event("alice", content=content)]),
    ):
        httpx.post(f"{deployment.url}/v1/{route}", json=body, headers=headers).raise_for_status()
    deployment.fold()

    reader = deployment.runtime.reader
    log = b"".join(record.value for record in reader.scan(reader.epoch(), 0, 0, 4)).decode()
    assert [secret for secret in (KEY, card, '"x9"') if secret in log] == []
    node = direct.nodes()[0]
    assert (node.text, node.tags) == ("key [masked credential]", ["[masked card]"])
    assert node.metadata == {"db_password": "[masked credential]", "n": ["[masked card]"]}
