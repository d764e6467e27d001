"""Pushing a task's branch, opening its pull request, and answering the reviews there."""

from pydantic import Field

from agents.board import NewRequest
from agents.config.settings import ApprovalSettings
from agents.forges.protocol import NewPullRequest, PullRequest
from agents.repos.checkout import Checkout
from agents.repos.names import OWN_PREFIX
from agents.tools import changes, checks, publishing
from agents.tools.approvals import in_full
from agents.tools.publishing import VERIFIED, WHICH, ask, asked_before, checkout_named, forge_key
from agents.tools.repositories import any_forge, any_usable
from agents.tools.tool import Arguments, Caller, Result, tool
from router.failures import Refused
from router.markdown.quoting import code, literal
from router.text import one_line, plural, redact


class Reply(Arguments):
    body: str = Field(min_length=1, max_length=4000, description="Markdown: what you did about it, or why you did not")
    to: str = Field("", description="The id of the comment that it answers. Unset: a remark on the whole pull request")


class PushBranch(Arguments):
    repo: str = Field("", description=WHICH)
    message: str = Field("", max_length=2000, description="The commit message for what you have left uncommitted")
    replies: list[Reply] = Field(
        [], max_length=30, description="Only if the branch has a pull request: comments to post there"
    )


class Open(Arguments):
    title: str = Field(min_length=1, max_length=200, description="One line, in the style of the repository's commits")
    body: str = Field(max_length=10_000, description="Markdown: what changed, and why. The checks' results are added")
    draft: bool = Field(False, description="Open it as a draft")
    repo: str = Field("", description=WHICH)


def _policy(caller: Caller, tool_name: str) -> ApprovalSettings | None:
    """A policy for `push_branch` covers every push. If the tool has one of its own as well, both apply."""
    policy_of = caller.services.settings.approval_of_tool
    return policy_of("push_branch") or policy_of(tool_name)


async def _open_one(checkout: Checkout) -> PullRequest | None:
    return await checkout.repo.forge.find(checkout.record.branch) if checkout.repo.forge else None


async def _to_push(caller: Caller, args: PushBranch, tool_name: str = "push_branch") -> NewRequest | None:
    if earlier := await asked_before(caller):
        return earlier
    checkout = checkout_named(caller, args.repo)
    await publishing.check_branch(checkout)
    record, pull = checkout.record, await _open_one(checkout)
    sections = [await _replies_as_text(checkout, pull, args.replies)] if args.replies else []
    if ready := await publishing.make_ready(caller, checkout, args.message, opening=False):
        onto = f", which updates {literal(pull.url)}" if pull else ""
        heading = f"Push commit {code(ready.diff.commit)} to the branch {code(record.branch)} of {record.repo}{onto}:"
        sections.insert(0, f"{heading}\n{ready.markdown}\n{checks.CheckResult(ready.passed).markdown}".strip())
    policy, is_own = _policy(caller, tool_name), pull and record.branch.startswith(OWN_PREFIX)
    if is_own and not (checkout.repo.settings.approve_updates or policy or caller.workplace.held_fork):
        return None
    if not sections:
        raise Refused("Nothing differs from what the remote has, so there is nothing to push.")
    return ask("\n\n".join(sections), policy, checkout.to_push, ready.diff if ready else None)


async def _replies_as_text(checkout: Checkout, pull: PullRequest | None, replies: list[Reply]) -> str:
    forge = checkout.repo.require_forge()
    if pull is None:
        raise Refused(
            "This branch has no open pull request to reply on. Leave out `replies`, or call open_pull_request."
        )
    comments = {comment.id: comment for comment in await forge.comments(pull.number)}
    lines = [f"Post {plural(len(replies), 'comment')} on {literal(pull.url)}:"]
    for reply in replies:
        if reply.to and reply.to not in comments:
            raise Refused(
                f"Pull request {pull.number} has no comment {reply.to[:60]}. read_pull_request shows the ids."
            )
        if asked := comments.get(reply.to):
            lines.append(f"To {code(asked.author)}, who wrote {code(one_line(asked.body, 120) or 'nothing')}:")
        lines.append(in_full(reply.body))
    return "\n".join(lines)


