"""The HTTP client that everything shares."""
