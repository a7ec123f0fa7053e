"""Says why an entry has no text."""

from ctx_mcp.messages.blocks import CIPHERTEXTS
from ctx_mcp.messages.entries import media_blocks
from ctx_mcp.records import Kind
from ctx_mcp.store.entries import StoredEntry
from ctx_mcp.text import layout
from ctx_mcp.text.masking import masked_line

_SEALED = ("signature", "data", *CIPHERTEXTS)
_BY_KIND: dict[Kind, str] = {
    "thinking": "the provider withheld this thinking, and the transcript has only its place",
    "summary": "the provider withheld or encrypted this summary",
    "result": "the tool returned no output",
}


def why_empty(entry: StoredEntry, *, seen: bool) -> str | None:
    """None if it has text. `seen` asks about what the model saw. Its `block` must be loaded."""
    if entry.seen_bytes if seen else entry.whole_bytes:
        return None
    return f"Empty: {_reason(entry)}."


def _reason(entry: StoredEntry) -> str:
    if entry.whole_bytes:
        return "the model was not shown this text. Fetch it without `seen`"
    if media := media_blocks(entry):
        kinds = {each["type"] for each in media}
        noun = kinds.pop() if len(kinds) == 1 else "attachment"
        return f"it holds only {layout.count(len(media), noun)}"
    block = entry.block or {}
    if any(map(block.get, _SEALED)) and (entry.kind == "thinking" or "encrypted_content" in block):
        what = "thinking" if entry.kind == "thinking" else "text"
        return f"the provider withheld this {what}, and sent it only in encrypted form"
    parts = block["content"] if isinstance(block.get("content"), list) else [block]
    parts = [each for each in parts if isinstance(each, dict)]
    if tools := [str(each["tool_name"]) for each in parts if "tool_name" in each]:
        return f"it only loaded tools: {masked_line(', '.join(tools), 200)}"
    plain = ("text", "thinking", "tool_result")
    if others := [str(each["type"]) for each in parts if each.get("type", "text") not in plain]:
        return f"it holds no text, only a block of type {masked_line(others[0], 60)}"
    if entry.partial:
        return "the host saved none of it"
    return _BY_KIND.get(entry.kind, "the message has no text in its transcript or export")
