"""A task's folder, and the confined processes that work in it."""
