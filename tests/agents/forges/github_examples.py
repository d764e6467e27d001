"""GitHub's own examples are understood. With `CREWLINE_FORGE_SPECS` set, give pytest this file by name."""

import json

from agents.forges.protocol import Event
from tests.agents.forges.test_github import signed
from tests.standins.base import json_response
from tests.standins.forge_specs import resolved, spec
from tests.support.gitea import WEBHOOK_SECRET


async def test_githubs_own_examples_of_webhooks_are_understood(on_github, connect):
    for name, examples in spec("github-webhooks.json").items():
        for example in examples:
            project = example.get("repository", {}).get("full_name", "acme/api")
            forge = connect(on_github.settings(url=f"{on_github.origin}/{project}", webhook_secret=WEBHOOK_SECRET))
            event = forge.event(*signed(json.dumps(example).encode()))
            if name.startswith("pull_request"):
                assert event == Event((example["pull_request"]["number"],))
            elif name.startswith(("check", "workflow_run", "workflow_job", "status")):
                assert event.commit == example.get(name, example).get("head_sha", example.get("sha")) != ""
            elif name == "push":
                assert bool(event.branch) == example["ref"].startswith("refs/heads/")


async def test_githubs_own_examples_of_answers_are_understood(on_github, connect):
    def example(path):
        answer = resolved(spec("github-openapi.json")["paths"][path]["get"]["responses"]["200"])
        first = resolved(next(iter(answer["content"]["application/json"]["examples"].values())))
        return lambda *_: json_response(first["value"])

    on_github.check = lambda *_: []
    on_github.routes = [
        (method, path, pattern, example(path))
        for method, path, pattern, _ in on_github.routes
        if method == "GET" and not path.endswith("/logs")
    ]
    forge = connect(on_github.settings())
    pull = await forge.pull_request(1347)
    assert (pull.number, pull.branch, pull.from_fork) == (1347, "new-topic", False)
    assert [each.number for each in await forge.pull_requests("merged")] == [1347]
    assert {(c.author, c.can_write, c.verdict, c.path) for c in await forge.comments(1347)} == {
        ("octocat", True, None, ""),
        ("octocat", True, "approved", ""),
        ("octocat", True, None, "file1.txt"),
    }
    assert [check.state for check in await forge.checks(pull.commit)] == ["passed"] * 3
    assert (await forge.rights()).default_branch == "master"
    await forge.check_push("master")
