"""Adapts treemem to agent frameworks. Import `langgraph`, `openai_agents` or `hermes` by itself."""
