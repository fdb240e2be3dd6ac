"""Runs two conversations through Hermes's own loader and memory manager, with no model.

eval "$(treemem env)"; python -m treemem.integrations.hermes
HERMES_PYTHON examples/hermes_provider.py    # the Python that Hermes is installed in
"""

from agent.memory_manager import MemoryManager
from plugins.memory import load_memory_provider


def start(session):
    """Starts a Hermes session that uses treemem as its memory provider."""
    hermes = MemoryManager()
    hermes.add_provider(load_memory_provider("treemem"))
    hermes.initialize_all(session, platform="example", user_id="alice")
    return hermes


monday = start("monday")
monday.sync_all("My bicycle is in the blue shed", "Good to know.")
monday.shutdown_all()

tuesday = start("tuesday")
print(tuesday.prefetch_all("Where is my bicycle?"))
tuesday.shutdown_all()
