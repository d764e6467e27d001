"""The check runs of a commit on GitHub."""

from collections.abc import Iterable
from contextlib import suppress

from agents.forges.api import Api
from agents.forges.errors import Forbidden
from agents.forges.protocol import Check, CheckState, NotFound
from router.http.client import Json
from router.text import clipped

# A run that waits for a person's approval is not a failure that new code could fix.
CONCLUSIONS: dict[str | None, CheckState] = {
    None: "pending",
    "action_required": "pending",
    "success": "passed",
    "neutral": "passed",
}


class CheckRuns:
    def __init__(self, api: Api, path: str) -> None:
        self._api, self._path = api, path
        self.only_actions = False
        """A fine-grained token cannot read check runs, but can read the jobs of Actions."""

    async def of(self, commit: str) -> list[Check]:
        if not self.only_actions:
            try:
                return await self._check_runs(commit)
            except Forbidden:
                pass
        current, _ = await self._workflow_runs(commit)
        self.only_actions = True
        checks = []
        for run in current:
            jobs = await self._api.all(f"{self._path}/actions/runs/{run['id']}/jobs", "jobs")
            # A run has no jobs while it waits, or if its file is invalid.
            checks += _checks([("job", job) for job in jobs] or [("run", run)])
        return checks

    async def _check_runs(self, commit: str) -> list[Check]:
        runs = await self._api.all(f"{self._path}/commits/{commit}/check-runs", "check_runs")
        jobless = []
        with suppress(Forbidden, NotFound):
            current, earlier = await self._workflow_runs(commit)
            replaced = {run["check_suite_id"] for run in earlier}
            runs = [run for run in runs if _suite(run) not in replaced]
            # A workflow has no check runs while it waits, or if it failed at start-up.
            started = set(map(_suite, runs))
            jobless = [("run", run) for run in current if run["check_suite_id"] not in started]
        # The check run of an Actions job has the job's id.
        found = [("job" if (run["app"] or {}).get("slug") == "github-actions" else "check", run) for run in runs]
        return _checks(found + jobless)

    async def _workflow_runs(self, commit: str) -> tuple[list[Json], list[Json]]:
        """The current runs, and those that a later one has replaced, as when a pull request's title is edited."""
        runs = await self._api.all(f"{self._path}/actions/runs", "workflow_runs", head_sha=commit)
        latest = {(run["workflow_id"], run["event"]): run["id"] for run in sorted(runs, key=lambda run: run["id"])}
        current = set(latest.values())
        return [run for run in runs if run["id"] in current], [run for run in runs if run["id"] not in current]


def _suite(check_run: Json) -> int | None:
    suite: int | None = (check_run["check_suite"] or {}).get("id")
    return suite


def _checks(runs: Iterable[tuple[str, Json]]) -> list[Check]:
    return [
        Check(
            f"{kind}-{run['id']}",
            run.get("name") or "workflow",
            CONCLUSIONS.get(run["conclusion"], "failed"),
            run["html_url"] or "",
            _summary(run),
        )
        for kind, run in runs
        if run["conclusion"] != "skipped"
    ]


def _summary(run: Json) -> str:
    output = run.get("output") or {}
    told = "\n".join(filter(None, (output.get("title"), output.get("summary"), output.get("text"))))
    return clipped(told, 4000) or (run["conclusion"] or run["status"]).replace("_", " ")
