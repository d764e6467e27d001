"""Which repositories an agent may use."""

from agents.board import Task
from agents.repos import names
from agents.repos.repo import Repo
from agents.tools.tool import Caller

REPO = "The repository's name, as your facts list it"


def usable(caller: Caller) -> dict[str, Repo]:
    """A viewer's or a webhook's work has only the repository that it was posted with."""
    principal, task = caller.principal, caller.task
    limited = task and (task.is_from_a_webhook or not principal.may("ask_for_work"))
    return {
        name: repo
        for name, repo in caller.services.repos.items()
        if principal.may_use(repo.settings.spaces) and not (limited and task and name != task.work.repo)
    }


def any_usable(caller: Caller) -> bool:
    return bool(usable(caller))


def any_forge(caller: Caller) -> bool:
    return any(repo.forge for repo in usable(caller).values())


def named(caller: Caller, name: str) -> Repo:
    names.check_repo(name := name.strip().lower(), repos := usable(caller))
    return repos[name]


def hands_on(task: Task) -> bool:
    """Whether later tasks of its plan take up its commits."""
    return bool(task.parent_id and task.blocks and not task.spec.runbook)
