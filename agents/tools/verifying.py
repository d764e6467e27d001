"""The end of a pull request's description: what the runtime has seen for itself."""

import re
from functools import partial

from agents.forges.protocol import PullRequest
from agents.repos import diffs
from agents.repos.checkout import Checkout
from agents.repos.diffs import Diff
from agents.tools.checks import CheckResult
from agents.tools.tool import Caller
from router.failures import Refused
from router.markdown.quoting import code

VERIFIED, NOT_VERIFIED = "Verified by crewline", "Not verified. What crewline saw"
SECTION = re.compile(rf"^\*\*(?:{VERIFIED}|{re.escape(NOT_VERIFIED)})\*\* at .*\n\s*(?:\n- .*)+", re.MULTILINE)
HIDING = {"<!--": "-->", "<details": "</details"}
"""One that is left open would hide the results that follow the description."""


def check_description(body: str) -> None:
    body = body.lower()
    has_heading = VERIFIED.lower() in body or NOT_VERIFIED.lower() in body
    if has_heading or any(body.rfind(start) > body.rfind(end) for start, end in HIDING.items()):
        raise Refused(
            f'Take "{VERIFIED}", "{NOT_VERIFIED}" and any unclosed <!-- or <details> out of `body`. '
            "The results are added for you."
        )


async def results(caller: Caller, checkout: Checkout, commit: str, checked: CheckResult) -> str:
    """In Markdown, for all that the branch changes."""
    diff = await checkout.diff(commit)
    heading = VERIFIED if checked.checks and not checked.failing else NOT_VERIFIED
    lines = [f"**{heading}** at {code(commit[:12])}, without the model:", ""]
    lines += [
        f"- {code(check)} **fails** after this change. It failed before it too, at {code(diff.start[:12])}, "
        "though perhaps in other ways."
        for check in checked.failing
    ]
    for check in checked.checks:
        is_own = check == checkout.repo.settings.check
        lines.append(
            await _before_and_after(caller, checkout, diff) if is_own else f"- {code(check)} passed after this change."
        )
    if not (checked.checks or checked.failing):
        lines.append("- No check is configured, so nothing was run.")
    elif checkout.repo.settings.setup and checkout.set_up_at not in (diff.start, commit):
        lines.append("- The set-up step ran on an earlier commit, so anything that it builds may be out of date.")
    tests = await diffs.changed_tests(checkout.repo.mirror.git, diff)
    listed = ", ".join(map(code, tests[:10])) + (f", and {len(tests) - 10} more" if tests[10:] else "")
    lines.append(
        f"- Test files were changed: {listed}." if tests else "- No test files were changed, going by their names."
    )
    return "\n".join(lines)


async def _before_and_after(caller: Caller, checkout: Checkout, diff: Diff) -> str:
    """The repository's check is run without the change only once for each base commit."""
    check = checkout.repo.settings.check
    passed, failed = (
        f"- {code(check)} {then} before this change, at {code(diff.start[:12])}, and passed after it."
        for then in ("passed", "failed")
    )
    if known := next((line for line in (passed, failed) if line in checkout.record.verified), ""):
        return known
    run = partial(caller.workplace.run, check, caller.principal, checkout)
    return passed if await checkout.passed_before(diff, run) else failed


async def update_description(checkout: Checkout, pull: PullRequest) -> None:
    """Put in the results for the commit that is on the branch now. What people have written there is kept."""
    record, refs = checkout.record, checkout.repo.mirror.latest
    if refs and f"** at {code(refs.tip(record.branch)[:12])}," in record.verified:
        body = SECTION.sub(lambda _: record.verified, pull.body, count=1)
        if body != pull.body:
            await checkout.repo.require_forge().describe(pull.number, body)
