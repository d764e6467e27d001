"""Stored messages, their files, and the tasks that their threads belong to."""

from router.inbox.inbox import Details, InboxMessage, timestamp

__all__ = ["Details", "InboxMessage", "timestamp"]
