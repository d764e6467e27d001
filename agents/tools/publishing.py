"""What the tools that push or post to a forge share: finding out first whether it can work, and asking once."""

from dataclasses import dataclass

from agents.board import NewRequest, Terms, requests, transitions
from agents.config.settings import ApprovalSettings
from agents.forges.protocol import PullRequest
from agents.repos import diffs, followed, push_rules, records
from agents.repos.checkout import Checkout
from agents.repos.diffs import Diff
from agents.repos.remote import Behind
from agents.tools import changes, checks
from agents.tools.approvals import in_full
from agents.tools.checkouts import fetch_into
from agents.tools.tool import Caller, Result
from router.failures import Refused, Unavailable
from router.markdown.quoting import fenced
from router.store import Tx
from router.text import redact

SHORT_PATCH_LINES, SHORT_PATCH_BYTES = 30, 1200
WHICH = "The repository, if you have several checkouts"
WHOLE_BRANCH = "It merges the base branch, so the files and the patch show all that the branch now adds to that."
OWN_BRANCH = (
    "Call checkout with `base` to start a branch of your own, merge your work into it, and open a pull request."
)


@dataclass(frozen=True, slots=True)
class Push:
    """A commit that has been checked, and that the remote would take."""

    diff: Diff
    checked: checks.CheckResult
    left_out: list[int]
    """Earlier tasks whose commits it does not hold."""
    merges_base: bool
    """The diff is then of the whole branch, and not only of what is new on it."""

    @property
    def markdown(self) -> str:
        missing = ", ".join(f"#{number}" for number in self.left_out)
        sections = [WHOLE_BRANCH * self.merges_base, fenced(self.diff.summary), _if_short(self.diff.patch)]
        return "\n".join(filter(None, [*sections, missing and f"**It does not hold the commits of {missing}.**"]))


def _if_short(patch: bytes) -> str:
    """An approver can read a few lines in the request itself, without opening the file."""
    is_short = len(patch) <= SHORT_PATCH_BYTES and 0 < patch.count(b"\n") <= SHORT_PATCH_LINES
    return in_full(patch.decode(errors="backslashreplace"), "diff") if is_short else ""


def checkout_named(caller: Caller, name: str) -> Checkout:
    checkouts = caller.workplace.checkouts
    if found := checkouts.get(name.strip().lower()) if name or len(checkouts) != 1 else next(iter(checkouts.values())):
        return found
    raise Refused(f"Set `repo` to one of: {', '.join(checkouts)}." if checkouts else "Call checkout first.")


def forge_key(caller: Caller, part: object = "") -> str:
    """Names one post, and is the same when the call is resumed."""
    return f"{caller.own_task.id}:{caller.own_task.created_at}:{caller.key}:{part}"


async def asked_before(caller: Caller) -> NewRequest | None:
    """A resumed call asks in the same words, since what was approved must not shift when the remote does."""
    for request in await requests.of_task(caller.services.db, caller.own_task.id):
        if request.key.startswith(f"{caller.key}:") and request.state != "withdrawn":
            return NewRequest("", "approval", request.text, request.spec)
    return None


def ask(
    text: str,
    policy: ApprovalSettings | None,
    commit: str,
    diff: Diff | None = None,
    replaces: str = "",
    *,
    marks_ready: bool = False,
) -> NewRequest:
    terms = Terms(policy=policy or ApprovalSettings(), commit=commit, replaces=replaces, marks_ready=marks_ready)
    return NewRequest("", "approval", redact(text.strip()), terms, file=changes.patch_file(diff) if diff else None)


async def check_branch(checkout: Checkout) -> None:
    record, repo = checkout.record, checkout.repo
    refs = await repo.mirror.refresh()
    if record.fork_number:
        raise Refused(f"Pull request {record.fork_number} is closed or from a fork, so it takes no push. {OWN_BRANCH}")
    if record.branch in (refs.base, refs.default):
        raise Refused(f"{record.branch} is a base branch, which is never pushed to. {OWN_BRANCH}")
    try:
        if repo.forge:
            await repo.forge.check_push(record.branch)
    except Unavailable:
        raise
    except Refused as refusal:
        raise Refused(f"{refusal} {OWN_BRANCH if record.start else ''}".strip()) from None


