"""What crewline needs from GitHub, GitLab or Gitea. There is no way here to merge or to approve.

Every call may raise `Refused`, whose text gives the cause and the next step. An outage, a rejected token or a rate
limit raises its subclass `Unavailable`, and the call may then be made again. All text that comes back was written by
other people, and is untrusted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from router.failures import Refused, Unavailable

State = Literal["open", "merged", "closed"]
Listed = Literal["open", "merged", "closed", "all"]
CheckState = Literal["pending", "passed", "failed"]
Verdict = Literal["approved", "changes_requested"]


class NotFound(Refused):
    """The repository, pull request or log does not exist, or the token cannot see it."""


class RateLimited(Unavailable):
    def __init__(self, text: str, seconds: float) -> None:
        super().__init__(text)
        self.seconds = seconds


@dataclass(frozen=True, slots=True)
class PullRequest:
    number: int
    url: str
    title: str
    body: str
    author: str
    state: State
    draft: bool
    branch: str
    commit: str
    """The head of `branch`. It can lag a push by a few seconds."""
    base: str
    from_fork: bool
    """Whether `branch` is in another repository. Its code is then a stranger's, and cannot be pushed to."""
    conflicts: bool | None
    """None while the forge has not worked it out, and in lists. Gitea's True may mean that it is slow to check."""
    ours: bool = False
    """Whether crewline opened it."""
    created_at: float | None = None


@dataclass(frozen=True, slots=True)
class NewPullRequest:
    branch: str
    base: str
    title: str
    body: str
    draft: bool = False


@dataclass(frozen=True, slots=True)
class CodePlace:
    """The code that a comment is on. GitHub and Gitea give a `hunk`. GitLab only says where it is."""

    line_count: int = 1
    hunk: str = ""
    """A part of the diff, with its `@@` line, that ends with the comment's last line."""
    commit: str = ""
    path: str = ""
    line: int = 0
    """The comment's last line, in that commit."""


@dataclass(frozen=True, slots=True)
class Comment:
    """A remark in the conversation, the summary of a review, or a comment on a line."""

    id: str
    """Unique within its pull request, and lasting. Ids have no order."""
    author: str
    body: str
    created_at: float
    can_write: bool
    """Whether its author has write access to the repository."""
    ours: bool
    """Whether crewline posted it. What the token's owner writes by hand is not ours."""
    verdict: Verdict | None = None
    path: str = ""
    line: int | None = None
    code: CodePlace | None = None


@dataclass(frozen=True, slots=True)
class LineComment:
    path: str
    line: int
    """Counted in the file as the pull request leaves it."""
    body: str


@dataclass(frozen=True, slots=True)
class Check:
    """One CI job or commit status."""

    id: str
    """A job that is run again gets a new id."""
    name: str
    state: CheckState
    url: str = ""
    summary: str = ""
    others_unseen: bool = False
    """The token cannot read every kind of check, so there may be more."""


@dataclass(frozen=True, slots=True)
class Rights:
    login: str
    default_branch: str
    cannot_push: str = ""
    """Why no branch can be pushed, with the fix. Empty if the forge shows no obstacle."""
    warnings: tuple[str, ...] = ()
    """Anything else that the token lacks, each with its fix."""


Subject = Literal["branch name", "commit message", "author's address", "committer's address", "path"]


@dataclass(frozen=True, slots=True)
class Pattern:
    subject: Subject
    regex: str
    forbidden: bool = False
    """Otherwise it must match."""


@dataclass(frozen=True, slots=True)
class PushRules:
    """What the commits of a push must be like."""

    patterns: tuple[Pattern, ...] = ()
    max_file_bytes: int = 0
    no_merges: bool = False
    no_workflows: bool = False


@dataclass(frozen=True, slots=True)
class GitLogin:
    username: str
    token: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Event:
    """What a webhook is about. It is only a reason to poll sooner, so it may come twice, late or never."""

    numbers: tuple[int, ...] = ()
    commit: str = ""
    """A commit whose checks changed."""
    branch: str = ""
    """A branch that moved, which may be the head or the base of a pull request."""


class Forge(Protocol):
    """One repository on its forge.

    A `key` names one post, and is stored before the call, as a tool call's id is. Repeating the call with the same key,
    as after a crash, posts nothing twice.
    """

    async def rights(self) -> Rights: ...

    async def check_push(self, branch: str) -> None:
        """Raise `Refused` if the token cannot push, or the branch, new or not, is protected against it."""

    async def push_rules(self, branch: str) -> PushRules:
        """Those that the token may read."""

    async def git_login(self) -> GitLogin:
        """For git over HTTPS. Ask before each use, since an App's token lasts an hour."""

    def head_ref(self, number: int) -> str:
        """The ref from which a pull request's head can be fetched, a fork's too."""

    async def pull_requests(self, state: Listed = "open", limit: int = 50) -> list[PullRequest]:
        """Newest first."""

    async def pull_request(self, number: int) -> PullRequest: ...

    async def find(self, branch: str) -> PullRequest | None:
        """The open pull request from this repository's own `branch`."""

    async def open(self, new: NewPullRequest, key: str) -> PullRequest:
        """Open one, unless the branch has an open one or this key has made one. Then return that, unchanged."""

    async def describe(self, number: int, body: str, title: str = "") -> None:
        """Replace the description, and the title if one is given. A draft stays a draft."""

    async def mark_ready(self, number: int) -> None:
        """Make a draft ready for review. Any other is left as it is."""

    async def comments(self, number: int) -> list[Comment]:
        """Oldest first. A review that has not been submitted is left out."""

    async def checks(self, commit: str) -> list[Check]:
        """The latest result of each job and status. `overall` sums them up."""

    async def log(self, check: Check) -> str:
        """The end of a job's log. Empty if the forge has none, as for a status from an outside CI."""

    async def reply(self, number: int, body: str, key: str, to: str = "") -> None:
        """Comment on a pull request. `to` is a comment's id: the reply joins its thread, if it has one."""

    async def review(self, number: int, commit: str, body: str, comments: Sequence[LineComment], key: str) -> None:
        """Post one review of `commit`, with no verdict. A comment on a line outside the diff joins the summary."""

    def poll_wait(self) -> float:
        """Ask before each poll of a watched pull request. Returns 0 and counts the poll, or the seconds to wait.

        Polls that obey it leave a fifth of the token's rate limit for the work that people are waiting on.
        """

    def event(self, headers: Mapping[str, str], body: bytes) -> Event:
        """Read a webhook. Raises `Refused` unless it knows `webhook_secret`. One about another repository is empty."""

    async def close(self) -> None: ...


def overall(checks: Sequence[Check]) -> CheckState | None:
    """None if nothing has reported, which is not a pass. A failure counts at once, while other jobs still run."""
    worst_first: tuple[CheckState, ...] = ("failed", "pending", "passed")
    return next((state for state in worst_first if any(check.state == state for check in checks)), None)
