"""A streaming terminal chat that remembers across restarts.

    python examples/chat.py
    python examples/chat.py --base-url http://localhost:11434 --model qwen3

Ask it to name eight Japanese dishes, quit, start it again, and ask which of them have meat.
"""

import argparse
import os

from anthropic import Anthropic

from ctx_mcp.agent import ContextMiddleware

parser = argparse.ArgumentParser(description="A chat that remembers across restarts.")
parser.add_argument("--session", default="chat", help="the conversation to start or continue")
parser.add_argument("--model", default="claude-sonnet-5-6")
parser.add_argument("--base-url", help="any server that speaks the Messages API")
args = parser.parse_args()

# The model sees at most 30 messages, with a recap of the rest. The store keeps them all.
context = ContextMiddleware(args.session, "managed", max_messages=30, server_edits=False)
# A local server wants no key, but the client insists on one.
key = os.environ.get("ANTHROPIC_API_KEY", "none" if args.base_url else None)
client = Anthropic(base_url=args.base_url, api_key=key, middleware=[context])

print(f"{len(context.history())} messages remembered. An empty line quits.")
try:
    while prompt := input("> ").strip():
        messages = context.messages_for(prompt)
        with client.messages.stream(model=args.model, max_tokens=4096, messages=messages) as reply:
            for text in reply.text_stream:
                print(text, end="", flush=True)
        print()
except (EOFError, KeyboardInterrupt):
    print()

totals = context.usage().totals
cost = "an unknown price" if totals.cost_usd is None else f"${totals.cost_usd:.4f}"
print(f"Requests so far: {totals.requests}, for {cost}.")
