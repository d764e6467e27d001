"""What was said in a chat: asked of the platform, or recorded where the platform keeps it from bots."""
