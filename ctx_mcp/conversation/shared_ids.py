"""Keeps a conversation's replies apart from the stored ones that have the same provider's id."""

from collections.abc import Container, Sequence
from contextlib import suppress

from ctx_mcp.conversation.conversation import Conversation
from ctx_mcp.errors import StoreError
from ctx_mcp.messages.reply_ids import Charge, Replies, ReplyIds, id_prefix
from ctx_mcp.store.reply_usage import usage_by_id


async def tell_apart(
    conversation: Conversation, charges: Sequence[Charge], taken: Container[str] | None = None
) -> None:
    """`taken` has the requests that these replies cannot be. By default, that is all of them."""
    ids = {charge.provider_id for charge in charges if charge.provider_id}
    if not ids:
        return
    prefixes = {id_prefix(charge) for charge in charges if charge.provider_id}
    # The conversation's own requests may not be committed yet.
    usage = {id: request.usage for id, request in conversation.requests.items()}
    # While the store fails, replies wait in memory.
    with suppress(StoreError):
        usage |= await usage_by_id(conversation.store.db, ids, prefixes)
    Replies(ReplyIds(usage), set(usage) if taken is None else taken).tell_apart(charges)