@tool("change_things", approval=_to_push, harmless=True, outside=True, asks_why=True, offered=any_usable)
async def push_branch(caller: Caller, args: PushBranch) -> str | Result:
    """Commit your changes, run the checks and, once a person approves, push your branch. A push is never forced, and
    never goes to the base branch. With `replies`, it works even if there is nothing to push."""
    checkout = checkout_named(caller, args.repo)
    pushed = await publishing.push(caller, checkout) or "There was nothing new to push."
    if not (pull := await _open_one(checkout)):
        return pushed + " Its pull request is no longer open, so no reply was posted." * bool(args.replies)
    for position, reply in enumerate(args.replies):
        await checkout.repo.require_forge().reply(
            pull.number, redact(reply.body), forge_key(caller, position), reply.to
        )
    posted = f" Posted {plural(len(args.replies), 'comment')}." if args.replies else ""
    return await publishing.followed_result(caller, checkout, pull, f"{pushed}{posted} Its pull request is {pull.url}.")


async def _to_open(caller: Caller, args: Open) -> NewRequest | None:
    if earlier := await asked_before(caller):
        return earlier
    checkout = checkout_named(caller, args.repo)
    record, title = checkout.record, one_line(args.title, 200)
    if not title:
        raise Refused("The title is empty.")
    # An HTML comment that is left open would hide the results that follow the description.
    if VERIFIED.lower() in args.body.lower() or args.body.rfind("<!--") > args.body.rfind("-->"):
        raise Refused(f'Take "{VERIFIED}" and any unclosed <!-- out of `body`. The results are added for you.')
    if await checkout.repo.require_forge().find(record.branch):
        record.verified = ""
        await changes.store(caller, record)
        return await _to_push(caller, PushBranch(repo=args.repo, message=title), "open_pull_request")
    await publishing.check_branch(checkout)
    if not (ready := await publishing.make_ready(caller, checkout, title, opening=True)):
        raise Refused(f"Nothing differs from {record.base}, so there is no pull request to open.")
    record.verified = await publishing.verified(caller, checkout, ready)
    await changes.store(caller, record)
    text = (
        f"Open a {'draft ' * args.draft}pull request in {record.repo}, into {code(record.base)}:\n"
        f"{in_full(f'{title}{chr(10) * 2}{args.body}')}\n"
        f"Push commit {code(ready.diff.commit)} to the branch {code(record.branch)} for it:\n"
        f"{ready.markdown}\n\n{record.verified}"
    )
    return ask(text, _policy(caller, "open_pull_request"), ready.diff.commit, ready.diff)


@tool("change_things", approval=_to_open, harmless=True, outside=True, asks_why=True, offered=any_forge)
async def open_pull_request(caller: Caller, args: Open) -> str | Result:
    """Commit your changes, run the checks and, after one approval, push your branch and open a pull request. You are
    woken when its CI fails, it is reviewed or it conflicts. No one here can merge it."""
    checkout = checkout_named(caller, args.repo)
    record, forge = checkout.record, checkout.repo.require_forge()
    if not record.verified:  # The branch had a pull request already, so only a push was approved.
        assert push_branch.act
        return await push_branch.act(caller, PushBranch(repo=args.repo))
    pushed = await publishing.push(caller, checkout)
    credit = f"Requested by {code(one_line(caller.origin.label))}, as crewline's task {caller.own_task.id}."
    body = redact(f"{args.body}\n\n---\n\n{credit}\n\n{record.verified}")
    new = NewPullRequest(record.branch, record.base, redact(one_line(args.title, 200)), body, args.draft)
    pull = await forge.open(new, forge_key(caller))
    return await publishing.followed_result(
        caller, checkout, pull, f"{pushed} Opened pull request {pull.number}: {pull.url}."
    )
