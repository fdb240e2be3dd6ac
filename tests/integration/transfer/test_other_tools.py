"""The files of other tools, and their later versions, on a running stack."""

import io

from support import exports
from support.exports import FILES, graphiti_edge, lines, openmemory_row, zipped

LATER = "2025-06-01T00:00:00Z"


def current(memory):
    return sorted(node.text for node in memory.nodes(layer="memory"))


def test_an_archive_is_imported_once_and_its_relations_reach_the_graph(memory):
    archive = zipped({name: FILES[name] for name in ("chatgpt.json", "mcp_memory.jsonl")})
    first, second = (memory.import_file(io.BytesIO(archive)) for _ in range(2))

    assert (first.written, second.written, second.duplicates) == (7, 0, 7)
    assert first.notices == second.notices
    assert [(one.relation, one.object) for one in memory.related("José")] == [("lives_in", "Lisbon")]


def test_edited_notes_replace_the_old_ones_but_not_what_a_person_forgot(memory, tmp_path):
    def import_notes(*notes, name="MEMORY.md"):
        (tmp_path / name).write_text("".join(f"- {note}\n" for note in notes))
        return memory.import_file(tmp_path / name).notices

    import_notes("Rows", name="other.md")
    import_notes("Swims", "Runs", "Skis")
    memory.forget(next(node.id for node in memory.nodes() if node.text == "Skis"))

    assert import_notes("Swims", "Sails", "Skis") == [
        "memories of an earlier import that are no longer current, and are forgotten: 1"
    ]
    assert current(memory) == ["Rows", "Sails", "Swims"]
    import_notes("Swims", "Runs", "Skis")
    assert current(memory) == ["Rows", "Runs", "Swims"]
    assert import_notes("Swims", "Runs", "Skis") == []


def test_a_later_export_takes_back_what_was_deleted_edited_or_invalidated(memory):
    earlier = [[openmemory_row("1", "Swims"), openmemory_row("2", "Runs")], [graphiti_edge("e", "Skis")]]
    later = [
        [openmemory_row("1", "Swims", "deleted", LATER), openmemory_row("2", "Sails", updated_at=LATER)],
        [graphiti_edge("e", "Skis", invalid_at=exports.TIME)],
    ]
    for rows in (*earlier, *later, *earlier):
        memory.import_file(io.BytesIO(lines(rows).encode()))

    assert current(memory) == ["Sails"]


def test_a_memory_whose_other_fields_have_changed_is_current_once(memory):
    row = openmemory_row("1", "Swims")
    earlier = [row, graphiti_edge("e", "Skis", episodes=["a"])]
    later = [row | {"app_id": "in the backup's other file"}, graphiti_edge("e", "Skis", episodes=["a", "b"])]
    for record in (*earlier, *later, *earlier):
        memory.import_file(io.BytesIO(lines([record]).encode()))

    assert current(memory) == ["Skis", "Swims"]
