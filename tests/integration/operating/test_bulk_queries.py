from psycopg import ClientCursor

from treemem_core.store.queries import query


def joins(plan):
    found = [plan.get("Join Type")] if plan["Node Type"] == "Nested Loop" else []
    return found + [kind for inner in plan.get("Plans", ()) for kind in joins(inner)]


def test_no_query_over_all_nodes_compares_each_with_each_when_tables_seem_empty(deployment):
    with deployment.connect(cursor_factory=ClientCursor) as connection:
        connection.execute("ANALYZE nodes, search_documents, vectors, embed_queue, spaces")
        for name in ("queue_missing_vectors", "sweep_vectors"):
            explained = connection.execute(
                b"EXPLAIN (FORMAT JSON) " + query(name), {"model": "m", "tenant": "t"}
            )

            assert not {"Anti", "Semi"} & {*joins(explained.fetchone()[0][0]["Plan"])}
