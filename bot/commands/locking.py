"""Which commands need only their own space's lock. Any other excludes all writers while it runs."""

from router.messages import Origin

WITHIN_A_SPACE = {"task", "run", "new", "notes", "tasks", "search", "inbox", "cost", "status", "help", "whoami", "web"}
ONLY_LIST_WITHOUT_ARGUMENTS = {"team", "schedules", "skills", "hosts", "outbox", "audit", "people"}
NAME_A_TASK = {"show", "cancel", "retry", "answer", "approve", "deny"}
"""In private, the task can be another space's. Locking two spaces could deadlock, and locking all cannot."""


def affects_every_space(name: str, text: str, origin: Origin) -> bool:
    if name in NAME_A_TASK or (name == "task" and "after" in text.lower()):
        return origin.private
    return name not in WITHIN_A_SPACE and (bool(text) or name not in ONLY_LIST_WITHOUT_ARGUMENTS)
