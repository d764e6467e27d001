"""Commands and checklists that the operator writes, run as ordinary board tasks."""
