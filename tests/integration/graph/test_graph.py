"""The graph through the API: what reaches it, who sees it, and who derives it."""

import json
from importlib.resources import files

import httpx
import pytest

from support.local import treemem
from support.traces import problems, traces
from support.waiting import until
from treemem import InvalidInput, Unavailable
from treemem_core.graph import queries
from treemem_core.projections.rebuild import migrate, rebuild


def triples(relations):
    return [f"{one.subject} {one.relation} {one.object}" for one in relations]


def test_a_read_loads_what_it_needs_and_agrees_with_the_export_and_a_rebuild(deployment, tmp_path):
    memory = deployment.memory()
    memory.observe("Ines reports to Omar Haddad", at="2020-01-01")
    memory.observe("Omar goes by Oz. Oz is married to Yara Aziz", at="2020-01-02")
    memory.observe("Yara works at Roche", at="2020-01-03")
    memory.observe("李明住在杭州")
    given = memory.relate("Yara", "works at", "Bayer *AG*", "2023-01-01")
    deployment.fold()
    chain = ["Ines reports_to Omar Haddad", "Omar Haddad married_to Yara Aziz", "Yara works at Bayer *AG*"]

    assert triples(memory.related("Ines", hops=3)) == chain
    assert triples(memory.related("Ines's manager's wife", "works_at")) == chain[2:]
    assert memory.related("Roche") == []
    assert triples(memory.related("Roche", valid_at="2022-01-01")) == ["Yara Aziz works_at Roche"]
    assert [(one.name, one.aliases) for one in memory.entities("oz")] == [("Omar Haddad", ["Omar", "Oz"])]
    assert triples(memory.related("Li Ming")) == ["李明 lives_in 杭州"]
    assert memory.recall("Bayer")[0].id == given.id

    entities = memory.entities()
    rebuild(deployment.runtime)
    assert (memory.entities(), triples(memory.related("Ines", hops=3))) == (entities, chain)

    for format in ("json", "markdown"):
        memory.export(tmp_path / format, format)
    exported = json.loads((tmp_path / "json").read_text())
    assert exported["entities"] == [entity.model_dump() for entity in entities]
    assert [one["valid_until"][:4] for one in exported["relations"] if one["object"] == "Roche"] == ["2023"]
    assert f"{given.id}) Yara Aziz → works at → Bayer \\*AG\\*" in (tmp_path / "markdown").read_text()


def test_forget_update_rewind_revert_and_erase_reach_it(deployment):
    deployment.keep_folding()
    memory, rogue = deployment.memory(), deployment.memory(agent="rogue")

    def employers():
        return [one.object for one in memory.related("Ines", "works_at", after="latest")]

    first = memory.relate("Ines", "works_at", "Acme", task="hiring")
    second = memory.relate("Ines", "works_at", "Globex", task="hiring")
    memory.forget(second.id)
    assert employers() == ["Acme"]
    memory.restore(second.id)
    assert employers() == ["Globex"]
    memory.rewind("hiring", first.position)
    assert employers() == ["Acme"]
    rogue.observe("Ines joined Initech")
    assert employers() == ["Initech"]
    memory.revert(agent="rogue")
    assert employers() == ["Acme"]
    memory.update(first.id, "Ines works at Zyxcorp")
    assert employers() == ["Zyxcorp"]

    assert "graph_nodes" in traces(deployment, "Zyxcorp")
    memory.erase(first.id).wait()
    assert traces(deployment, "Zyxcorp") <= {"kafka"}
    assert (employers(), problems(deployment)) == ([], [])
    memory.erase_all().wait()
    assert deployment.sql("SELECT id FROM graph_nodes UNION SELECT id FROM graph_keys") == []


