"""What the router asks of a chat platform's adapter."""
