"""Talking to the model: the client, transcripts and compaction."""
