"""An MCP server with one large result."""

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("big")


@server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
def rows() -> str:
    return "".join(f"row {number} has the value {number * 7919}\n" for number in range(1, 20_001))


if __name__ == "__main__":
    server.run()
