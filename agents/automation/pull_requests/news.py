"""Reading how a pull request stands, and what its task has not been told. It calls no model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from agents.forges.protocol import Check, Comment, PullRequest, overall
from agents.repos import commented_code, describing, diffs
from agents.repos.followed import comment_key
from agents.repos.repo import Repo
from router.text import clipped, plural

REPORT_CHARACTERS = 60_000


@dataclass(frozen=True, slots=True)
class Snapshot:
    pull: PullRequest
    checks: Sequence[Check] = ()
    comments: Sequence[Comment] = ()
    conflicts: Sequence[str] = ()
    """The files."""
    base_checks: Sequence[Check] | None = None
    """Set only if it waits for its base branch to be mended, and that has moved on."""

    @property
    def columns(self) -> dict[str, object]:
        if self.pull.state != "open":
            return {"state": self.pull.state}
        return {
            "ci": describing.ci(self.checks),
            "review": describing.verdict(self.comments),
            "draft": int(self.pull.draft),
            "conflicts": int(bool(self.conflicts)),
        }


@dataclass(slots=True)
class News:
    """Each item has a key, by which it is told only once."""

    comments: dict[str, Comment] = field(default_factory=dict)
    failures: dict[str, Check] = field(default_factory=dict)
    conflicts: dict[str, Sequence[str]] = field(default_factory=dict)
    mended_base: dict[str, Sequence[Check]] = field(default_factory=dict)

    @property
    def keys(self) -> list[str]:
        return [*self.comments, *self.failures, *self.conflicts, *self.mended_base]

    @property
    def summary(self) -> str:
        """In our own words, with nothing that anyone on the forge has written."""
        parts = [plural(len(self.failures), "failed CI job")] * bool(self.failures)
        parts += [plural(len(self.comments), "new comment")] * bool(self.comments)
        parts += ["a conflict with the base branch"] * bool(self.conflicts)
        return ", ".join(parts + ["new commits on the base branch, which may be mended"] * bool(self.mended_base))


async def take_snapshot(repo: Repo, number: int, failed_with_base: str = "") -> Snapshot:
    """`failed_with_base` is a commit that was let through because its base branch fails the check too."""
    pull = await (forge := repo.require_forge()).pull_request(number)
    if pull.state != "open":
        return Snapshot(pull)
    conflicts = []
    if pull.conflicts:  # Gitea also says so while it is still checking, so ask git.
        refs = await repo.mirror.refresh()
        conflicts = await diffs.conflicts(repo.mirror.git, refs.tip(pull.base), refs.tip(pull.branch))
    base_checks = await _checks_of_newer_base(repo, pull) if pull.draft and pull.commit == failed_with_base else None
    return Snapshot(pull, await forge.checks(pull.commit), await forge.comments(number), conflicts, base_checks)


async def _checks_of_newer_base(repo: Repo, pull: PullRequest) -> Sequence[Check] | None:
    tip = (await repo.mirror.refresh()).tip(pull.base)
    is_newer = tip and not await repo.mirror.contains(pull.commit, tip)
    return await repo.require_forge().checks(tip) if is_newer else None


def news_in(snapshot: Snapshot, seen: Collection[str]) -> News:
    commit = snapshot.pull.commit
    found = News(
        {comment_key(said): said for said in snapshot.comments if _asks_for_work(said)},
        # A job that is run again, and fails again on the same commit, is no news.
        {f"check:{commit}:{check.name}": check for check in snapshot.checks if check.state == "failed"},
        {f"conflict:{commit}": snapshot.conflicts} if snapshot.conflicts else {},
    )
    if snapshot.base_checks is not None and (verdict := overall(snapshot.base_checks)) in ("passed", None):
        # The key leaves out the base's commit, or a busy base that stays broken would use up all the wakes.
        found.mended_base[f"base:{commit}:{verdict or 'unknown'}"] = snapshot.base_checks
    for items in (found.comments, found.failures, found.conflicts, found.mended_base):
        for key in items.keys() & seen:
            del items[key]
    return found


def _asks_for_work(said: Comment) -> bool:
    has_content = said.verdict == "changes_requested" or (said.verdict is None and bool(said.body.strip()))
    return said.can_write and not said.ours and has_content


async def report(repo: Repo, news: News) -> str:
    """The untrusted text that the task is given."""
    texts = await describing.checks(repo.require_forge(), list(news.failures.values()))
    texts += [describing.comment(said) + await commented_code.described(repo, said) for said in news.comments.values()]
    texts += [
        f"These files conflict with the base branch: {', '.join(files[:50])}" for files in news.conflicts.values()
    ]
    texts += [f"CI on the base branch: {describing.ci(found) or 'no result'}." for found in news.mended_base.values()]
    return clipped("\n\n".join(texts), REPORT_CHARACTERS)
