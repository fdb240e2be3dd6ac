import pytest

from treemem_core.tree.digest import digest
from treemem_schemas import ids
from treemem_schemas.events import Accessed, Forgotten, Rated, Restored, Updated


def test_an_update_changes_only_the_fields_that_it_gives(story):
    node_id = story.remember("tea", type="preference", tags=["drink"], metadata={"cups": 2}, at="2020-01-01")
    story.write(Updated, id=node_id, tags=[], importance=0.0)

    node = story.node(node_id)
    assert (node.text, node.type, node.metadata, node.at.year) == ("tea", "preference", {"cups": 2}, 2020)
    assert (node.tags, node.importance, node.version) == ([], 0.0, 2)


def test_an_update_becomes_current_even_if_it_is_dated_earlier(story):
    node_id = story.remember("Lima", at="2025-05-01")
    story.write(Updated, id=node_id, text="Oslo", at="2025-01-01")

    assert story.node(node_id).text == "Oslo"


def test_forgetting_is_undone_by_restoring(story):
    node_id = story.remember("tea")
    story.write(Forgotten, id=node_id)
    assert story.node(node_id).status == "discarded"

    story.write(Updated, id=node_id, text="coffee")
    story.write(Restored, id=node_id)

    assert story.outcomes == ["applied", "applied", "conflict", "applied"]
    assert (story.node(node_id).status, story.node(node_id).text) == ("active", "tea")


def test_forgetting_twice_makes_one_version(story):
    node_id = story.remember("tea")
    story.write(Forgotten, id=node_id)
    story.write(Forgotten, id=node_id)

    assert story.node(node_id).version == 2


def test_restoring_an_expired_node_lifts_its_expiry(story):
    node_id = story.remember("door code", ttl=60)
    story.wait(minutes=2)
    story.write(Restored, id=node_id)

    assert story.node(node_id).expires_at is None


@pytest.mark.parametrize(
    ("kind", "more"),
    [(Updated, {"text": "x"}), (Forgotten, {}), (Restored, {}), (Rated, {"verdict": "useful"})],
)
def test_an_edit_of_no_node_or_of_a_branch_is_rejected(story, kind, more):
    story.remember("tea")
    before = digest(story.tree)
    story.write(kind, id="nothing", **more)
    story.write(kind, id=ids.branch_id("profile"), **more)

    assert story.outcomes == ["applied", "not_found", "invalid_input"]
    assert digest(story.tree) == before


def test_reading_and_rating_make_no_version_and_leave_the_digest_alone(story):
    node_id = story.remember("tea")
    before = digest(story.tree)
    story.write(Rated, id=node_id, verdict="useful")
    story.write(Accessed, counts={node_id: 3, "0" * 24: 1})

    node = story.node(node_id)
    assert (node.version, node.access_count, node.accessed_at) == (1, 3, story.now)
    assert digest(story.tree) == before
