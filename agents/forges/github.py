"""GitHub and GitHub Enterprise, with a token or as an App."""

from contextlib import suppress
from dataclasses import replace

from agents.config.forges import ForgeSettings
from agents.forges.backend import Placed, Post, expiry_warning, segment, without_verdicts
from agents.forges.diffs import FileDiff
from agents.forges.errors import Forbidden
from agents.forges.github_app import App
from agents.forges.github_checks import CheckRuns
from agents.forges.github_rulesets import Rulesets
from agents.forges.github_style import GitHubStyle, code_of, login_of, post_of
from agents.forges.protocol import Check, NewPullRequest, NotFound, PullRequest, PushRules
from router.failures import Refused, Unavailable

MAX_FILE_MB = 100
"""Except on an Enterprise Server, whose admin can change it."""
MARK_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


class GitHub(GitHubStyle):
    TITLE = "GitHub"
    RIGHTS = "It needs write access to Contents and Pull requests, and read access to Actions and Commit statuses."
    POLL_SECONDS = 0.6
    """A poll is seven requests, and GitHub allows 900 a minute."""

    def __init__(self, name: str, settings: ForgeSettings) -> None:
        self._is_own_server = settings.api_root.endswith("/api/v3")
        # An Enterprise Server refuses a version that is newer than itself.
        version = "2022-11-28" if self._is_own_server else "2026-03-10"
        super().__init__(name, settings, {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": version})
        self._app = App(settings, self.api, self.path, self.errors) if settings.app_key else None
        self._runs, self._rulesets = CheckRuns(self.api, self.path), Rulesets(self.api, self.path)

    async def token(self) -> str:
        return await self._app.token() if self._app else await super().token()

    async def me(self) -> str:
        await self.token()
        return self._app.login if self._app else await super().me()

    async def warnings(self) -> list[str]:
        if self._app:
            return [f"The App lacks the permission {lacking}. Add it on GitHub." for lacking in self._app.lacks]
        expires = (await self.api.read("/user", fresh=True)).headers.get("GitHub-Authentication-Token-Expiration", "")
        warnings, branch = expiry_warning(expires[:10]), segment((await self.repository())[0])
        needed = {"Pull requests": "pulls", "Actions": "actions/runs", "Commit statuses": f"commits/{branch}/status"}
        for permission, path in needed.items():
            if await self._is_forbidden(path):
                warnings.append(f"The token cannot read {permission}. Give it that permission.")
        if await self._is_forbidden(f"commits/{branch}/check-runs"):
            warnings.append("The token cannot read check runs, so of these it sees only Actions. An App sees them all.")
        return warnings

    async def _is_forbidden(self, path: str) -> bool:
        try:
            await self.api.get(f"{self.path}/{path}", per_page=1)
        except Unavailable:
            raise
        except Refused as refusal:  # An empty repository has no commit to ask about.
            return isinstance(refusal, Forbidden)
        return False

    async def is_protected(self, branch: str) -> bool:
        """`protected` is also true under a ruleset that only forbids a forced push, so the rules are read."""
        found = await self.branch(branch)
        if found and found["protected"] and found["protection"].get("enabled", True):
            return True
        return await self._rulesets.stop_a_push(branch, exists=bool(found))

    async def push_rules(self, branch: str) -> PushRules:
        rules = await self._rulesets.about_commits(branch)
        return replace(
            rules,
            max_file_bytes=rules.max_file_bytes or (0 if self._is_own_server else MAX_FILE_MB << 20),
            no_workflows=self.settings.url.startswith("http") and await self._lacks_workflows(),
        )

    async def _lacks_workflows(self) -> bool:
        """An App's tokens are made without it. Of the others, only a classic token lists its scopes."""
        if self._app:
            return True
        scopes = (await self.api.read("/user", fresh=True)).headers.get("X-OAuth-Scopes")
        return bool(scopes and "workflow" not in scopes.replace(",", " ").split())

    async def can_write(self, post: Post) -> bool:
        with suppress(Forbidden, NotFound):
            return await self.has_write_role(post.author)
        return False

    async def pulls_from(self, branch: str) -> list[PullRequest]:
        head = f"{self.settings.project.partition('/')[0]}:{branch}"
        return [self.parse(item) for item in await self.api.all(f"{self.path}/pulls", state="all", head=head)]

    async def pull(self, number: int) -> PullRequest:
        item = await self.api.get(f"{self.path}/pulls/{number}")
        known = item["mergeable"] is not None and item["state"] == "open"
        return replace(self.parse(item), conflicts=not item["mergeable"] if known else None)

    async def create(self, new: NewPullRequest) -> PullRequest:
        wanted = {"head": new.branch, "base": new.base, "title": new.title, "body": new.body, "draft": new.draft}
        return self.parse(await self.api.send("POST", f"{self.path}/pulls", wanted))

    async def mark_ready(self, pull: PullRequest) -> None:
        item = await self.api.get(f"{self.path}/pulls/{pull.number}")
        await self.api.graphql(MARK_READY, id=item["node_id"])

    async def diff(self, number: int) -> list[FileDiff]:
        files = await self.api.all(f"{self.path}/pulls/{number}/files")
        return [FileDiff(file["filename"], file["filename"], file.get("patch", "")) for file in files]

    async def posts(self, number: int) -> list[Post]:
        reviews = await self.api.all(f"{self.path}/pulls/{number}/reviews")
        pending = {review["id"] for review in reviews if review["state"] == "PENDING"}
        posts = [post_of("comment", item) for item in await self.api.all(f"{self.path}/issues/{number}/comments")]
        for review in reviews:
            if review["state"] == "DISMISSED":
                posts = without_verdicts(posts, {login_of(review)})
            elif review["id"] not in pending:
                posts.append(post_of("review", review))
        for item in await self.api.all(f"{self.path}/pulls/{number}/comments"):
            if item["pull_request_review_id"] not in pending:
                line = None if item.get("side") == "LEFT" else item.get("line") or item.get("original_line")
                first = str(item.get("in_reply_to_id") or item["id"])  # GitHub takes no reply to a reply.
                post = post_of("line", item)
                posts.append(replace(post, path=item["path"], line=line, code=code_of(item), thread=first))
        return posts

    async def reply(self, number: int, body: str, to: Post | None) -> None:
        if to is None:
            await self.comment(number, body)
        else:
            await self.api.send("POST", f"{self.path}/pulls/{number}/comments/{to.thread}/replies", {"body": body})

    async def review(self, pull: PullRequest, summary: str, comments: Placed) -> None:
        lines = [{"path": each.path, "line": each.line, "side": "RIGHT", "body": each.body} for each, _ in comments]
        wanted = {"commit_id": pull.commit, "event": "COMMENT", "body": summary, "comments": lines}
        try:
            await self.api.send("POST", f"{self.path}/pulls/{pull.number}/reviews", wanted)
        except Refused as refusal:
            if "one pending review" in str(refusal):
                raise self.draft_in_the_way(pull.number) from None
            raise

    async def checks(self, commit: str) -> list[Check]:
        found = await self._runs.of(commit) + await self.statuses(commit)
        return [replace(check, others_unseen=self._runs.only_actions) for check in found]

    async def log(self, check: Check) -> bytes:
        kind, _, job = check.id.partition("-")
        return await self.api.log_end(f"{self.path}/actions/jobs/{int(job)}/logs") if kind == "job" else b""
