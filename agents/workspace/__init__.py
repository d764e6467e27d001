"""Where a task works: its folder, its sandbox and its checkout."""
