"""What is done alike on every forge: posting only once, placing a review's comments and refusing a push early."""

import functools
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, Concatenate, ParamSpec, TypeVar

from agents.forges import logs, texts
from agents.forges.backend import Backend, Post, segment
from agents.forges.diffs import positions
from agents.forges.errors import Forbidden
from agents.forges.protocol import (
    Check,
    Comment,
    Event,
    GitLogin,
    LineComment,
    Listed,
    NewPullRequest,
    NotFound,
    PullRequest,
    PushRules,
    Rights,
)
from agents.forges.webhooks import read_event
from router.failures import Refused, Unavailable
from router.http.client import PARSE_ERRORS

MAX_LINE_COMMENTS = 50
ACCESS_SECONDS = 300
"""How long it is remembered whether someone has write access."""
P = ParamSpec("P")
T = TypeVar("T")


def parsing(
    method: Callable[Concatenate["Client", P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], Coroutine[Any, Any, T]]:
    """An answer of the wrong shape, as from a wrong `api_url`, becomes an error that says so."""

    @functools.wraps(method)
    async def guarded(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await method(self, *args, **kwargs)
        except PARSE_ERRORS as error:
            raise self.errors.unreadable() from error

    return guarded


class Client:
    """The `Forge` protocol, over one forge's backend."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._settings, self.errors = backend, backend.settings, backend.errors
        self._writers: dict[str, bool] = {}
        self._writers_expire = 0.0

    @parsing
    async def rights(self) -> Rights:
        branch, obstacle = await self._backend.repository()
        return Rights(
            await self._backend.me(),
            branch,
            obstacle or await self._git_obstacle(),
            tuple(await self._backend.warnings()),
        )

    @parsing
    async def check_push(self, branch: str) -> None:
        if obstacle := (await self._backend.repository())[1] or await self._git_obstacle():
            raise Refused(obstacle)
        if await self._backend.is_protected(branch):
            raise Refused(
                f"Branch {branch} of {self._settings.project} is protected against crewline's pushes. Use another "
                f"branch, or have an admin change the branch rules on {self.errors.forge}."
            )

    @parsing
    async def push_rules(self, branch: str) -> PushRules:
        return await self._backend.push_rules(branch)

    @parsing
    async def git_login(self) -> GitLogin:
        return GitLogin(self._settings.username, await self._backend.token())

    def head_ref(self, number: int) -> str:
        return self._backend.HEAD_REF.format(number)

    @parsing
    async def pull_requests(self, state: Listed = "open", limit: int = 50) -> list[PullRequest]:
        found: list[PullRequest] = []
        async for pull in self._backend.pulls(state):
            if state in (pull.state, "all"):
                found.append(await self._without_mark(pull))
            if len(found) >= limit:
                break
        return found[:limit]

    @parsing
    async def pull_request(self, number: int) -> PullRequest:
        return await self._without_mark(await self._existing(number))

    @parsing
    async def find(self, branch: str) -> PullRequest | None:
        return await self._find(branch, "")

    @parsing
    async def open(self, new: NewPullRequest, key: str) -> PullRequest:
        mark = texts.mark_for(key)
        new = replace(new, title=self._title(new.title, new.draft), body=texts.outgoing(new.body, mark))
        if found := await self._find(new.branch, mark):
            return found
        try:
            return await self._without_mark(await self._backend.create(new))
        except Unavailable:
            raise
        except Refused:
            # The forge refuses a second one, so another node or a person may have been quicker.
            if found := await self._find(new.branch, mark):
                return found
            for branch in (new.branch, new.base):
                if not await self._backend.branch(branch):
                    raise NotFound(f"{self._settings.project} has no branch {branch}. Push it first.") from None
            raise

    @parsing
    async def describe(self, number: int, body: str, title: str = "") -> None:
        pull = await self._existing(number)
        text = texts.outgoing(body, texts.mark_anywhere(pull.body))
        await self._backend.describe(number, text, title and self._title(title, pull.draft))

    @parsing
    async def mark_ready(self, number: int) -> None:
        if (pull := await self._existing(number)).draft:
            await self._backend.mark_ready(pull)

    @parsing
    async def comments(self, number: int) -> list[Comment]:
        me = await self._backend.me()
        found = [
            Comment(
                post.id,
                post.author,
                texts.unmarked(post.body),
                datetime.fromisoformat(post.created_at).timestamp(),
                can_write=post.by_writer or await self._is_writer(post),
                ours=post.author == me and bool(texts.mark_in(post.body)),
                verdict=post.verdict,
                path=post.path,
                line=post.line,
                code=post.code,
            )
            for post in await self._all_posts(number)
            if post.body or post.verdict
        ]
        return sorted(found, key=lambda comment: comment.created_at)

    @parsing
    async def checks(self, commit: str) -> list[Check]:
        return await self._backend.checks(segment(commit))

    @parsing
    async def log(self, check: Check) -> str:
        with suppress(NotFound, Forbidden):
            return logs.readable(await self._backend.log(check))
        return ""

    @parsing
    async def reply(self, number: int, body: str, key: str, to: str = "") -> None:
        text = texts.outgoing(body, texts.mark_for(key))
        posts = await self._all_posts(number)
        if texts.mark_for(key) not in await self._our_marks(posts):
            await self._backend.reply(
                number, text, next((post for post in posts if post.id == to and post.thread), None)
            )

    @parsing
    async def review(self, number: int, commit: str, body: str, comments: Sequence[LineComment], key: str) -> None:
        if len(comments) > MAX_LINE_COMMENTS:
            raise Refused(f"A review can have {MAX_LINE_COMMENTS} line comments. Keep those that matter most.")
        pull = await self._existing(number)
        posted = await self._our_marks(await self._backend.posts(number))
        if texts.mark_for(key) in posted:
            return
        found = {}
        if pull.commit != commit:
            body = f"This is a review of {commit}. The branch has moved since.\n\n{body}"
        elif comments:
            found = positions(await self._backend.diff(number), {(each.path, each.line) for each in comments})
        placed = [
            (replace(each, body=texts.outgoing(each.body, mark)), found[each.path, each.line])
            for index, each in enumerate(comments)
            if (each.path, each.line) in found and (mark := texts.mark_for(f"{key} {index}")) not in posted
        ]
        summary = texts.with_comments(body, [each for each in comments if (each.path, each.line) not in found])
        await self._backend.review(pull, texts.outgoing(summary, texts.mark_for(key)), placed)

    def poll_wait(self) -> float:
        return self._backend.allowance.poll_wait()

    def event(self, headers: Mapping[str, str], body: bytes) -> Event:
        return read_event(self._settings, headers, body)

    async def close(self) -> None:
        await self._backend.api.close()

    def _title(self, text: str, draft: bool) -> str:
        title, prefix = texts.title_of(text), self._backend.DRAFT_PREFIX
        return f"{prefix} {title}" if draft and not title.lower().startswith(prefix.lower()) else title

    async def _without_mark(self, pull: PullRequest) -> PullRequest:
        """GitHub's editor saves a description with CRLF."""
        ours = bool(texts.mark_anywhere(pull.body)) and pull.author == await self._backend.me()
        return replace(pull, body=texts.unmarked(pull.body).replace("\r\n", "\n"), ours=ours)

    async def _git_obstacle(self) -> str:
        """Over SSH it is the key that pushes, and the forge cannot be asked about that."""
        url = self._settings.url
        if not url.startswith("http") or await self._backend.api.git_accepts_pushes(url, await self.git_login()):
            return ""
        return f"The token of repository {self.errors.repo} may not push. {self.errors.rights}"

    async def _existing(self, number: int) -> PullRequest:
        try:
            return await self._backend.pull(number)
        except NotFound:
            await self._backend.repository()  # It raises if the whole repository is missing.
            raise NotFound(
                f"{self._settings.project} has no pull request {number}. List its pull requests to find the number."
            ) from None

    async def _find(self, branch: str, mark: str) -> PullRequest | None:
        for pull in await self._backend.pulls_from(branch):
            made_by_key = mark and mark == texts.mark_anywhere(pull.body)
            if pull.branch == branch and not pull.from_fork and (pull.state == "open" or made_by_key):
                return await self._without_mark(pull)
        return None

    async def _all_posts(self, number: int) -> list[Post]:
        try:
            return await self._backend.posts(number)
        except NotFound:
            await self._existing(number)
            raise

    async def _our_marks(self, posts: Sequence[Post]) -> set[str]:
        me = await self._backend.me()
        return {texts.mark_in(post.body) for post in posts if post.author == me}

    async def _is_writer(self, post: Post) -> bool:
        if time.monotonic() > self._writers_expire:
            self._writers, self._writers_expire = {}, time.monotonic() + ACCESS_SECONDS
        if (known := self._writers.get(post.author)) is None:
            known = self._writers[post.author] = bool(post.author) and await self._backend.can_write(post)
        return known
