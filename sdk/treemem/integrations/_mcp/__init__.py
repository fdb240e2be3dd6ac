"""The MCP server, which `treemem mcp` runs."""

from treemem.integrations._extras import from_extra

with from_extra("mcp"):
    from mcp.server import MCPServer  # noqa: F401  (before any module here needs it)
