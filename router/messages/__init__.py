"""The types that carry messages in and replies out."""
