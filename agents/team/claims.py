"""What the claims on tasks and on conversations have in common."""

LEASE_SECONDS = 15.0
"""A claim stands for this long, and after that for as long as its node renews its own lease."""
WORK, TURNS = "work", "turns"
"""The topics that wake workers for tasks, and for the lead's conversations."""
CLAIMS = "claims"
"""The topic that makes workers check that their claims still stand."""
