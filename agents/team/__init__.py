"""The roster, the lead's conversations, and pauses."""
