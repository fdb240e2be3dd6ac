"""Records come back from Postgres as they were, although the columns that are empty in all are not sent."""

from support.traces import problems
from treemem_core.store import tables

RECORD_TABLES = [table.name for table in vars(tables).values() if isinstance(table, tables.Table)]


def test_each_column_that_a_copy_may_leave_out_is_empty_by_default(deployment):
    defaults = deployment.sql(
        """SELECT table_name::text, udt_name::text, column_default FROM information_schema.columns
        WHERE table_schema = current_schema() AND (is_nullable = 'YES' OR udt_name = '_text')"""
    )

    found = {(type == "_text", default) for table, type, default in defaults if table in RECORD_TABLES}
    assert found == {(True, "'{}'::text[]"), (False, None)}


def test_a_column_that_only_a_later_record_fills_is_stored(deployment, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS_PER_COPY", 3)
    memory = deployment.memory()
    with memory.batch():
        notes = [memory.remember(f"The boiler {number} is in the attic") for number in range(3)]
        citing = memory.remember("So the attic needs a drain", key="drain", sources=[notes[0].id])
    deployment.fold()

    stored = [memory.get(node.id) for node in (*notes, citing)]

    assert [(node.key, node.sources) for node in stored] == [(None, [])] * 3 + [("drain", [notes[0].id])]
    assert problems(deployment) == []
