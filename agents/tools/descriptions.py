"""A pull request's description: the teammate's text, and under it a footer that a rewrite keeps."""

import hashlib
import re
from dataclasses import dataclass
from typing import Self

from agents.board import requests
from agents.forges.backend import DRAFT_MARKS
from agents.forges.protocol import Forge, PullRequest
from agents.tools import verifying
from agents.tools.approvals import in_full
from agents.tools.tool import Caller
from router.failures import Refused
from router.markdown.quoting import code
from router.text import one_line, redact

CREDIT = re.compile(r"^---\n\nRequested by .*, as crewline's task \d+\.$", re.MULTILINE)
NOT_OURS = "crewline did not open the pull request, so it cannot change its title or description."


@dataclass(frozen=True, slots=True)
class Description:
    """The part that the teammate writes."""

    title: str
    body: str
    ready: bool = False
    """Whether a draft is to be marked ready for review."""

    @classmethod
    def checked(cls, title: str, body: str, *, ready: bool = False) -> Self:
        if not (title := redact(one_line(title, 200))):
            raise Refused("The title is empty.")
        if CREDIT.search(body):
            raise Refused('Take the line "Requested by" out of `body`, with all that follows it. It is added for you.')
        verifying.check_description(body)
        return cls(title, redact(body).strip(), ready)

    @property
    def for_approval(self) -> str:
        return in_full(f"{self.title}\n\n{self.body}")

    def with_footer(self, caller: Caller, verified: str) -> str:
        credit = f"Requested by {code(one_line(caller.origin.label))}, as crewline's task {caller.own_task.id}."
        return f"{self.body}\n\n---\n\n{credit}\n\n{verified}"

    def marks_ready(self, pull: PullRequest) -> bool:
        return self.ready and pull.draft and pull.ours

    def is_on(self, pull: PullRequest) -> bool:
        return self.title in (pull.title, bare_title(pull)) and self.body == _split(pull)[0]


def bare_title(pull: PullRequest) -> str:
    """A draft's title may begin with `Draft: ` or `WIP: `."""
    return DRAFT_MARKS.sub("", pull.title) if pull.draft else pull.title


def fingerprint(pull: PullRequest) -> str:
    """Of the text that a rewrite would replace."""
    return hashlib.sha256(f"{pull.title}\n{_split(pull)[0]}".encode()).hexdigest()


async def is_as_approved(caller: Caller, pull: PullRequest) -> bool:
    """Whether its title and description are still those that one of the task's approvals showed."""
    shown = Description(bare_title(pull), _split(pull)[0]).for_approval
    asked = await requests.of_task(caller.services.db, caller.own_task.id)
    return any(request.state == "granted" and shown in request.text for request in asked)


async def rewrite(caller: Caller, forge: Forge, number: int, new: Description) -> str:
    """Returns a sentence for the teammate."""
    pull = await forge.pull_request(number)
    if not pull.ours:
        return NOT_OURS
    if new.is_on(pull):
        return "It has that title and description."
    if caller.approved and caller.approved.spec.replaces != fingerprint(pull):
        return (
            "Its title and description were not changed, because they were edited while the approval waited. Read them "
            "with read_pull_request before you try again."
        )
    await forge.describe(number, f"{new.body}\n\n{_split(pull)[1]}", new.title)
    return "Replaced its title and description."


def _split(pull: PullRequest) -> tuple[str, str]:
    """The teammate's text, and the footer with whatever people have added under it."""
    footer = CREDIT.search(pull.body) or verifying.SECTION.search(pull.body)
    start = footer.start() if footer else len(pull.body)
    return pull.body[:start].strip(), pull.body[start:]
