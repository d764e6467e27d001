"""Gitea, and its fork Forgejo."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urljoin

from yarl import URL

from agents.config.forges import ForgeSettings
from agents.forges import texts
from agents.forges.backend import Placed, Post
from agents.forges.diffs import FileDiff, split_diff
from agents.forges.errors import Forbidden
from agents.forges.github_style import VERDICTS, GitHubStyle, code_of, login_of, post_of
from agents.forges.protocol import Check, NewPullRequest, NotFound, Pattern, PullRequest, PushRules
from router.failures import Refused, Unavailable
from router.http.client import Json

JOB_PAGE = re.compile(r"/actions/runs/\d+/jobs/\d+$")


class Gitea(GitHubStyle):
    TITLE = "Gitea"
    RIGHTS = "Its account needs write access, and the token the scopes write:repository, write:issue and read:user."
    PAGE_SIZE = ("limit", 50)
    DRAFT_PREFIX = "WIP:"

    def __init__(self, name: str, settings: ForgeSettings) -> None:
        super().__init__(name, settings, {})
        self._unmergeable: dict[int, tuple[str, str]] = {}

    async def warnings(self) -> list[str]:
        found, warnings = await self.api.get(self.path), []
        if not found["has_pull_requests"]:
            warnings.append("Pull requests are turned off. Turn them on in the repository's settings.")
        try:
            await self.api.get(f"{self.path}/issues/comments", limit=1)
        except Forbidden:
            warnings.append("The token cannot read comments. Give it the scope write:issue.")
        except NotFound:
            pass
        if not found["permissions"]["admin"] and await self._has_reading_team():
            warnings.append(
                "Gitea tells only an admin who has write access, so crewline trusts only reviews that approve or "
                "request changes. Make its account an admin of the repository."
            )
        if found["private"] and found.get("has_actions"):
            try:
                await self.api.get(f"{self.path}/actions/runs", limit=1)
            except (Forbidden, NotFound):
                warnings.append("The logs of Actions are out of reach: Gitea lists the jobs only for an owner.")
        return warnings

    async def is_protected(self, branch: str) -> bool:
        rule = await self._rule(branch)
        if rule.get("require_signed_commits"):  # crewline signs none.
            return True
        if found := await self.branch(branch):
            return bool(found["protected"] and not found["user_can_push"])
        if not rule:
            return False
        # A team's members are not looked up, so the push is then tried.
        listed = rule["push_whitelist_teams"] or await self.me() in (rule["push_whitelist_usernames"] or ())
        return not rule["enable_push"] or (rule["enable_push_whitelist"] and not listed)

    async def _rule(self, branch: str) -> Json:
        """The first that matches is the one that counts."""
        with suppress(Forbidden):  # Only an admin may read the rules.
            for rule in await self.api.get(f"{self.path}/branch_protections"):
                if re.search(_as_regex(rule["rule_name"], "/"), branch):
                    return dict(rule)
        return {}

    async def push_rules(self, branch: str) -> PushRules:
        globs = (await self._rule(branch)).get("protected_file_patterns", "").split(";")
        regexes = ["(?i)" + _as_regex(glob.strip(), "/.") for glob in globs if glob.strip()]
        return PushRules(tuple(Pattern("path", regex, forbidden=True) for regex in regexes))

    async def can_write(self, post: Post) -> bool:
        try:
            return await self.has_write_role(post.author)
        except NotFound:
            return False
        except Forbidden:
            # Only an admin may ask that. The people who can be assigned are the writers, and teams that only read.
            return not await self._has_reading_team() and post.author in await self._assignable()

    async def _assignable(self) -> set[str]:
        return {user["login"] for user in await self.api.get(f"{self.path}/assignees")}

    async def _has_reading_team(self) -> bool:
        try:
            teams = await self.api.get(f"{self.path}/teams")
        except Unavailable:
            raise
        except Refused as refusal:
            return isinstance(refusal, Forbidden)  # A person's repository has no teams, and answers 405.
        return any(team["units_map"].get("repo.code") not in ("write", "admin", "owner") for team in teams)

    def parse(self, item: Json) -> PullRequest:
        # `ref` changes once the branch is deleted. There is no label if a reader pushed to `refs/for/`, as anyone may.
        pull, label = super().parse(item), item["head"]["label"]
        return replace(pull, branch=label or pull.branch, from_fork=pull.from_fork or not label)

    async def pulls_from(self, branch: str) -> list[PullRequest]:
        closed = await self.api.get(f"{self.path}/pulls", state="closed", sort="recentupdate", limit=20)
        return [pull async for pull in self.pulls("open")] + [self.parse(item) for item in closed]

    async def pull(self, number: int) -> PullRequest:
        item = await self.api.get(f"{self.path}/pulls/{number}")
        pull, commits = self.parse(item), (item["head"]["sha"], item["base"]["sha"])
        seen = self._unmergeable.pop(number, None)
        if pull.state != "open" or pull.draft:
            return pull
        if item["mergeable"]:
            return replace(pull, conflicts=False)
        # Gitea says the same while it is still checking, so the first such answer is not believed.
        self._unmergeable[number] = commits
        return replace(pull, conflicts=True if seen == commits else None)

    async def create(self, new: NewPullRequest) -> PullRequest:
        wanted = {"head": new.branch, "base": new.base, "title": new.title, "body": new.body}
        return self.parse(await self.api.send("POST", f"{self.path}/pulls", wanted))

    async def diff(self, number: int) -> list[FileDiff]:
        return split_diff((await self.api.read(f"{self.path}/pulls/{number}.diff")).body.decode(errors="replace"))

    async def posts(self, number: int) -> list[Post]:
        reviews = await self._reviews(number)
        # This list has no pages.
        posts = [post_of("comment", item) for item in await self.api.get(f"{self.path}/issues/{number}/comments")]
        for review in reviews:
            if review["state"] not in ("PENDING", "REQUEST_REVIEW"):
                posts += [post_of("review", review), *await self._line_posts(number, review)]
        # A verdict is official if its author had write access then. They may have left since.
        official = {login_of(review) for review in reviews if review["official"] and review["state"] in VERDICTS}
        writers = official and official & await self._assignable()
        return [replace(post, by_writer=post.author in writers) for post in posts]

    async def _reviews(self, number: int) -> list[Json]:
        return await self.api.all(f"{self.path}/pulls/{number}/reviews")

    async def _line_posts(self, number: int, review: Json) -> list[Post]:
        if not review["comments_count"]:
            return []
        return [
            replace(
                post_of("line", item),
                path=item["path"],
                line=line or None,
                code=code_of(item),
                thread="line" if line else "",
            )
            for item in await self.api.get(f"{self.path}/pulls/{number}/reviews/{review['id']}/comments")
            for line in [item["position"]]
        ]

    async def reply(self, number: int, body: str, to: Post | None) -> None:
        if to is None:
            await self.comment(number, body)
        else:  # Gitea shows the comments on one line as a thread.
            await self._submit(number, {"comments": [{"path": to.path, "new_position": to.line, "body": body}]})

    async def review(self, pull: PullRequest, summary: str, comments: Placed) -> None:
        lines = [{"path": each.path, "new_position": each.line, "body": each.body} for each, _ in comments]
        await self._submit(pull.number, {"commit_id": pull.commit, "body": summary, "comments": lines})

    async def _submit(self, number: int, review: Json) -> None:
        """Gitea adds to the account's pending review, which a request that was cut short can leave behind."""
        for pending in await self._reviews(number):
            if pending["state"] == "PENDING" and login_of(pending) == await self.me():
                if pending["body"] or not all(texts.mark_in(p.body) for p in await self._line_posts(number, pending)):
                    raise self.draft_in_the_way(number)
                await self.api.send("DELETE", f"{self.path}/pulls/{number}/reviews/{pending['id']}")
        await self.api.send("POST", f"{self.path}/pulls/{number}/reviews", review | {"event": "COMMENT"})

    async def checks(self, commit: str) -> list[Check]:
        # The link of an Actions job has no host.
        checks = await self.statuses(commit)
        return [replace(c, url=urljoin(self.api.root, c.url)) if c.url.startswith("/") else c for c in checks]

    async def log(self, check: Check) -> bytes:
        """The status of an Actions job links to its page, but does not give its id."""
        if not (page := JOB_PAGE.search(check.url)):
            return b""
        try:
            runs = await self.api.all(f"{self.path}/actions/runs", "workflow_runs", head_sha=check.id.split("-")[1])
        except (Forbidden, NotFound):
            # Only an owner may list them. The page of a public repository offers the log to anyone.
            site = self.api.root.removesuffix("/api/v1") + self.path.removeprefix("/repos")
            return await self.api.public_log_end(URL(f"{site}{page[0]}/logs", encoded=True), follow=False)
        for run in runs:
            for job in await self.api.all(f"{self.path}/actions/runs/{run['id']}/jobs", "jobs"):
                if job["html_url"].endswith(page[0]):
                    return await self.api.log_end(f"{self.path}/actions/jobs/{job['id']}/logs")
        return b""


def _as_regex(glob: str, separators: str) -> str:
    wildcards = {"**": ".*", "*": f"[^{separators}]*", "?": f"[^{separators}]"}
    return "^" + "".join(wildcards.get(part) or re.escape(part) for part in re.split(r"(\*\*|\*|\?)", glob)) + "$"
