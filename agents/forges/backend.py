"""The requests that differ between forges. Text passes through here as it is sent and stored, with its marks."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from urllib.parse import quote

from agents.config.forges import ForgeSettings
from agents.forges.api import Api
from agents.forges.diffs import FileDiff, Position
from agents.forges.errors import ErrorMessages
from agents.forges.limits import shared_allowance
from agents.forges.protocol import (
    Check,
    CodePlace,
    LineComment,
    Listed,
    NewPullRequest,
    NotFound,
    PullRequest,
    PushRules,
    Verdict,
)
from router.failures import Refused
from router.http.client import Json

Placed = Sequence[tuple[LineComment, Position]]
DRAFT_MARKS = re.compile(r"^(?:(?:(?:draft|wip):|\[(?:draft|wip)\]|\(draft\))\s*)+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Post:
    id: str
    user: Json
    author: str
    """Empty for a deleted account."""
    body: str
    created_at: str
    verdict: Verdict | None = None
    path: str = ""
    line: int | None = None
    code: CodePlace | None = None
    thread: str = ""
    """What a reply needs to join its thread."""
    by_writer: bool = False
    """Whether the post itself proves that its author has write access."""


def without_verdicts(posts: Sequence[Post], authors: Collection[str]) -> list[Post]:
    """When a verdict is withdrawn, its author's earlier ones do not come back into force."""
    return [
        # Without its verdict, the "looks good" of an approval would be taken for a request.
        replace(post, verdict=None, body="" if post.verdict == "approved" else post.body)
        if post.author in authors
        else post
        for post in posts
    ]


def created_at(item: Json) -> float | None:
    return datetime.fromisoformat(item["created_at"]).timestamp() if item.get("created_at") else None


def segment(name: str) -> str:
    """A name as one part of a path. A name such as `..` is refused, since it would change the path."""
    if not name.strip("."):
        raise Refused(f"{name!r} cannot be the name of a branch or a commit.")
    return quote(name, safe="", errors="replace")


def expiry_warning(day: str) -> list[str]:
    """`day` is the token's last, as in 2027-01-31, or empty."""
    soon = day and date.fromisoformat(day) <= datetime.now(UTC).date() + timedelta(days=14)
    return [f"The token expires on {day}. Replace it before then."] if soon else []


class Backend(ABC):
    TITLE: str
    RIGHTS: str
    HEAD_REF = "refs/pull/{}/head"
    BRANCHES = "/branches"
    LOGIN = "login"
    DRAFT_PREFIX = ""
    """Set for a forge that knows a draft by its title."""
    PAGE_SIZE = ("per_page", 100)
    POLL_SECONDS = 0.0

    def __init__(self, name: str, settings: ForgeSettings, path: str, headers: Mapping[str, str]) -> None:
        """`path` is the repository's, in the API."""
        self.settings, self.path, self._me = settings, path, ""
        keys = "`app_id` and `app_key`" if settings.app_key else "`token`"
        self.errors = ErrorMessages(self.TITLE, name, settings.project, keys, self.RIGHTS)
        # An App has a limit for each account that has installed it.
        account = settings.token or (settings.app_id, settings.project.partition("/")[0])
        self.allowance = shared_allowance((settings.api_root, account), self.POLL_SECONDS)
        self.api = Api(settings.api_root, self.errors, self.allowance, self.token, headers, self.PAGE_SIZE)

    async def token(self) -> str:
        assert self.settings.token
        return self.settings.token.get_secret_value()

    async def me(self) -> str:
        self._me = self._me or (await self.api.get("/user"))[self.LOGIN]
        return self._me

    async def repository(self) -> tuple[str, str]:
        """The default branch, and why the repository takes no push, if it does not."""
        found = await self.api.get(self.path)
        archived = f"{self.settings.project} is archived, and takes no changes. Unarchive it on {self.TITLE}."
        return found.get("default_branch") or "", archived if found.get("archived") else ""

    async def branch(self, name: str) -> Json | None:
        with suppress(NotFound):
            found: Json = await self.api.get(f"{self.path}{self.BRANCHES}/{segment(name)}")
            return found
        return None

    def draft_in_the_way(self, number: int) -> Refused:
        return Refused(
            f"The token's owner has an unfinished review of pull request {number}, which ours would publish. "
            f"Submit or discard it on {self.TITLE}, or give crewline an account of its own."
        )

    @abstractmethod
    async def warnings(self) -> list[str]: ...

    @abstractmethod
    async def is_protected(self, branch: str) -> bool: ...

    @abstractmethod
    async def push_rules(self, branch: str) -> PushRules: ...

    @abstractmethod
    async def can_write(self, post: Post) -> bool: ...

    @abstractmethod
    def pulls(self, state: Listed) -> AsyncIterator[PullRequest]:
        """Newest first. It may mix merged and closed ones."""

    @abstractmethod
    async def pulls_from(self, branch: str) -> list[PullRequest]:
        """The branch's open and recently closed ones. Others may be among them."""

    @abstractmethod
    async def pull(self, number: int) -> PullRequest: ...

    @abstractmethod
    async def create(self, new: NewPullRequest) -> PullRequest: ...

    @abstractmethod
    async def describe(self, number: int, body: str, title: str) -> None:
        """An empty title is left as it is."""

    async def mark_ready(self, pull: PullRequest) -> None:
        """For a forge that knows a draft by its title."""
        await self.describe(pull.number, pull.body, DRAFT_MARKS.sub("", pull.title))

    @abstractmethod
    async def diff(self, number: int) -> list[FileDiff]: ...

    @abstractmethod
    async def posts(self, number: int) -> list[Post]: ...

    @abstractmethod
    async def reply(self, number: int, body: str, to: Post | None) -> None: ...

    @abstractmethod
    async def review(self, pull: PullRequest, summary: str, comments: Placed) -> None: ...

    @abstractmethod
    async def checks(self, commit: str) -> list[Check]: ...

    @abstractmethod
    async def log(self, check: Check) -> bytes: ...
