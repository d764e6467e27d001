"""What a forge says of a pull request, as plain text for an agent. All of it is untrusted."""

from collections.abc import Sequence
from typing import Literal

from agents.forges.protocol import Check, Comment, Forge, PullRequest, Verdict, overall
from router.failures import Refused
from router.inbox import timestamp
from router.text import clipped, duration

COMMENT_CHARACTERS, LOG_CHARACTERS, MAX_LOGS = 8000, 6000, 3


def heading(pull: PullRequest, now: float) -> str:
    state = ", ".join(filter(None, [pull.state, "draft" * pull.draft, "from a fork" * pull.from_fork]))
    notes = [state, f"by {pull.author}" + ", which is this team" * pull.ours, f"{pull.branch} into {pull.base}"]
    notes += [f"opened {duration(now - pull.created_at)} ago"] if pull.created_at else []
    return f"{pull.number}: {pull.title} ({'; '.join(notes)}) {pull.url}"


def ci(found: Sequence[Check]) -> str:
    """Empty if nothing has reported."""
    is_partial = overall(found) == "passed" and any(check.others_unseen for check in found)
    return "passed as far as the token can see" if is_partial else overall(found) or ""


def standing(found: Sequence[Check], comments: Sequence[Comment]) -> str:
    return f"CI: {ci(found) or 'no result'}. Review: {verdict(comments).replace('_', ' ') or 'no verdict'}."


def comment(said: Comment) -> str:
    who = "you" if said.ours else said.author + ("" if said.can_write else ", who has no write access")
    place = f", on {said.path}" + (f" line {said.line}" if said.line else "") if said.path else ""
    verdict = f", {said.verdict.replace('_', ' ')}" if said.verdict else ""
    about = f"Comment {said.id} by {who}, at {timestamp(said.created_at)}{place}{verdict}"
    # Each line is quoted, so that a stranger's comment cannot pass a part of itself off as a reviewer's.
    return "\n> ".join([f"{about}:", *clipped(said.body, COMMENT_CHARACTERS).splitlines()])


def verdict(comments: Sequence[Comment]) -> Verdict | Literal[""]:
    """Each reviewer's last word counts, and one objection outweighs any approvals."""
    last = {said.author: said.verdict for said in comments if said.verdict and said.can_write}
    return "changes_requested" if "changes_requested" in last.values() else "approved" if last else ""


async def checks(forge: Forge, found: Sequence[Check]) -> list[str]:
    """With the end of the log of the first few that failed."""
    texts, logs_left = [], MAX_LOGS
    for check in found:
        texts.append(f"CI job {check.name}: {check.state}. {check.summary} {check.url}".strip())
        if check.state == "failed" and (logs_left := logs_left - 1) >= 0:
            try:
                log = (await forge.log(check))[-LOG_CHARACTERS:]
            except Refused as refusal:
                log = f"[It could not be read: {refusal}]"
            texts.append(f"The end of its log:\n{log}" if log else "The forge has no log of it.")
    unseen = "The token cannot read other Apps' checks, so there may be more."
    return texts + [unseen] * any(check.others_unseen for check in found)
