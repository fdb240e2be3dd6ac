"""Records come back from Postgres as they were, although what is empty in them is not stored."""

from support.traces import problems
from treemem_core.store import tables

RECORD_TABLES = [table.name for table in vars(tables).values() if isinstance(table, tables.Table)]


def test_no_column_that_a_copy_may_leave_out_has_a_default(deployment):
    with_defaults = deployment.sql(
        """SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = current_schema() AND is_nullable = 'YES' AND column_default IS NOT NULL"""
    )

    assert "nodes" in RECORD_TABLES
    assert [(table, column) for table, column in with_defaults if table in RECORD_TABLES] == []


def test_an_empty_list_is_stored_as_null_beside_one_that_is_not_empty(deployment):
    memory = deployment.memory()
    with memory.batch():
        plain = memory.remember("The boiler is in the attic")
        citing = memory.remember("So the attic needs a drain", sources=[plain.id])
    deployment.fold()

    stored = dict(deployment.sql("SELECT id, sources FROM nodes WHERE layer <> 'branch'"))

    assert stored == {plain.id: None, citing.id: [plain.id]}
    assert [memory.get(node.id).sources for node in (plain, citing)] == [[], [plain.id]]
    assert problems(deployment) == []
