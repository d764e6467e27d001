"""The HTTP client and server that the rest of `bot` shares."""
