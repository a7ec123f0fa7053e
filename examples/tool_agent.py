"""An agent that answers a question about the files in this folder, on the SDK's tool runner.

    python examples/tool_agent.py "Where is the retry delay set?"

Large and old results go out as stubs, and the model fetches the parts that it needs.
"""

import argparse
import os
from pathlib import Path
from uuid import uuid4

from anthropic import Anthropic, beta_tool

from ctx_mcp.agent import ContextMiddleware

parser = argparse.ArgumentParser(description="Ask about the files in this folder.")
parser.add_argument("question")
parser.add_argument("--session", default=f"files-{uuid4().hex[:8]}")
parser.add_argument("--model", default="claude-sonnet-5-6")
parser.add_argument("--base-url", help="any server that speaks the Messages API")
args = parser.parse_args()


@beta_tool
def read(path: str) -> str:
    """Read a file, or list a folder. "." is the project's own."""
    place = Path(path).resolve()
    if not place.is_relative_to(Path.cwd().resolve()):
        return f"{path} is outside the project."
    if place.is_dir():
        return "\n".join(sorted(each.name for each in place.iterdir()))
    return place.read_text("utf-8", errors="replace")


context = ContextMiddleware(args.session, "managed")
key = os.environ.get("ANTHROPIC_API_KEY", "none" if args.base_url else None)
client = Anthropic(base_url=args.base_url, api_key=key, middleware=[context])

runner = client.beta.messages.tool_runner(
    model=args.model,
    max_tokens=4096,
    tools=[read, context.fetch_tool],
    messages=[{"role": "user", "content": args.question}],
    thread=False,  # A history that only the server holds cannot be shortened.
    max_iterations=30,
)
for message in runner:
    for block in message.content:
        if block.type == "text":
            print(block.text)
        elif block.type == "tool_use":
            print(f"  {block.name} {block.input}")

print(f"What it cost: ctx-mcp usage {args.session}")
