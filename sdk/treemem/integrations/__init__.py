"""treemem in agent frameworks: `langgraph`, `openai_agents` and `hermes`. Each is imported by itself."""
