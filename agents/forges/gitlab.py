"""GitLab, whose pull requests are called merge requests."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace

from agents.config.forges import ForgeSettings
from agents.forges import texts
from agents.forges.backend import Backend, Placed, Post, created_at, expiry_warning, segment, without_verdicts
from agents.forges.diffs import FileDiff
from agents.forges.errors import Forbidden
from agents.forges.gitlab_pipelines import Pipelines
from agents.forges.protocol import (
    Check,
    CodePlace,
    Listed,
    NewPullRequest,
    NotFound,
    Pattern,
    PullRequest,
    PushRules,
    State,
    Subject,
    Verdict,
)
from router.http.client import Json

DEVELOPER = 30
STATES: dict[str, State] = {"merged": "merged", "closed": "closed"}
# GitLab records a verdict as a note of its own, which no user can write.
VERDICTS: dict[str, Verdict] = {"approved this merge request": "approved", "requested changes": "changes_requested"}
MENTION = re.compile(r"@([\w.-]*\w)")
STILL_CHECKING = {"checking", "unchecked", "preparing"}
PATTERN_RULES: dict[str, tuple[Subject, bool]] = {
    "branch_name_regex": ("branch name", False),
    "commit_message_regex": ("commit message", False),
    "commit_message_negative_regex": ("commit message", True),
    "author_email_regex": ("author's address", False),
    "file_name_regex": ("path", True),
}


class GitLab(Backend):
    TITLE = "GitLab"
    RIGHTS = "It needs the scope `api`, and the role Developer or higher."
    HEAD_REF = "refs/merge-requests/{}/head"
    BRANCHES = "/repository/branches"
    LOGIN = "username"
    DRAFT_PREFIX = "Draft:"

    def __init__(self, name: str, settings: ForgeSettings) -> None:
        super().__init__(name, settings, f"/projects/{segment(settings.project)}", {})
        self._pulls = f"{self.path}/merge_requests"
        self._pipelines = Pipelines(self.api, self.path)

    async def warnings(self) -> list[str]:
        warnings = []
        if (await self.api.get(self.path)).get("merge_requests_enabled") is False:
            warnings.append("Merge requests are turned off. Turn them on in the project's settings.")
        with suppress(Forbidden, NotFound):
            token = await self.api.get("/personal_access_tokens/self")
            warnings += expiry_warning(token["expires_at"] or "")
            if "api" not in token["scopes"]:
                warnings.append("The token cannot open merge requests or comment. Give it the scope `api`.")
        return warnings

    async def is_protected(self, branch: str) -> bool:
        if (await self._push_rule()).get("reject_unsigned_commits"):  # crewline signs none.
            return True
        if found := await self.branch(branch):
            return bool(found["protected"] and not found["can_push"])
        with suppress(Forbidden):
            rules = await self.api.all(f"{self.path}/protected_branches")
            allowed = [each for rule in rules if _matches(rule["name"], branch) for each in rule["push_access_levels"]]
            me = await self.api.get("/user")
            role = await self._role(me["id"])
            # The most permissive rule counts. A group's members are not looked up, so the push is then tried.
            return bool(allowed) and not any(
                each.get("group_id") or each.get("user_id") == me["id"] or 0 < (each["access_level"] or 0) <= role
                for each in allowed
            )
        return False

    async def _push_rule(self) -> Json:
        with suppress(Forbidden, NotFound):  # Only paid plans have them.
            return await self.api.get(f"{self.path}/push_rule") or {}
        return {}

    async def push_rules(self, branch: str) -> PushRules:
        rule = await self._push_rule()
        patterns = (
            Pattern(subject, "(?m)" * (subject == "commit message") + rule[key], forbidden)
            for key, (subject, forbidden) in PATTERN_RULES.items()
            if rule.get(key)
        )
        return PushRules(tuple(patterns), max_file_bytes=(rule.get("max_file_size") or 0) << 20)

    async def can_write(self, post: Post) -> bool:
        return await self._role(post.user["id"]) >= DEVELOPER

    async def _role(self, user: int) -> int:
        with suppress(Forbidden, NotFound):
            member = await self.api.get(f"{self.path}/members/all/{user}")
            if member["state"] == "active" and member.get("membership_state", "active") == "active":
                return int(member["access_level"])
        return 0

    async def pulls(self, state: Listed) -> AsyncIterator[PullRequest]:
        async for item in self.api.items(self._pulls, state="opened" if state == "open" else state):
            yield _parse(item)

    async def pulls_from(self, branch: str) -> list[PullRequest]:
        return [_parse(item) for item in await self.api.all(self._pulls, state="all", source_branch=branch)]

    async def pull(self, number: int) -> PullRequest:
        item = await self.api.get(f"{self._pulls}/{number}")
        # The detailed status names only the first obstacle, and the plain one is deprecated.
        checking = {item.get("merge_status"), item.get("detailed_merge_status")} & STILL_CHECKING
        return replace(_parse(item), conflicts=None if checking or item["state"] != "opened" else item["has_conflicts"])

    async def create(self, new: NewPullRequest) -> PullRequest:
        # GitLab would open a merge request from a branch that does not exist.
        if not await self.branch(new.branch):
            raise NotFound(new.branch)
        wanted = {"source_branch": new.branch, "target_branch": new.base, "title": new.title, "description": new.body}
        return _parse(await self.api.send("POST", self._pulls, wanted))

    async def describe(self, number: int, body: str, title: str) -> None:
        wanted = {"description": body} | ({"title": title} if title else {})
        await self.api.send("PUT", f"{self._pulls}/{number}", wanted)

    async def diff(self, number: int) -> list[FileDiff]:
        files = await self.api.all(f"{self._pulls}/{number}/diffs")
        return [FileDiff(file["new_path"], file["old_path"], file["diff"]) for file in files]

    async def posts(self, number: int) -> list[Post]:
        posts: list[Post] = []
        for discussion in await self.api.all(f"{self._pulls}/{number}/discussions"):
            for note in discussion["notes"]:
                user, place = note["author"], note.get("position") or {}
                post = Post(f"note-{note['id']}", user, user["username"], "", note["created_at"])
                if not note["system"]:
                    # An internal note is hidden from most readers, and an answer to it might not be.
                    body = "" if note.get("internal") or note.get("confidential") else note["body"]
                    path, line = place.get("new_path") or "", place.get("new_line")
                    post = replace(post, body=body, path=path, line=line, code=_code_at(place))
                    posts.append(replace(post, thread=discussion["id"]))
                elif note["body"] in VERDICTS:
                    posts.append(replace(post, verdict=VERDICTS[note["body"]]))
                elif note["body"].startswith("unapproved this merge request"):
                    posts = without_verdicts(posts, {post.author})
                elif note["body"].startswith("reset approvals"):  # A push may reset only the code owners'.
                    approvers = {each.author for each in posts if each.verdict == "approved"}
                    posts = without_verdicts(posts, MENTION.findall(note["body"]) or approvers)
        return posts

    async def reply(self, number: int, body: str, to: Post | None) -> None:
        thread = f"/discussions/{segment(to.thread)}" if to else ""
        await self.api.send("POST", f"{self._pulls}/{number}{thread}/notes", {"body": body})

    async def review(self, pull: PullRequest, summary: str, comments: Placed) -> None:
        """A review is drafts that are published together. A crash can leave some behind."""
        path = f"{self._pulls}/{pull.number}"
        drafts = await self.api.get(f"{path}/draft_notes")
        if not all(texts.mark_in(draft["note"]) for draft in drafts):
            raise self.draft_in_the_way(pull.number)
        for draft in drafts:
            await self.api.send("DELETE", f"{path}/draft_notes/{draft['id']}")
        commits = (await self.api.get(path))["diff_refs"]
        for comment, at in comments:
            lines = {"new_line": comment.line} | ({"old_line": at.old_line} if at.old_line else {})
            position = {"position_type": "text", "new_path": comment.path, "old_path": at.old_path} | lines | commits
            await self.api.send("POST", f"{path}/draft_notes", {"note": comment.body, "position": position})
        await self.api.send("POST", f"{path}/draft_notes", {"note": summary})
        await self.api.send("POST", f"{path}/draft_notes/bulk_publish")

    async def checks(self, commit: str) -> list[Check]:
        return await self._pipelines.checks(commit)

    async def log(self, check: Check) -> bytes:
        kind, _, job = check.id.partition("-")
        return await self.api.log_end(f"{self.path}/jobs/{int(job)}/trace") if kind == "job" else b""


def _parse(item: Json) -> PullRequest:
    return PullRequest(
        number=item["iid"],
        url=item["web_url"],
        title=item["title"],
        body=item["description"] or "",
        author=(item["author"] or {}).get("username", ""),
        state=STATES.get(item["state"], "open"),
        draft=item["draft"],
        branch=item["source_branch"],
        commit=item["sha"] or "",
        base=item["target_branch"],
        from_fork=item["source_project_id"] != item["target_project_id"],
        conflicts=None,
        created_at=created_at(item),
    )


def _code_at(position: Json) -> CodePlace | None:
    """A line that was removed is only in the old version. A comment on a file or an image has no line."""
    side, commit = ("new", "head_sha") if position.get("new_line") else ("old", "base_sha")
    if not (last := position.get(f"{side}_line")) or not position.get(commit):
        return None
    first = ((position.get("line_range") or {}).get("start") or {}).get(f"{side}_line") or last
    return CodePlace(max(last - first + 1, 1), commit=position[commit], path=position[f"{side}_path"], line=last)


def _matches(rule: str, branch: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, rule.split("*"))), branch))
