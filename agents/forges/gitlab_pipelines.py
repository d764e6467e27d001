"""The CI of a commit on GitLab."""

from contextlib import suppress

from agents.forges.api import Api
from agents.forges.backend import segment
from agents.forges.protocol import Check, CheckState, NotFound, overall
from router.http.client import Json

STATES: dict[str, CheckState] = {"success": "passed", "failed": "failed", "canceled": "failed"}


class Pipelines:
    def __init__(self, api: Api, path: str) -> None:
        self._api, self._path = api, path

    async def checks(self, commit: str) -> list[Check]:
        pipelines = await self._of_merge_requests(commit)
        jobs: list[Json] = []
        for tested in dict.fromkeys([commit, *(segment(pipeline["sha"]) for pipeline in pipelines)]):
            jobs += await self._api.all(f"{self._path}/repository/commits/{tested}/statuses")
        latest = {(job["ref"], job["name"]): job for job in sorted(jobs, key=lambda job: job["id"])}
        checks = [_job_check(job) for job in latest.values() if _counts(job)]
        # A pipeline has no jobs if its file is invalid, and none that are listed here if it runs in a fork.
        state = overall(checks)
        for pipeline in pipelines:
            if pipeline["status"] != "skipped" and (
                not state or (pipeline["status"] == "failed" and state != "failed")
            ):
                checks.append(_pipeline_check(pipeline))
        return checks

    async def _of_merge_requests(self, commit: str) -> list[Json]:
        """The latest pipeline of each open merge request at this commit, unless it is still an earlier commit's."""
        found = []
        for item in await self._api.all(f"{self._path}/repository/commits/{commit}/merge_requests"):
            if item["state"] == "opened" and item["sha"] == commit:
                pipeline = (await self._api.get(f"{self._path}/merge_requests/{item['iid']}")).get("head_pipeline")
                if pipeline and (pipeline["sha"] == commit or await self._runs_on_a_merge_of(pipeline, commit)):
                    found.append(pipeline)
        return found

    async def _runs_on_a_merge_of(self, pipeline: Json, commit: str) -> bool:
        """A merged results pipeline does, and its jobs report on that merge."""
        if pipeline["ref"].startswith("refs/merge-requests/") and pipeline["ref"].endswith("/merge"):
            with suppress(NotFound):  # A fork's merge is in the fork.
                merge = await self._api.get(f"{self._path}/repository/commits/{segment(pipeline['sha'])}")
                return commit in merge["parent_ids"]
        return False


def _counts(job: Json) -> bool:
    return job["status"] == "success" or not (job["status"] == "skipped" or job["allow_failure"])


def _job_check(job: Json) -> Check:
    state = STATES.get(job["status"], "pending")
    return Check(f"job-{job['id']}", job["name"], state, job["target_url"] or "", job["description"] or job["status"])


def _pipeline_check(pipeline: Json) -> Check:
    state, summary = STATES.get(pipeline["status"], "pending"), pipeline["yaml_errors"] or pipeline["status"]
    return Check(f"pipeline-{pipeline['id']}", "pipeline", state, pipeline["web_url"], summary)
