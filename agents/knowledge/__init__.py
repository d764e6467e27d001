"""What agents remember between tasks."""
