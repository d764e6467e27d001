"""Calling the model: its client, transcripts, media and cost."""
