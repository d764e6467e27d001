"""Pushing a task's branch, opening its pull request, and answering the reviews there."""

from pydantic import Field

from agents.board import NewRequest
from agents.config.settings import ApprovalSettings
from agents.forges.protocol import NewPullRequest, PullRequest
from agents.repos.checkout import Checkout
from agents.repos.names import OWN_PREFIX
from agents.tools import changes, checks, descriptions, publishing, verifying
from agents.tools.approvals import in_full
from agents.tools.descriptions import Description
from agents.tools.publishing import WHICH, ask, asked_before, checkout_named, forge_key
from agents.tools.repositories import any_forge, any_usable
from agents.tools.tool import Arguments, Caller, Result, tool
from router.failures import Refused, Unavailable
from router.markdown.quoting import code, literal
from router.text import one_line, plural, redact


class Reply(Arguments):
    body: str = Field(min_length=1, max_length=4000, description="Markdown: what you did about it, or why you did not")
    to: str = Field(
        "", description="The id of the comment that it answers. Unless that is on a line, say whom and what you answer"
    )


class PushBranch(Arguments):
    repo: str = Field("", description=WHICH)
    message: str = Field("", max_length=2000, description="The commit message for what you have left uncommitted")
    replies: list[Reply] = Field(
        [], max_length=30, description="Only if the branch has a pull request: comments to post there"
    )


class Open(PushBranch):
    title: str = Field(min_length=1, max_length=200, description="One line, in the style of the repository's commits")
    body: str = Field(max_length=10_000, description="Markdown: what changed, and why. The checks' results are added")
    draft: bool | None = Field(None, description="True opens it as a draft. False marks an open draft ready for review")
    message: str = Field(
        "", max_length=2000, description="The commit message for what is uncommitted. Unset: the title"
    )

    @property
    def description(self) -> Description:
        return Description.checked(self.title, self.body, ready=self.draft is False)


def _policy(caller: Caller, tool_name: str) -> ApprovalSettings | None:
    """A policy for `push_branch` covers every push. If the tool has one of its own as well, both apply."""
    policy_of = caller.services.settings.approval_of_tool
    return policy_of("push_branch") or policy_of(tool_name)


async def _to_push(caller: Caller, args: PushBranch, new: Description | None = None) -> NewRequest | None:
    """`new` is given when open_pull_request finds that the branch has a pull request."""
    if earlier := await asked_before(caller):
        return earlier
    checkout = checkout_named(caller, args.repo)
    await publishing.check_branch(checkout)
    record, pull = checkout.record, await publishing.open_pull_request_of(caller, checkout)
    sections = [await _replies_as_text(checkout, pull, args.replies)] if args.replies else []
    replaces = ""
    if new and pull and pull.ours and not new.is_on(pull):
        what = "description" if new.title == descriptions.bare_title(pull) else "title and description"
        edits = "" if await descriptions.is_as_approved(caller, pull) else ", and any edits that people have made"
        heading = f"Replace the {what} of {literal(pull.url)}{edits}:"
        sections.insert(0, f"{heading}\n{new.for_approval}")
        replaces = descriptions.fingerprint(pull)
    message = args.message or (new.title if new else "")
    if ready := await publishing.make_ready(caller, checkout, message, opening=False):
        onto = f", which updates {literal(pull.url)}" if pull else ""
        heading = f"Push commit {code(ready.diff.commit)} to the branch {code(record.branch)} of {record.repo}{onto}:"
        results = ready.checked.markdown
        if pull and verifying.SECTION.search(pull.body):
            results = f"\n{await _verify(caller, checkout, ready.diff.commit, ready.checked)}"
        sections.insert(0, f"{heading}\n{ready.markdown}\n{results}".strip())
    marks_ready = bool(new and pull and new.marks_ready(pull))
    if pull and marks_ready:
        sections.append(f"Mark {literal(pull.url)} ready for review.")
        if not ready:  # It may be a draft because its check failed.
            sections.append(await _check_again(caller, checkout, pull))
    policy = _policy(caller, "open_pull_request" if new else "push_branch")
    is_own = pull and record.branch.startswith(OWN_PREFIX)
    if is_own and not (checkout.repo.settings.approve_updates or policy or caller.workplace.held_fork):
        return None
    if not sections:
        if new and pull and not pull.ours:
            raise Refused(f"There is nothing to push. {descriptions.NOT_OURS} Put the new text in your answer instead.")
        already = f" {pull.url} is open already." if pull else _unmerged(checkout)
        raise Refused(f"Nothing differs from what the remote has, so there is nothing to push.{already}")
    return ask(
        "\n\n".join(sections),
        policy,
        checkout.to_push,
        ready.diff if ready else None,
        replaces,
        marks_ready=marks_ready,
    )


async def _check_again(caller: Caller, checkout: Checkout, pull: PullRequest) -> str:
    if (await changes.collect(caller, checkout)).diff.commit != pull.commit:
        raise Refused(f"Your checkout is not at the head of {pull.url}. Call checkout to fetch, and then this again.")
    checkout.record.saved = pull.commit
    return await _verify(caller, checkout, pull.commit, await checks.run_checks(caller, [checkout], [checkout], ()))


