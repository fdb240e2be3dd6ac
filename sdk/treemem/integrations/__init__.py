"""Adapts treemem to agent frameworks. Import `chat`, `langgraph`, `openai_agents` or `hermes` by itself."""
