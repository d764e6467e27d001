"""What GitHub's rulesets allow on a branch."""

import re
from contextlib import suppress

from agents.forges.api import Api
from agents.forges.backend import segment
from agents.forges.errors import Forbidden
from agents.forges.protocol import NotFound, Pattern, PushRules, Subject
from router.http.client import Json

STOPS_ANY_PUSH = {"required_signatures", "required_status_checks", "required_deployments", "merge_queue"}
PATTERN_RULES: dict[str, Subject] = {
    "branch_name_pattern": "branch name",
    "commit_message_pattern": "commit message",
    "commit_author_email_pattern": "author's address",
    "committer_email_pattern": "committer's address",
}
AS_REGEX = {"starts_with": "^{}", "ends_with": "{}$", "contains": "{}"}


class Rulesets:
    def __init__(self, api: Api, path: str) -> None:
        self._api, self._path = api, path

    async def stop_a_push(self, branch: str, exists: bool) -> bool:
        for rule in await self._rules(branch):
            if await self._stops_a_push(rule, exists):
                return True
        return False

    async def about_commits(self, branch: str) -> PushRules:
        rules = await self._rules(branch)
        sizes = [rule["parameters"]["max_file_size"] for rule in rules if rule["type"] == "max_file_size"]
        return PushRules(
            tuple(_pattern_of(rule) for rule in rules if rule["type"] in PATTERN_RULES),
            max_file_bytes=min(sizes, default=0) << 20,
            no_merges=any(rule["type"] == "required_linear_history" for rule in rules),
        )

    async def _rules(self, branch: str) -> list[Json]:
        """They include those that the token may bypass."""
        with suppress(Forbidden, NotFound):  # Some plans and older servers have no rulesets.
            return await self._api.all(f"{self._path}/rules/branches/{segment(branch)}")
        return []

    async def _stops_a_push(self, rule: Json, exists: bool) -> bool:
        """A bypass counts only for the rules about who may push. crewline uses none to skip reviews or checks."""
        if rule["type"] == ("update" if exists else "creation"):
            return not await self._may_bypass(rule["ruleset_id"])
        if exists:
            return rule["type"] in (*STOPS_ANY_PUSH, "pull_request")
        return rule["type"] in STOPS_ANY_PUSH and not rule.get("parameters", {}).get("do_not_enforce_on_create")

    async def _may_bypass(self, ruleset: int) -> bool:
        with suppress(Forbidden, NotFound):
            found = await self._api.get(f"{self._path}/rulesets/{int(ruleset)}")
            return found.get("current_user_can_bypass") in ("always", "exempt")
        return False


def _pattern_of(rule: Json) -> Pattern:
    given = rule["parameters"]
    form = AS_REGEX.get(given["operator"])
    regex = form.format(re.escape(given["pattern"])) if form else given["pattern"]
    return Pattern(PATTERN_RULES[rule["type"]], regex, forbidden=bool(given.get("negate")))
