"""A live conversation: record it, place new messages in it, plan its next request, commit."""
