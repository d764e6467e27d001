"""Strict loopback servers that stand in for the chat platforms and the model."""
