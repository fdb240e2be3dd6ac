from types import SimpleNamespace

from faults import checker
from faults.writers import Record

SECRET = "zq0123456789ab"


def test_the_checks_notice_a_wrong_order_a_second_winner_and_text_that_should_be_gone(deploy, tmp_path):
    deployment = deploy(trim_after_days=7).keep_folding()
    fleet, memory = SimpleNamespace(runtime=deployment.runtime, folder=tmp_path), deployment.memory()
    memory.remember(SECRET)
    memory.remember("second")
    deployment.memory("claims", agent="ana").claim("buy", "order")
    deployment.upkeep()
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/api.log").write_text(SECRET)
    written = [(event.id, event.position) for event in memory.events() if event.token_id]

    def wrong(**record):
        return [found for check in checker.CHECKS for found in check(fleet, Record(**record))]

    assert wrong(acknowledged={"alice": written}, wins={"order": ["ana"]}, kept={SECRET}) == []
    assert wrong(acknowledged={"alice": written[::-1]}) == ["alice: events were applied out of order"]
    assert wrong(wins={"order": ["ana", "ben"]}) == ["the claim order was won by ['ana', 'ben']"]
    places = {found.partition(" in ")[2].partition(",")[0] for found in wrong(erased={SECRET})}
    assert places == {
        "the table graph_nodes of main",
        "the table nodes of main",
        "the table search_documents of main",
        "the archive",
        "Kafka's partition 0",
        "the logs",
    }
