"""A memory provider for Hermes Agent. `python -m treemem.integrations.hermes` installs it."""
