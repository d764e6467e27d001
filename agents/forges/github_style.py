"""The part of GitHub's API that Gitea has copied."""

from collections.abc import AsyncIterator, Mapping
from urllib.parse import quote

from agents.config.forges import ForgeSettings
from agents.forges.backend import Backend, Post, created_at, segment
from agents.forges.diffs import lines_from
from agents.forges.protocol import Check, CheckState, CodePlace, Listed, PullRequest, Verdict
from router.http.client import Json

VERDICTS: dict[str, Verdict] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes_requested",
    "REQUEST_CHANGES": "changes_requested",
}
STATUSES: dict[str, CheckState] = {"success": "passed", "warning": "passed", "failure": "failed", "error": "failed"}


def login_of(item: Json) -> str:
    return str((item.get("user") or {}).get("login", ""))


def post_of(kind: str, item: Json) -> Post:
    state, dismissed = item.get("state", ""), item.get("dismissed")
    verdict = None if dismissed else VERDICTS.get(state)
    # On Gitea, a push can dismiss an approval. Without its verdict, its "looks good" would be taken for a request.
    body = "" if dismissed and state == "APPROVED" else item.get("body") or ""
    created_at = item.get("submitted_at") or item["created_at"]
    return Post(f"{kind}-{item['id']}", item.get("user") or {}, login_of(item), body, created_at, verdict)


def code_of(item: Json) -> CodePlace | None:
    """For a comment on lines. The hunk stays as it was when the comment was made, as does its `original` start."""
    if not item.get("diff_hunk") or item.get("subject_type") == "file":
        return None
    hunk, first = item["diff_hunk"], item.get("original_start_line")
    return CodePlace(lines_from(hunk, first, in_old=item.get("start_side") == "LEFT") if first else 1, hunk)


class GitHubStyle(Backend):
    def __init__(self, name: str, settings: ForgeSettings, headers: Mapping[str, str]) -> None:
        super().__init__(name, settings, f"/repos/{quote(settings.project)}", headers)

    def parse(self, item: Json) -> PullRequest:
        head, base = item["head"], item["base"]
        return PullRequest(
            number=item["number"],
            url=item["html_url"],
            title=item["title"],
            body=item["body"] or "",
            author=login_of(item),
            state="merged" if item["merged_at"] else "open" if item["state"] == "open" else "closed",
            draft=bool(item.get("draft")),
            branch=head["ref"],
            commit=head["sha"],
            base=base["ref"],
            # A fork that has been deleted is null.
            from_fork=(head["repo"] or {}).get("id") != base["repo"]["id"],
            conflicts=None,
            created_at=created_at(item),
        )

    async def pulls(self, state: Listed) -> AsyncIterator[PullRequest]:
        async for item in self.api.items(f"{self.path}/pulls", state="closed" if state == "merged" else state):
            yield self.parse(item)

    async def describe(self, number: int, body: str, title: str) -> None:
        await self.api.send(
            "PATCH", f"{self.path}/pulls/{number}", {"body": body} | ({"title": title} if title else {})
        )

    async def comment(self, number: int, body: str) -> None:
        await self.api.send("POST", f"{self.path}/issues/{number}/comments", {"body": body})

    async def has_write_role(self, login: str) -> bool:
        found = await self.api.get(f"{self.path}/collaborators/{segment(login)}/permission")
        return found["permission"] in ("write", "admin", "owner")

    async def statuses(self, commit: str) -> list[Check]:
        listed = await self.api.all(f"{self.path}/commits/{commit}/status", "statuses")
        states = ((item, item.get("state") or item["status"]) for item in listed)
        return [
            Check(
                f"status-{commit}-{item['id']}",
                item["context"],
                STATUSES.get(state, "pending"),
                item["target_url"] or "",
                item["description"] or "",
            )
            for item, state in states
            if state != "skipped"
        ]
