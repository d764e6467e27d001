"""The shared board: tasks, how they are claimed, and how they wait and end."""
