"""What one node runs for one platform: receiving, fetching files and sending."""
