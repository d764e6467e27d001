"""`doctor` and `init` try a repository as work would, on a real Gitea and a real sshd."""

import pytest

from bot.config import loading
from bot.setup import repos
from tests.agents.repos.test_repos import git
from tests.bot.setup.test_init import at_a_terminal  # noqa: F401
from tests.standins.base import until
from tests.support.sshd import known_hosts, new_key, sshd


@pytest.fixture
def examine(tmp_path):
    async def examine(**tables):
        """Each repository's findings, as lines."""
        findings = await repos.check(loading.parse({"repos": tables}, tmp_path / "crewline.toml", {}))
        lines = {name: [] for name in tables}
        for found in findings:
            lines[found.subject.removeprefix("Repository ")].append(f"{found.state}: {found.detail} Fix: {found.fix}")
        return lines

    return examine


async def test_doctor_tries_each_repository_and_its_tokens_rights(examine, gitea, tmp_path):
    hosted = await gitea()
    before = await hosted.refs()
    git(tmp_path, "init", "-q", "empty")
    found = await examine(
        sound=hosted.settings(),
        reader=await hosted.read_only(),
        narrow=hosted.settings(token=await hosted.new_token(["write:repository", "read:user"])),
        expired=hosted.expired(),
        missing=hosted.settings(url=hosted.url.replace(".git", "-gone.git")),
        branch=hosted.settings(branch="trunk"),
        api=hosted.settings(forge="gitlab"),
        folder={"url": str(tmp_path / "nowhere")},
        empty={"url": str(tmp_path / "empty")},
    )
    assert [line.split(":")[0] for line in found["sound"]] == ["ok", "ok"] and "as bot" in found["sound"][1]
    assert found["reader"][0].startswith("warning: It can be read, but not pushed to")
    assert "Fix: Its account needs write access" in found["reader"][1]
    assert found["narrow"][1] == "warning: The token cannot read comments. Fix: Give it the scope write:issue."
    for name, fix in {
        "expired": "`token`",
        "missing": "`url`",
        "branch": "`branch`",
        "api": "`api_url`",
        "folder": "`url`",
        "empty": "Push one",
    }.items():
        state, advice = found[name][-1].split(":")[0], found[name][-1].partition(" Fix: ")[2]
        assert state == "failed" and fix in advice and f"[repos.{name}]" in advice, found[name]
    assert await hosted.refs() == before and hosted.token not in str(found)


async def test_doctor_tells_an_unknown_ssh_server_from_a_refused_key(examine, make_origin, tmp_path):
    origin = make_origin(README="An API.\n")
    async with sshd(tmp_path) as (port, server):
        hosts, other = known_hosts(tmp_path / "hosts", port, tmp_path / "host"), new_key(tmp_path / "other")
        table = {"url": f"{server}{origin}", "ssh_key": "client", "known_hosts": str(hosts)}
        found = await examine(
            sound=table,
            unknown={"url": table["url"], "ssh_key": "client"},
            changed=table | {"known_hosts": str(known_hosts(tmp_path / "stale", port, other))},
            refused=table | {"ssh_key": "other"},
        )
    assert found["sound"] == ["ok: It can be read, and a dry run of a push passed. Fix: "]
    for name, fix in {"unknown": "`known_hosts`", "changed": "`known_hosts`", "refused": "`ssh_key`"}.items():
        (line,) = found[name]
        assert line.startswith("failed") and fix in line.partition(" Fix: ")[2]


async def test_init_adds_a_repository_once_it_has_tried_it(real, at_a_terminal, gitea):  # noqa: F811
    hosted, person = await gitea(), await at_a_terminal()
    for question, text in [
        ("Anthropic API key", ""),
        ("Which of", ""),
        ("Its clone address", hosted.url),
        ("Its forge", "gittea"),
        ("Its forge", "Forgejo"),
        ("Access token", "a-mistyped-token"),
        ("Enter it again?", ""),
        ("Its clone address", hosted.url),
        ("Its forge", "gitea"),
        ("Access token", hosted.token),
        ("A command that must pass", "make test"),
        ("Serve the dashboard", "n"),
    ]:
        await person.answer(question, text)
    await until(lambda: "crewline run " in person.screen)
    assert await real.process.wait() == 0
    added = loading.load(real.path, {}).repos[hosted.name]
    assert (added.forge_kind, added.token.get_secret_value(), added.check) == ("gitea", hosted.token, "make test")
    assert "knows crewline as bot" in person.screen
    assert hosted.token not in person.screen and "mistyped" not in person.screen
