"""The errors that every layer shares, and how long to wait before trying again."""
