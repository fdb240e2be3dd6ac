"""Keeps the list of tools short, since a host puts it in every prompt."""

from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, Tool


class ConciseServer(MCPServer):
    """Lists its tools without the parts of their schemas that tell a model nothing.

    A call is still checked against the full schema, so it may give `null`, or one of `unlisted_arguments`.
    """

    unlisted_arguments: tuple[str, ...] = ()

    async def list_tools(self) -> list[Tool]:
        return [
            tool.model_copy(update={"input_schema": self._concise_arguments(tool.input_schema)})
            for tool in await super().list_tools()
        ]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        """Refuses an unknown argument. The SDK would drop it, and so make a real run of a `dryRun`."""
        for tool in await super().list_tools():
            if tool.name == name and (unknown := arguments.keys() - tool.input_schema["properties"].keys()):
                listed = ", ".join(self._concise_arguments(tool.input_schema)["properties"])
                raise ToolError(
                    f"{name} has no argument {min(unknown)!r}, so nothing was done. It takes: {listed}."
                )
        return await super().call_tool(name, arguments, context)

    def _concise_arguments(self, schema: dict[str, Any]) -> dict[str, Any]:
        arguments = {
            name: _concise(argument)
            for name, argument in schema["properties"].items()
            if name not in self.unlisted_arguments
        }
        return _concise(schema) | {"properties": arguments}


def _concise(schema: dict[str, Any]) -> dict[str, Any]:
    """Drops the title, which repeats the name, and the ways of saying that an optional value may be null."""
    kept = {key: value for key, value in schema.items() if key != "title" and value is not None}
    match kept:
        case {"anyOf": [dict(only), {"type": "null"}], **rest}:
            return only | rest
    return kept
