"""Durable messaging: who may speak, the inbox, the outbox and the store beneath them."""
