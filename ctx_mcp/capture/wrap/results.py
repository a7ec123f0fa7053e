"""What a tool result holds, and the same result with stubs in place of its large parts.

A result may say everything twice: as text, and as `structuredContent`. Some hosts show the model
only the second, and strict clients check it against the tool's `outputSchema`.
"""

import json
from collections.abc import Callable
from typing import Any

from ctx_mcp.records import Json

_SCALARS = ("string", "number", "integer", "boolean", "null")
_HARMLESS_KEYWORDS = {"type", "title", "description", "default", "enum", "minimum", "maximum"}
_OBJECT_KEYWORDS = {"$schema", "properties", "required", "additionalProperties"}
_SHORT_FIELD = 500


def schema_admits_stubs(schema: Any) -> bool:
    """Whether the schema has only plain scalar fields, so that a stub in one stays valid."""
    if not isinstance(schema, dict) or set(schema) - _HARMLESS_KEYWORDS - _OBJECT_KEYWORDS:
        return False
    fields = schema.get("properties")
    return isinstance(fields, dict) and bool(fields) and all(map(_is_plain_field, fields.values()))


def seen_bytes(result: Json) -> int:
    """The result's size without images. A host shows either its text or its structured content."""
    text, as_json = _text(result), _structured_json(result)
    is_twin = as_json and _says_the_same(result["structuredContent"], text)
    return max(len(encoded(text)), 0 if is_twin else len(encoded(as_json)))


def encoded(text: str) -> bytes:
    # JavaScript cuts strings inside characters, and JSON carries the halves.
    return text.encode(errors="surrogatepass")


def shortened(
    result: Json, threshold: int, has_schema: bool, stub_for: Callable[[str], str]
) -> Json | None:
    """The result with stubs, or None if it is small. `stub_for` gets each text left out."""
    text, structured = _text(result), result.get("structuredContent")
    as_json = _structured_json(result)
    is_twin = bool(as_json) and _says_the_same(structured, text)
    # Structured content that repeats the text is judged by the text: escapes make it longer.
    long_text = len(text) > threshold
    long_structure = long_text if is_twin else len(as_json) > threshold
    if not (long_text or long_structure):
        return None

    stubs = [stub_for(text)] if long_text else []
    short = dict(result)
    if long_structure:
        fields = _long_strings(structured)
        if fields or not has_schema:
            stubs += [] if is_twin else [stub_for(as_json)]
            del short["structuredContent"]
        if fields:
            replacements = dict.fromkeys(fields, f"[stored with {fields[0]}]")
            replacements[fields[0]] = stubs[-1]
            short["structuredContent"] = result["structuredContent"] | replacements
    blocks = _blocks(result)
    kept = [block for block in blocks if not (long_text and _text_of(block))]
    replaced = [block for block in blocks if long_text and _text_of(block)]
    short["content"] = [*(_stub_block(stub, replaced) for stub in stubs), *kept]
    return short if stubs else None


def _is_plain_field(field: Any) -> bool:
    is_unconstrained = isinstance(field, dict) and set(field) <= _HARMLESS_KEYWORDS
    return is_unconstrained and field.get("type") in _SCALARS


def _stub_block(stub: str, replaced: list[Json]) -> Json:
    """The stub keeps the first replaced block's annotations, which say who the text is for."""
    match replaced:
        case [{"type": "text"} as first, *_]:
            return {**first, "text": stub}
        case [only]:
            return only | {"resource": only["resource"] | {"text": stub}}
        case _:
            return {"type": "text", "text": stub}


def _blocks(result: Json) -> list[Json]:
    content = result.get("content")
    return [each for each in content if isinstance(each, dict)] if isinstance(content, list) else []


def _text(result: Json) -> str:
    """The result's texts. Beside others, a resource's text is headed by its URI, to keep that."""
    blocks = list(filter(_text_of, _blocks(result)))
    parts = []
    for block in blocks:
        if block["type"] == "resource" and len(blocks) > 1:
            parts.append(f"==> {block['resource'].get('uri')} <==")
        parts.append(_text_of(block))
    return "\n".join(parts)


def _text_of(block: Json) -> str:
    holder = block.get("resource") if block.get("type") == "resource" else block
    is_textual = block.get("type") in ("text", "resource") and isinstance(holder, dict)
    return str(holder.get("text") or "") if is_textual and holder else ""


def _structured_json(result: Json) -> str:
    """The structured content as JSON. Empty if it repeats an image or other media in the result."""
    if result.get("structuredContent") is None:
        return ""
    as_json = json.dumps(result["structuredContent"], ensure_ascii=False)
    holders = [block.get("resource", block) for block in _blocks(result)]
    media = [each.get("data") or each.get("blob") for each in holders if isinstance(each, dict)]
    repeats_media = any(str(data)[:200] in as_json for data in media if data)
    return "" if repeats_media else as_json


def _says_the_same(structured: Any, text: str) -> bool:
    """Whether the text holds all that a stub would take out of `structured`."""
    if isinstance(structured, dict) and text in structured.values():
        rest = [value for value in structured.values() if value != text]
        if len(json.dumps(rest)) < _SHORT_FIELD:
            return True
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return structured in (parsed, {"result": parsed})


def _long_strings(structured: Any) -> list[str]:
    """The keys of the long string fields, longest first, provided that the rest is short."""
    if not isinstance(structured, dict):
        return []
    long = [k for k, v in structured.items() if isinstance(v, str) and len(v) > _SHORT_FIELD]
    rest = {key: value for key, value in structured.items() if key not in long}
    if len(long) > 10 or len(json.dumps(rest)) > 10 * _SHORT_FIELD:
        return []
    return sorted(long, key=lambda key: -len(structured[key]))
