"""What an agent is told of the repositories and of its checkouts."""

import re

from agents.repos.checkout import Checkout
from agents.repos.repo import Repo
from agents.sandbox.folder import WORKSPACE
from agents.tools.repositories import any_forge, hands_on, usable
from agents.tools.tool import Caller, fact
from router.store import Reader
from router.text import plural, tag

FETCHED = "git fetch and git push do not work there. crewline fetches whenever your task starts or resumes."
DESCRIPTIONS = "A teammate can rewrite the description of a pull request only if this team opened it."
FOOTER = (
    "What you leave uncommitted is committed for you. crewline adds the results of its checks and your branch to your "
    "answer, or says that you changed nothing, so do not repeat those."
)


async def facts(caller: Caller, db: Reader) -> str:
    if not (repos := usable(caller)):
        return ""
    space = caller.services.settings.spaces.get(caller.origin.configured_space)
    default = space.repo.lower() if space else ""
    has_forges = any_forge(caller)
    lines = ["Repositories:", *(_listed(repo, has_forges) for repo in repos.values())]
    if caller.task is None:
        review, deliver = (
            ("or review a pull request, ", "opens the one pull request") if has_forges else ("", "delivers")
        )
        lines.append(f"Tasks here get {default} by default." if default else "This space has no default repository.")
        lines.append(
            f"Read code yourself, with search_code and read_code. To change, run or try code, {review}"
            "post a task with its `repo`. To split a change, post a plan whose last task comes after the others: "
            f"it gets their commits, merges them, and {deliver}. The others know not to push."
        )
        lines += [DESCRIPTIONS] * has_forges
        return fact("repositories", *lines)
    checkouts, may_change = caller.workplace.checkouts.values(), caller.principal.may("change_things")
    if not checkouts:
        readers = " or ".join(filter(caller.is_given, ("search_code", "read_code")))
        lines.append("You have no checkout." + f" You need none to read with {readers}." * bool(readers))
        if caller.is_given("checkout"):
            lines.append(f"To {'change or run' if may_change else 'run'} code, call checkout.")
    else:
        lines.append(f"Commands and file tools start in {WORKSPACE}/{caller.workplace.grants.workdir}.")
        lines.append(FETCHED + " To fetch again, call checkout." * caller.is_given("checkout"))
        lines += [FOOTER] * may_change
    return "\n".join([fact("repositories", *lines), *(_described(caller, checkout) for checkout in checkouts)])


def _listed(repo: Repo, others_have_forges: bool) -> str:
    url = repo.settings.url
    address = "" if url.startswith(("/", "file:")) else f" ({re.sub('//[^/]*@', '//', url)})"
    kind = "It has pull requests." if repo.forge else "It has no pull requests." * others_have_forges
    return " ".join(filter(None, (f"- {repo.name}{address}.", repo.settings.description, kind)))


def _described(caller: Caller, checkout: Checkout) -> str:
    record, settings, standing = checkout.record, checkout.repo.settings, checkout.standing
    may_change = caller.principal.may("change_things")
    where = position(checkout) if may_change or record.start or record.saved else f"It holds origin/{record.base}."
    lines = [f"{record.repo} is checked out in {WORKSPACE}/{record.directory}. {where}"]
    if (work := caller.own_task.work).pull_request and work.repo == record.repo and record.start:
        review = " Post any review with review_pull_request." * (may_change and caller.is_given("review_pull_request"))
        lines.append(f"Your task began on pull request {work.pull_request}.{review}")
    if settings.setup:
        has_run = "has run, perhaps on an earlier commit. Rebuild anything that it makes from the source"
        lines.append(
            f"Its set-up step, `{settings.setup}`, {'failed on this branch' if standing.setup_fault else has_run}."
        )
    if may_change:
        if settings.check:
            lines.append(
                f"If you change code, `{settings.check}` is run for you before a push or your answer, and must pass. "
                f"If it fails on {record.base} too, and fixing that is not your task, leave those failures alone: "
                f"{_past_a_broken_base(caller, checkout)}."
            )
        lines.append(_how_to_deliver(caller, checkout))
    elsewhere = {
        branch: theirs
        for branch, theirs in standing.handed_on.items()
        if (theirs.branch, theirs.pushed) != (record.branch, theirs.saved)
    }
    for branch, theirs in elsewhere.items():
        lines.append(f"The commits of #{theirs.task_id} are on the local branch {branch}.")
    if elsewhere:
        began_there = len(standing.handed_on) == 1 and caller.own_task.parent_id and not record.start
        lines.append("Your branch began from them." if began_there else "Merging them is left to you.")
    listing = tag("untrusted", standing.files, source=f"files on {record.base} of {record.repo}")
    texts = [fact(f"your checkout of {record.repo}", *lines), listing]
    if standing.setup_fault:
        texts.append(tag("untrusted", standing.setup_fault, source=f"the set-up step of {record.repo}"))
    if (guide := standing.guide)[0]:
        texts.append(
            tag("crewline", guide[1], source=f"{guide[0]} on the base branch of {record.repo}; follow it there")
        )
    return "\n".join(texts)


def position(checkout: Checkout) -> str:
    record = checkout.record
    if record.fork_number:
        return (
            f"The branch {record.branch} is a copy of pull request {record.fork_number}, which goes into "
            f"origin/{record.base}. It is closed or from a fork, so this task has no connections or open network."
        )
    text = f"You are on {'the existing' if record.start else 'your own'} branch {record.branch}."
    text += f" Its base is origin/{record.base}."
    if behind := checkout.standing.behind_base:
        text += f" That has {plural(behind, 'commit')} that you lack."
    if behind := checkout.standing.behind_remote:
        text += f" origin/{record.branch} has {plural(behind, 'commit')} that you lack: merge it before you push."
    return text


def _past_a_broken_base(caller: Caller, checkout: Checkout) -> str:
    if hands_on(caller.own_task):
        return "say so in your answer, which is accepted then"
    # This holds both before and after the first push, so that a push does not have the block sent again.
    if checkout.repo.forge and not checkout.record.start and caller.is_given("open_pull_request"):
        return "open the pull request with `draft` and say why or, once it is open, ask_person whether to fix them"
    return "ask_person whether to fix them"


def _how_to_deliver(caller: Caller, checkout: Checkout) -> str:
    if checkout.record.fork_number:
        return "Nothing can be pushed to that pull request. You can review it."
    if hands_on(caller.own_task):
        return "Your commits are handed to the tasks that follow yours. Do not push, unless your task says to."
    may_push = caller.is_given("push_branch")
    if checkout.record.start and checkout.repo.forge and may_push:
        return (
            "push_branch adds your commits to that branch and its pull request. Never rewrite commits that are pushed."
        )
    if checkout.repo.forge and caller.is_given("open_pull_request"):
        later = " After that, push_branch updates it." * may_push
        return f"Deliver a change with open_pull_request, unless told otherwise.{later}"
    return "Your answer carries the patch." + " Call push_branch only if you were asked to push." * may_push