def test_the_routes_check_their_input_and_keep_tenants_apart(deployment):
    def post(route, token=deployment.token, **body):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.post(f"{deployment.url}/v1/{route}", json={"space": "alice"} | body, headers=headers)

    relation = {"subject": "Ines", "relation": "knows", "object": "Omar'; --"}
    stranger = deployment.tokens.issue("other", {"*": ["read"]})
    node_id = post("relate", **relation).json()["id"]
    deployment.fold()
    memory = deployment.memory()

    assert [one.sources for one in memory.related("Omar'; --")] == [[node_id]]
    assert memory.related("In\0es") == memory.entities("\0") == []
    assert post("relate", stranger, **relation).status_code == 403
    assert post("entities", stranger).json()["items"] == []
    with deployment.runtime.database.for_tenant("other").read() as connection:
        assert (
            connection.execute("SELECT id FROM graph_nodes UNION SELECT id FROM graph_keys").fetchall() == []
        )
    for arguments, cause in [
        ({"hops": 5}, "TREEMEM_MAX_HOPS"),
        ({"hops": 0}, "hops"),
        ({"relation": " "}, "the relation is empty"),
        ({"valid_at": "soon"}, "valid_at"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            memory.related("Ines", **arguments)


def test_a_read_waits_for_the_graph_and_says_when_it_left_nodes_out(deployment, monkeypatch, caplog):
    memory = deployment.memory()
    for name in ("Omar", "Yara", "Sam"):
        memory.relate("Ines", "knows", name)
    deployment.fold(projections=False)
    with pytest.raises(Unavailable, match="graph projection"):
        memory.related("Ines", timeout=0.2)
    deployment.fold()
    monkeypatch.setattr(queries, "MAX_NODES", 2)

    assert [one.object for one in memory.related("Ines")] == ["Yara", "Sam"]
    assert "older nodes were left out" in caplog.text


def test_an_upgraded_database_derives_the_graph_of_its_old_nodes(deployment):
    memory = deployment.memory()
    memory.observe("Ines works at Acme")
    deployment.fold()
    deployment.sql("DROP TABLE graph_nodes, graph_keys")
    deployment.sql("DELETE FROM projections WHERE name = 'graph'")

    deployment.sql((files("treemem_core.store") / "migrations/006_graph.sql").read_text())
    migrate(deployment.runtime)
    assert memory.related("Ines") == []
    deployment.fold()

    assert triples(memory.related("Ines")) == ["Ines works_at Acme"]


def test_an_llm_s_relations_cite_its_fact_unless_it_made_a_name_up(deploy, endpoint):
    relations = [
        {"subject": "user", "relation": "takes lessons from", "object": "Ines"},
        {"subject": "Ines", "relation": "works_at", "object": "Juilliard"},
        "nonsense",
    ]
    fact = {"text": "Ines teaches the user oboe", "turns": [1], "confidence": 0.9, "relations": relations}
    endpoint.says = json.dumps({"facts": [fact]})
    deployment = deploy(llm="small", llm_url=endpoint.url)
    memory = deployment.memory()
    memory.observe("oboe with Ines again, third year running")
    deployment.extract()

    (relation,) = memory.related("Ines")
    assert triples([relation]) == ["user takes_lessons_from Ines"]
    assert [memory.get(id).text for id in relation.sources] == [fact["text"]]


@pytest.mark.kafka
def test_a_worker_that_serves_search_serves_the_graph(deployment):
    deployment.spawn("worker", "--queues", "search")
    memory = deployment.memory()
    memory.relate("Ines", "knows", "Omar")
    deployment.fold(projections=False)

    assert until(lambda: triples(memory.related("Ines"))) == ["Ines knows Omar"]


def test_the_commands(stack, space):
    def run(command, *arguments):
        return treemem(command, "--space", space, *arguments, env=stack.env).stdout

    node_id = run("relate", "my cousin Sam", "lives_in", "Porto", "--at", "2024-03-01").split()[0]

    assert run("related", "Porto").split() == f"2024-03-01 to now {node_id} Sam → lives_in → Porto".split()
    assert run("entities", "sam") == "Sam: my cousin\n"


def test_a_duplicate_goes_with_the_memory_that_stayed_and_a_visit_ends_no_job(deployment):
    memory = deployment.memory()
    ids = [memory.remember(text).id for text in ("Xavi Zorn is my manager", "My boss is Xavi Zorn")]
    for text in ("Ana works at Acme", "Ana left Acme early today", "Ana lives in Leeds"):
        memory.observe(text)
    memory.observe("Omar uses Notion")
    memory.observe("Ana moved to Notion")
    deployment.settle()
    deployment.upkeep()
    deployment.settle()
    (stayed,) = [id for id in ids if memory.get(id).status == "active"]
    assert triples(memory.related("me")) == ["user reports_to Xavi Zorn"]

    memory.forget(stayed)
    deployment.fold()

    assert memory.related("me") == memory.entities("Xavi") == []
    assert "Xavi Zorn" not in [one.name for one in memory.entities()]
    assert triples(memory.related("Acme")) == ["Ana works_at Acme"]
    assert triples(memory.related("Leeds")) == ["Ana lives_in Leeds"]
