"""Turns a finished task into lessons, and credits or blames the memories that the task used."""

from treemem_core.extraction.lessons.book import LessonBook
from treemem_core.extraction.lessons.runs import Run, read_run
from treemem_core.extraction.lessons.tool_lessons import ErrorLesson, UsageLesson, incidents, usages
from treemem_core.extraction.reader import Reader
from treemem_core.extraction.result import ExtractionResult
from treemem_core.tree.state import NodeState, TaskState


def reflect(reader: Reader, result: ExtractionResult, task: TaskState, experiences: list[NodeState]) -> None:
    """Adds to `result` the lessons of a finished task: one for its goal, and those about its tools.

    `experiences` holds the space's latest experience nodes. It is updated in place to what the result would
    leave, for the next task of the same batch.
    """
    memories = reader.task_memories(task.name)
    run = read_run(reader, task, memories)
    book = LessonBook(reader, task, experiences)
    # A task that is finished again has had its say, unless its outcome is now the other one.
    if book.take_out_task() != run.succeeded:
        _credit_used_memories(reader, result, task, memories)
    if run.calls or run.plan or run.stages or run.failures or run.failed_steps or run.outcome:
        result.depend_on(*reader.nodes([task.id, *run.sources]))
        _add_run(book, run, result.new_id("experience", task.id, task.finished or ""))
    book.save(result)


def _add_run(book: LessonBook, run: Run, new_id: str) -> None:
    """Adds a run to its goal's lesson, which gets `new_id` if it is new, and to the lessons of its tools."""
    book.add(book.for_goal(run, new_id), run)
    for key, incident in incidents(run).items():
        book.add(book.for_tool(ErrorLesson(), key), incident)
    for name, usage in usages(run).items():
        page = book.for_tool(UsageLesson(), name)
        if isinstance(page.lesson, UsageLesson) and page.lesson.learns_from(usage):
            book.add(page, usage)


def _credit_used_memories(
    reader: Reader, result: ExtractionResult, task: TaskState, memories: list[NodeState]
) -> None:
    """Marks the outside memories that a task read or cited as having helped it, or hindered it."""
    cited = [source for memory in memories if memory.stated for source in memory.sources]
    nodes = reader.nodes([*reader.ids_used_by(task), *cited])
    used = [node for node in nodes if node.layer != "observation" and node.task != task.name]
    if task.status == "succeeded":
        result.helped += [node.id for node in used]
    else:  # a failure does not make what the user demanded any less binding
        result.hindered += [node.id for node in used if (node.type, node.source) != ("constraint", "user")]
