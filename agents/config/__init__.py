"""The config tables that agents read."""
