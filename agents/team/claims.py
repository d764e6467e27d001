"""What the claims on tasks and on conversations have in common."""

LEASE_SECONDS = 15.0
WORK = "work"
"""The topic that wakes workers."""
CLAIMS = "claims"
"""The topic that makes workers check that their claims still stand."""
