from io import BytesIO

import httpx
import pytest

from support.deployment import cloud_event

# Put together here, so that no scanner takes this file for a leak.
KEY = "sk-" + "proj-a1B2c3D4e5F6g7H8i9J0k1L2"
CARD = "4111111111111111"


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


@pytest.mark.parametrize("masker", ["client", "api", "both"])
def test_a_receipt_names_the_kinds_that_were_masked_whoever_masked_them(
    deployment, monkeypatch, tmp_path, masker
):
    kafka = deployment.settings.kafka if masker == "client" else ""
    assert deployment.url  # the API starts before the client's setting changes
    monkeypatch.setenv("TREEMEM_MASK", {"client": "emails", "api": "none", "both": "-cards"}[masker])
    memory = deployment.keep_folding().memory(kafka=kafka)
    document = tmp_path / "notes.md"
    document.write_text(f"# Keys\n\nUse {KEY}\n\n# Tea\n\nOolong")

    with memory.batch():
        plain = memory.remember("I paid with [masked card]")
        both = memory.remember(f"key {KEY}", metadata={"paid with": CARD})
    turns = memory.observe_messages([{"role": "user", "content": text} for text in ("Hello", CARD)])

    assert (plain.masked, both.masked) == ([], ["cards", "credentials"])
    assert [turn.masked for turn in turns] == [[], ["cards"]]
    assert memory.update(plain.id, f"[masked card] and {CARD}").masked == ["cards"]
    assert memory.relate("Ana", "pays_with", CARD).masked == ["cards"]
    assert memory.plan("t", [f"Pay with {CARD}"]).masked == ["cards"]
    assert [receipt.masked for receipt in memory.add_document(document)] == [["credentials"]] * 2


def test_the_api_s_replies_name_the_kinds_that_it_masked(deployment):
    def post(route, **body):
        url, headers = f"{deployment.url}/v1/{route}", {"Authorization": f"Bearer {deployment.token}"}
        return httpx.post(url, json=body | {"space": "alice"}, headers=headers).raise_for_status().json()

    assert post("remember", text="I like tea")["masked"] == []
    assert post("observe", text=f"{KEY} {CARD}")["masked"] == ["cards", "credentials"]
    assert post("relate", subject="Ana", relation="password", object="hunter22")["masked"] == ["credentials"]
    assert post("add_document", name="cards.md", text=f"Pay with {CARD}")["masked"] == ["cards"]


def test_an_import_says_what_it_masked(deployment):
    file = BytesIO(f"text\nPaid with {CARD}\nLikes tea\n".encode())
    report = deployment.memory().import_file(file, dry_run=True)
    assert "cards are masked in 1 of the items" in " ".join(report.notices)
