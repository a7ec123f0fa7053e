"""Joins two records of one entry.

An entry can arrive more than once, in any order: copied in a fork or an aside, or with its whole
output (from a hook, or a later row) apart from the part that the model saw.
"""

from mmap import mmap

from msgspec.structs import replace

from ctx_mcp.records import Entry
from ctx_mcp.store.entries import StoredEntry


def merge(old: Entry, new: Entry) -> Entry:
    base, other = (new, old) if _authority(new) > _authority(old) else (old, new)
    merged = replace(base, failed=old.failed or new.failed)
    if _authority(old) == _authority(new):
        # A fork names its parent's folder, which the parent's own record leaves unsaid.
        merged.folder = old.folder or new.folder
    if other.original is not None and _adds_to(other.original, other.partial, base):
        merged.original, merged.partial = other.original, other.partial
        merged.saved_as = base.saved_as or other.saved_as
    return merged


def may_improve(old: StoredEntry, new: Entry) -> bool:
    """Whether `merge` could change a stored entry, judged without reading its texts."""
    ours, theirs = _stored_authority(old), _authority(new)
    if theirs > ours or (theirs == ours and new.folder and not old.folder):
        return True
    if new.original is None:
        return new.failed and not old.failed
    fullness = (not new.partial, len(new.original))
    return not old.has_original or fullness > (not old.partial, old.whole_bytes)


def outranks(old: StoredEntry, new: Entry) -> bool:
    return _stored_authority(old) > _authority(new)


def _authority(entry: Entry) -> tuple[bool, ...]:
    """What the model saw outranks output alone, the main thread an aside, an original a copy."""
    return bool(entry.text or entry.parent), not entry.agent, not entry.copied


def _stored_authority(entry: StoredEntry) -> tuple[bool, ...]:
    return bool(entry.seen_bytes or entry.parent), not entry.agent, not entry.copied


def _adds_to(original: bytes | mmap, partial: bool, entry: Entry) -> bool:
    if entry.original is not None:
        return (not partial, len(original)) > (not entry.partial, len(entry.original))
    seen = entry.text.encode()
    return original not in seen and not (partial and len(original) <= len(seen))
