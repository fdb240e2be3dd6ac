"""The `treemem` command."""
