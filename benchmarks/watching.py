"""What watching pull requests takes of GitHub's rate limit: `python -m benchmarks.watching`.

The real client polls the stand-in on a simulated clock, so these are counts, and no machine's speed is in them.
"""

import asyncio
import itertools
import time
from collections import Counter
from dataclasses import dataclass
from unittest.mock import patch

from agents.config.forges import ForgeSettings
from agents.forges import make_forge
from tests.standins.github import GitHubStandIn


@dataclass
class Usage:
    refused: int
    most_in_an_hour: int
    """Of the requests that count against the limit."""
    most_in_a_minute: int
    """Of all requests."""
    mean_minutes: float
    """Between two polls of one pull request."""


async def watch(watched, hours, *, app, busy, limit=5000):
    """In a `busy` repository, someone pushes and someone comments every minute."""
    now = start = time.time()
    with patch.object(time, "time", lambda: now):
        async with GitHubStandIn({}) as github:
            github.limit = limit
            for number in range(watched):
                await github.run_job(await github.commit(f"work-{number}", {"app.py": str(number)}), "passed")
                await github.open(f"work-{number}")
            forge = make_forge("api", ForgeSettings(**(github.app_settings() if app else github.settings())))
            by_minute, most, polls = Counter(), 0, 0
            for number in itertools.cycle(github.pulls):
                while wait := forge.poll_wait():
                    now += wait
                if now >= start + hours * 3600:
                    break
                if (minute := (now - start) // 60) not in by_minute and busy:
                    await github.commit("main", {"other.py": str(minute)})
                    await github.comment(number, "One more thing")
                github.requests.clear()
                await forge.checks((await forge.pull_request(number)).commit)
                await forge.comments(number)
                by_minute[minute] += len(github.requests)
                most, polls = max(most, github.used), polls + 1
            await forge.close()
    assert github.violations == []
    return Usage(github.throttled, most, max(by_minute.values()), round(hours * 60 * watched / polls, 1))


async def main():
    for watched, app, busy in ((500, False, False), (500, False, True), (500, True, True), (50, True, True)):
        usage = await watch(watched, 3, app=app, busy=busy)
        print(f"{watched} watched, {'App' if app else 'token'}, {'busy' if busy else 'quiet'}: {usage}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
