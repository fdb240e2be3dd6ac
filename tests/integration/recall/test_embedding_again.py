from support.manual import blocks
from support.tiny_models import write_graph
from treemem_workers.dispatcher import choose_embedder


def test_the_manual_s_statements_have_every_passage_embedded_again(deploy, tmp_path):
    write_graph(tmp_path / "model")
    deployment = deploy(embedder=tmp_path / "model")
    deployment.memory().remember("cat")
    choose_embedder(deployment.runtime)
    deployment.settle()
    deployment.sql("UPDATE vectors SET embedding = NULL")

    for statement in blocks("models.md", "sql")[0].splitlines():
        deployment.sql(statement)
    choose_embedder(deployment.runtime)
    deployment.settle()

    assert deployment.sql("SELECT count(embedding) FROM vectors") == [(1,)]