async def open_pull_request_of(caller: Caller, checkout: Checkout) -> PullRequest | None:
    """The branch's open pull request. Refuses if the task's was merged, since later commits would reach no one."""
    record, forge = checkout.record, checkout.repo.forge
    if forge is None:
        return None
    if pull := await forge.find(record.branch):
        return pull
    rows = await followed.of_task(caller.services.db, record.task_id)
    numbers = [row.number for row in rows if (row.repo, row.branch) == (record.repo, record.branch)]
    if numbers and (await forge.pull_request(max(numbers))).state == "merged":
        raise Refused(
            f"Pull request {max(numbers)} is merged, so it takes no more commits or replies. For a further change, "
            f"call checkout to fetch, run `git merge origin/{record.base}`, and call open_pull_request."
        )
    return None


async def make_ready(
    caller: Caller, checkout: Checkout, message: str, *, opening: bool, draft: bool = False
) -> Push | None:
    """Commit the work, and refuse it now if the push would fail. None if there is nothing to publish."""
    record, mirror = checkout.record, checkout.repo.mirror
    commit = (await changes.collect_own(caller, checkout, message)).diff.commit
    refs = mirror.latest or await mirror.refresh()
    tip, checkout.to_push = refs.tip(record.branch), ""
    if not opening and await mirror.contains(tip, commit):
        return None
    if tip and not await mirror.contains(commit, tip):
        raise await _behind(caller, checkout)
    diff = await checkout.diff(commit, "" if opening else tip)
    if not diff.patch and (opening or not tip):
        return None
    if opening and (clashing := await diffs.conflicts(mirror.git, refs.tip(record.base), commit)):
        await fetch_into(caller, checkout, refs)
        raise Refused(
            f"The work conflicts with {record.base}, in {', '.join(clashing[:20])}. That is fetched now: run "
            f"`git merge origin/{record.base}`, resolve the conflicts, and call this again."
        )
    push_rules.check_name(refs, record.branch)
    if forge := checkout.repo.forge:
        await push_rules.check(mirror.git, refs, await forge.push_rules(record.branch), record.branch, commit)
    if not (forge and checkout.repo.settings.url.startswith("http")):  # No forge can vouch for an SSH key.
        await mirror.remote.push(commit, record.branch, dry_run=True)
    record.saved = checkout.to_push = commit
    earlier = checkout.standing.handed_on.values()
    left_out = [theirs.task_id for theirs in earlier if not await mirror.contains(commit, theirs.saved)]
    checked = await checks.run_checks(caller, [checkout], [checkout], [record.repo] * draft)
    return Push(diff, checked, left_out, merges_base=bool(tip) and not opening and diff.start != tip)


async def _behind(caller: Caller, checkout: Checkout) -> Refused:
    branch = checkout.record.branch
    await fetch_into(caller, checkout, await checkout.repo.mirror.refresh())
    return Refused(
        f"Not pushed: the remote's {branch} has commits that yours lacks, and a push is never forced. They are "
        f"fetched now: run `git merge origin/{branch}`, and call this again."
    )


async def push(caller: Caller, checkout: Checkout) -> str:
    """Push exactly the commit that was approved, if any. Returns a sentence for the teammate."""
    record, mirror = checkout.record, checkout.repo.mirror
    if not (commit := caller.approved.spec.commit if caller.approved else checkout.to_push):
        return ""
    if not (
        await mirror.has(commit) or await checkout.restore(commit, await records.pack_of(caller.services.db, record))
    ):
        raise Refused(f"Commit {commit[:12]} was lost with the task's folder. Redo the work, and call this again.")
    try:
        await mirror.push(commit, record.branch)
    except Unavailable:
        raise
    except Refused as refusal:
        record.refused = 1
        await changes.store(caller, record)
        raise (await _behind(caller, checkout) if isinstance(refusal, Behind) else refusal) from None
    record.pushed, record.refused = commit, 0
    await changes.store(caller, record)
    check = f" `{checkout.repo.settings.check}`"
    passed = f"{check} passed on it." * checks.has_passed(checkout, commit)
    failed = f"{check} fails on it and on {record.base}, which will not hold up your answer."
    return f"Pushed {commit} to {record.branch}.{passed}{failed * checks.was_let_through(checkout, commit)}"


async def followed_result(caller: Caller, checkout: Checkout, pull: PullRequest, text: str) -> Result:
    """The task follows the pull request from now on. What was said there before the task began is not news."""
    task = caller.own_task
    comments = await checkout.repo.require_forge().comments(pull.number)
    seen = [followed.comment_key(comment) for comment in comments if comment.created_at < task.created_at - 1]

    async def follow(tx: Tx) -> None:
        await followed.follow(tx, task.id, task.top_id, checkout.repo.name, pull, seen)
        transitions.show_change(tx, task)

    waking = (
        " Give your answer now, with the link, and do not wait for CI. If it fails, or a review comes, you are woken."
    )
    return Result(text + (waking if task.spec.can_be_woken else ""), then=follow)
