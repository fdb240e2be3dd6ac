"""Finished tasks, and the lessons that they leave."""

from support.chats import step, user

MANAGED = "error: externally-managed-environment\n\n× This environment is externally managed"


def run(memory, task, goal, *steps, success=True):
    memory.observe_messages([user(goal), *(message for one in steps for message in one)], task, task)
    memory.finish(task, success)


def bash(command, outcome="ok"):
    return step("bash", outcome, command=command)


def install(memory, task, package, success=True):
    steps = [bash(f"pip install {package}", MANAGED), bash("which uv"), bash(f"uv add {package}")]
    run(memory, task, f"Add {package} to the project", *steps, success=success)


def lessons_of(memory, kind):
    return [node for node in memory.nodes(type="experience") if node.metadata.get("lesson") == kind]
