"""Each query of the reader on Postgres gives what the in-memory reader of the unit tests does."""

from support.chats import step, user
from support.in_memory import InMemoryReader
from treemem_core.extraction.postgres_reader import ExtractionReader
from treemem_core.extraction.reader import node_text
from treemem_core.search.document import assertion_in
from treemem_core.tree.branches import task_id
from treemem_workers.dispatcher import choose_embedder


def test_both_readers_read_the_same(deployment, memory):
    memory.observe("I live in Oslo")
    memory.remember("Vouchers cover ferries")
    page = memory.observe("<html><body><p>Ferries leave at <b>nine</b></p></body></html>", role="tool")
    outside = memory.observe("I moved to Lima")
    memory.stage("trip", "pay")
    *_, inside = memory.observe_messages([user("Book a ferry"), *step("book"), user("Go on")], "chat", "trip")
    forgotten = memory.observe("Never mind", "chat", task="trip")
    memory.forget(forgotten.id)
    memory.finish("trip")
    deployment.extract()
    tree = deployment.tree()
    topics = {assertion.topic for assertion in map(assertion_in, tree.nodes.values()) if assertion}
    readers = [ExtractionReader(deployment.runtime.database, "default", "alice"), InMemoryReader(tree)]

    def read(reader):
        def by_id(nodes):
            return sorted(nodes, key=lambda node: node.id)  # those of one event have no order

        return {
            "nodes": list(reader.nodes([outside.id, page.id, "0" * 24, outside.id])),
            "tasks": reader.tasks([task_id("trip"), page.id]),
            "topics": by_id(reader.memories_of_topics(topics)),
            "before, in a session": reader.turns_before(tree.nodes[inside.id], 2),
            "before, in none": reader.turns_before(tree.nodes[outside.id], 4),
            "latest": by_id(reader.latest_memories()),
            "task turns": list(reader.task_turns("trip", "", tree.space.position)),
            "task memories": by_id(reader.task_memories("trip")),
            "experiences": by_id(reader.experiences()),
            "experiences of the task": reader.experiences_from(task_id("trip")),
            "experiences with terms": reader.experiences_with_terms(["ferri"], 5),
        }

    on_postgres, in_memory = map(read, readers)

    assert on_postgres == in_memory
    assert all(on_postgres.values())
    assert node_text(on_postgres["nodes"][1]) == "Ferries leave at nine"
    assert (readers[0].tenant, readers[0].space) == ("default", "alice")


def test_the_nearest_memory_to_a_turn_is_found_by_their_vectors(deploy, endpoint):
    deployment = deploy(embedder="openai:bag-512", embedder_url=endpoint.url)
    choose_embedder(deployment.runtime)
    memory = deployment.memory()
    memories = [memory.remember(text).id for text in ("Zebras have stripes", "The ferry leaves at nine")]
    turn = memory.observe("the ferry leaves at nine today")
    deployment.settle()

    reader = ExtractionReader(deployment.runtime.database, "default", "alice")

    assert reader.nearest_memory_ids([turn.id], memories, 1) == memories[1:]


def test_both_readers_read_the_same_of_what_the_reading_model_needs(deploy):
    deployment = deploy(embedder="treemem-1")
    choose_embedder(deployment.runtime)
    memory = deployment.memory()
    home = memory.observe("I live in Oslo", "chat")
    memory.observe("I have a cat called Miso", "chat")
    memory.observe("Please forget that I like jazz", "chat")
    deployment.settle()
    memory.remember("The ferry from Oslo leaves at nine")
    reply = memory.observe("Anything else?", "chat", role="assistant")
    deployment.fold()
    tree = deployment.tree()
    readers = [ExtractionReader(deployment.runtime.database, "default", "alice"), InMemoryReader(tree)]

    def read(reader):
        def texts(nodes):
            return sorted(map(node_text, nodes))

        return {
            "of a category, or of none yet": texts(reader.statements_of_categories({"home"}, 10)),
            "facts": texts(reader.facts_from({home.id})),
            "with terms": texts(reader.nodes_with_terms(frozenset(["oslo"]), 10)),
            "answered": texts(reader.requests_answered([tree.nodes[reply.id]]).values()),
        }

    assert read(readers[0]) == read(readers[1])
    assert read(readers[0]) == {
        "of a category, or of none yet": ["I live in Oslo", "The ferry from Oslo leaves at nine"],
        "facts": ["I live in Oslo"],
        "with terms": ["I live in Oslo", "I live in Oslo", "The ferry from Oslo leaves at nine"],
        "answered": ["Please forget that I like jazz"],
    }
