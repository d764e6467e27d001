"""Stored messages, their files, and the tasks that their threads belong to."""
