"""Provides the MCP server, which `treemem mcp` runs."""

from treemem.integrations._extras import requires_extra

with requires_extra("mcp"):
    from mcp.server import MCPServer  # noqa: F401  (Fails here, with advice, if `mcp` is missing.)
