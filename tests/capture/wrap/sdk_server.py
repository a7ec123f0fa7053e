"""A server on the Python SDK, whose tools declare output schemas of each kind."""

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import BaseModel

server = MCPServer("library")


class Shelf(BaseModel):
    books: list[int]


@server.tool()
def read(lines: int) -> str:
    return "".join(f"línea {n}\n" for n in range(1, lines + 1))


@server.tool()
def shelf(books: int) -> Shelf:
    return Shelf(books=list(range(books)))


@server.tool()
async def count(ctx: Context) -> str:
    for step in (1, 2):
        await ctx.report_progress(step, 2)
    return "counted"


server.run()
