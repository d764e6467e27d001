"""The agent loop, and the kinds of work that it drives."""
