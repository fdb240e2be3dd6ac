"""The parts of `agent.py`: the games, the agent's policy and parser, its three memories, and the trials."""
