"""Provides a memory plug-in for Hermes Agent. `python -m treemem.integrations.hermes` installs it."""
