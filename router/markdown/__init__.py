"""Markdown, parsed once, then rendered and split for each platform."""
