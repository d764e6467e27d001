"""Deciding what each incoming message is, and handing it on."""
