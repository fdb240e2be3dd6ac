"""The parts of `agent.py`: the games, the agent's policy, review and parser, its memories, and the trials."""
