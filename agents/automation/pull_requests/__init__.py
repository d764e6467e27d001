"""Following the pull requests of tasks, and waking a task when its pull request needs work."""
