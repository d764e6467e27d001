"""Checking what a person or an agent wants of a new task."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.board import views
from agents.board.kinds import AgentSpec
from agents.board.permissions import Principal
from agents.board.posting import TaskDraft
from agents.board.task import PRIORITIES
from agents.config.settings import CrewSettings
from agents.repos import names
from agents.team import roster
from router.failures import Refused
from router.store import Reader

MAX_AFTER = 100
PRIORITY_WORDS = {"medium": "normal", "med": "normal", "hi": "high", "lo": "low"}


@dataclass(frozen=True, slots=True)
class TaskInput:
    """A task as a person or an agent asks for it, not yet checked."""

    text: str
    priority: str = ""
    tag: str = ""
    to: str = ""
    after: Sequence[int] = ()
    at: str = ""
    repo: str = ""
    """Empty for the space's default, and `none` for no repository."""
    branch: str = ""
    pr: int | str = ""


async def draft(db: Reader, settings: CrewSettings, principal: Principal, given: TaskInput) -> TaskDraft:
    """Check everything except `at`, which is left to the caller."""
    priority, tag, to, after = given.priority, given.tag, given.to, given.after
    priority = PRIORITY_WORDS.get(priority.lower(), priority.lower() or "normal")
    if priority not in PRIORITIES:
        raise Refused(f"The priority is one of {', '.join(PRIORITIES)}.")
    spec = _with_repository(settings, principal, given)
    if "," in tag or len(tag) > 40:
        raise Refused("A task takes one tag, of at most 40 characters.")
    if len(after) > MAX_AFTER:
        raise Refused(f"A task can wait for {MAX_AFTER} others.")
    route = await roster.pin(db, settings.teammates, to, principal.origin.space) if to else roster.as_tag(tag)
    await roster.check_anyone_takes(db, settings, route, principal.origin.space)
    needed = [await views.visible(db, principal, number) for number in dict.fromkeys(after)]
    return TaskDraft(given.text, spec, priority=PRIORITIES.index(priority), route=route, after=needed)


def _with_repository(settings: CrewSettings, principal: Principal, given: TaskInput) -> AgentSpec:
    usable = [name for name, repo in settings.repos.items() if principal.may_use(repo.spaces)]
    repo, space = given.repo.lower(), settings.spaces.get(principal.origin.configured_space)
    if repo == "none" and repo not in usable:
        repo = ""
    elif not repo and space and principal.may("ask_for_work"):
        repo = space.repo.lower()
    if given.branch and given.pr:
        raise Refused("Name a branch or a pull request, not both.")
    if (given.branch or given.pr) and not repo:
        if not usable:
            raise Refused("No repository is open to this space. The operator adds one under `[repos.NAME]`.")
        if len(usable) > 1:
            raise Refused(f"Name the repository too, with `repo:`. There are: {', '.join(usable)}.")
        repo = usable[0]
    if repo:
        names.check_repo(repo, usable)
    if given.branch:
        names.check_branch(given.branch)
    if given.pr and not settings.repos[repo].forge_kind:
        raise Refused(f"{repo} has no forge, so no pull requests. Name a branch, or set `forge` under [repos.{repo}].")
    number = names.pull_request_number(str(given.pr)) if given.pr else 0
    return AgentSpec(repo=repo, branch=given.branch, pull_request=number)
