"""Checking the names of repositories and branches, and naming new branches."""

import re
import unicodedata
from collections.abc import Collection

from router.failures import Refused
from router.text import did_you_mean

COMMIT = "[0-9a-f]{40}"
BRANCH = re.compile(r"(?!.*(\.\.|\.lock(/|$)|\.$|@\{)|HEAD$)\w[\w.+@#=,-]*(/[\w+@#=,-][\w.+@#=,-]*)*")
OWN_PREFIX = "crewline/"
SLUG_CHARACTERS = 40
MAX_NUMBER = 2**31 - 1


def check_repo(name: str, usable: Collection[str]) -> None:
    """A repository that is closed to this space gets the same answer as one that does not exist."""
    if name not in usable:
        known = f"There are: {', '.join(usable)}." if usable else "None is open here; `[repos.NAME]` adds one."
        raise Refused(f"There is no repository {name[:60]}.{did_you_mean(name, usable)} {known}")


def check_branch(branch: str) -> None:
    if len(branch) > 200 or not BRANCH.fullmatch(branch):
        raise Refused(f"{branch[:200]!r} is not a usable branch name. Use letters, digits, dashes and slashes.")


def pull_request_number(typed: str) -> int:
    found = re.fullmatch(r"[#!]?([0-9]{1,10})[.,]?", typed.strip())
    if not (found and 0 < int(found[1]) <= MAX_NUMBER):
        raise Refused(f"{typed[:60]!r} is not the number of a pull request. Write it like `pr:12`.")
    return int(found[1])


def own_branch(task_id: int, title: str) -> str:
    """Such as `crewline/12-fix-the-rate-parser`."""
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall("[a-z0-9]+", plain))
    if len(slug) > SLUG_CHARACTERS:
        slug = slug[: SLUG_CHARACTERS + 1].rsplit("-", 1)[0]
    return f"{OWN_PREFIX}{task_id}-{slug or 'task'}"
