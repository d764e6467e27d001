"""Alerts from outside. Each is stored, and has one thread however often it repeats. A storm becomes a few tasks."""
