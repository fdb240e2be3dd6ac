"""The fault campaign. docs/reliability.md has its method."""
