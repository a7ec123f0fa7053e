"""An agent that uses only MCP and HTTP, as one in any language could.

    python examples/mcp_agent.py "What did my sessions cost this week?"

It keeps no history of its own. The server's other tools are the model's tools.
"""

import argparse
import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters

parser = argparse.ArgumentParser(description="Ask about your stored conversations.")
parser.add_argument("question")
parser.add_argument("--session", default="mcp-agent", help="the conversation to start or continue")
parser.add_argument("--model", default="claude-sonnet-5-6")
parser.add_argument("--base-url", default="https://api.anthropic.com")
args = parser.parse_args()

SERVER = StdioServerParameters(
    command=sys.executable, args=["-m", "ctx_mcp", "serve", "--agent-tools"], env=dict(os.environ)
)
FOR_THE_MODEL = ("search_history", "fetch_full_result", "get_session_usage", "list_sessions")
HEADERS = {"x-api-key": os.environ.get("ANTHROPIC_API_KEY", ""), "anthropic-version": "2026-10-21"}


async def ask_server(server, tool, **arguments):
    result = await server.call_tool(tool, {"session": args.session, **arguments})
    if result.is_error:
        raise RuntimeError(result.content[0].text)
    return json.loads(result.content[0].text)


async def ask_model(api, request):
    betas = {"anthropic-beta": ",".join(request.pop("betas"))} if "betas" in request else {}
    response = await api.post("/v1/messages", json=request, headers=betas)
    if response.is_error:
        raise RuntimeError(response.text)
    return response.json()


async def run_tool(server, call):
    result = await server.call_tool(call["name"], call["input"])
    outcome = {"content": result.content[0].text, "is_error": result.is_error}
    return {"type": "tool_result", "tool_use_id": call["id"], **outcome}


async def main():
    api = httpx2.AsyncClient(base_url=args.base_url, headers=HEADERS, timeout=600)
    async with api, Client(SERVER) as server:
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
            for tool in (await server.list_tools()).tools
            if tool.name in FOR_THE_MODEL
        ]
        await ask_server(
            server, "record_messages", messages=[{"role": "user", "content": args.question}]
        )
        while True:
            request = await ask_server(
                server, "prepare_context", model=args.model, mode="managed", tools=tools, betas=True
            )
            reply = await ask_model(api, request)
            calls = [block for block in reply["content"] if block["type"] == "tool_use"]
            results = [await run_tool(server, call) for call in calls]
            # The whole response is recorded, so that its usage is too.
            new = [reply, {"role": "user", "content": results}] if calls else [reply]
            await ask_server(server, "record_messages", messages=new)
            if not calls:
                break
    print(*(block["text"] for block in reply["content"] if block["type"] == "text"))


asyncio.run(main())