async def _verify(caller: Caller, checkout: Checkout, commit: str, checked: checks.CheckResult) -> str:
    record = checkout.record
    record.verified = await verifying.results(caller, checkout, commit, checked)
    await changes.store(caller, record)
    return record.verified


def _unmerged(checkout: Checkout) -> str:
    branches = " ".join(checkout.standing.handed_on)
    return f" To take in the earlier tasks' work, run `git merge {branches}`." if branches else ""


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
            lines.append(f"To {code(asked.author)}, who wrote “{code(one_line(asked.body, 120))}”:")
        lines.append(in_full(reply.body))
    return "\n".join(lines)


@tool("change_things", approval=_to_push, harmless=True, outside=True, asks_why=True, offered=any_usable)
async def push_branch(caller: Caller, args: PushBranch) -> str | Result:
    """Commit your changes, run the checks and, once a person approves, push your branch. A push is never forced, and
    never goes to the base branch. With `replies`, it works even if there is nothing to push."""
    return await _push_and_reply(caller, checkout_named(caller, args.repo), args.replies)


async def _push_and_reply(
    caller: Caller, checkout: Checkout, replies: list[Reply], new: Description | None = None
) -> str | Result:
    forge, pull = checkout.repo.forge, await publishing.open_pull_request_of(caller, checkout)
    text = await publishing.push(caller, checkout) or "There was nothing new to push."
    if not (forge and pull):
        return text + " The branch has no open pull request." * bool(forge) + " No reply was posted." * bool(replies)
    try:
        for position, reply in enumerate(replies):
            await forge.reply(pull.number, redact(reply.body), forge_key(caller, position), reply.to)
        text += f" Posted {plural(len(replies), 'comment')}." * bool(replies)
        if new:
            text += f" {await descriptions.rewrite(caller, forge, pull.number, new)}"
            if new.marks_ready(pull) and (caller.approved is None or caller.approved.spec.marks_ready):
                await forge.mark_ready(pull.number)
        pull = await forge.pull_request(pull.number)
        await verifying.update_description(checkout, pull)
    except Unavailable:
        raise
    except Refused as refusal:  # The push stands, so the task must still hear of it and follow it.
        text += f" Not everything could be written on the pull request: {refusal}"
    text += f" Its pull request is {pull.url}, which is {'a draft' if pull.draft else 'ready for review'}."
    # A task that has pushed nothing must not take the reviews from the one that made the change.
    return await publishing.followed_result(caller, checkout, pull, text) if checkout.record.pushed else text


async def _to_open(caller: Caller, args: Open) -> NewRequest | None:
    if earlier := await asked_before(caller):
        return earlier
    checkout = checkout_named(caller, args.repo)
    record, new = checkout.record, args.description
    draft = bool(args.draft)
    record.opening = int(not await checkout.repo.require_forge().find(record.branch))
    await changes.store(caller, record)
    if not record.opening:
        return await _to_push(caller, args, new)
    if args.replies:
        raise Refused("This branch has no open pull request to reply on. Leave out `replies`.")
    await publishing.check_branch(checkout)
    ready = await publishing.make_ready(caller, checkout, args.message or new.title, opening=True, draft=draft)
    if not ready:
        raise Refused(f"Nothing differs from {record.base}, so there is no pull request to open.{_unmerged(checkout)}")
    text = (
        f"Open a {'draft ' * draft}pull request in {record.repo}, into {code(record.base)}:\n"
        f"{new.for_approval}\n"
        f"Push commit {code(ready.diff.commit)} to the branch {code(record.branch)} for it:\n"
        f"{ready.markdown}\n\n{await _verify(caller, checkout, ready.diff.commit, ready.checked)}"
    )
    return ask(text, _policy(caller, "open_pull_request"), ready.diff.commit, ready.diff)


@tool("change_things", approval=_to_open, harmless=True, outside=True, asks_why=True, offered=any_forge)
async def open_pull_request(caller: Caller, args: Open) -> str | Result:
    """Commit your changes, run the checks and, after one approval, push your branch and open a pull request. You are
    woken when its CI fails, it is reviewed or it conflicts. No one here can merge it. If this team has opened one, call
    this in place of push_branch to replace its title and description, even with nothing to push."""
    checkout = checkout_named(caller, args.repo)
    record, forge = checkout.record, checkout.repo.require_forge()
    new = args.description
    if not record.opening:
        return await _push_and_reply(caller, checkout, args.replies, new)
    if not record.verified:
        raise Refused(f"The base branch that was approved is gone. Call this again, to open it into {record.base}.")
    pushed = await publishing.push(caller, checkout)
    wanted = NewPullRequest(
        record.branch, record.base, new.title, new.with_footer(caller, record.verified), bool(args.draft)
    )
    pull = await forge.open(wanted, forge_key(caller))
    return await publishing.followed_result(
        caller, checkout, pull, f"{pushed} Opened pull request {pull.number}{', as a draft' * pull.draft}: {pull.url}."
    )
