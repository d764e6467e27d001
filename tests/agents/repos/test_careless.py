"""Pull requests when the model is careless, or people get in between. On a real Gitea."""

import pytest

from tests.agents.repos.test_repos import commit_to, git
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN
from tests.support.jobs import asked

pytestmark = pytest.mark.usefixtures("bubblewrap")
BRANCH = "crewline/1-raise-it"
OPEN = Call("open_pull_request", title="Raise the limit", body="It was low.")
PUSH = Call("push_branch")


def bash(command):
    return Call("bash", command=command)


def results(model, count):
    return [result["content"] for result in model.requests[-1].results[-count:]]


async def test_a_pull_request_stays_true_through_follow_ups_and_takes_no_push_once_merged(crew, chat, model, gitea):
    forge = await gitea({"rate.py": "LIMIT = 1\n"})
    stray = bash("git checkout -qb mine; echo 'LIMIT = 2' > rate.py")
    model.on("raise it", Call("checkout", repo="api"), stray, OPEN, OPEN, "Opened.")
    model.on("add a test", Call("checkout", repo="api", branch="main"), bash("echo x > test_rate.py"), OPEN, "Added.")
    model.on("make it four", bash("echo 'LIMIT = 4' > rate.py"), PUSH, PUSH, "Too late.")
    await crew.start(repos={"api": forge.settings(check="echo >> ../runs; ! grep -q 1 rate.py")})
    chat.command(ANN, "/task raise it")
    chat.press(ADMIN, await asked(chat, "Open a pull request"), "Approve")
    answer = await chat.wait_for("Opened.")
    assert "/pulls/1 is open already" in results(model, 1)[0]

    (pull,) = await forge.pull_requests()
    await forge.call("PATCH", f"{forge.path}/pulls/1", {"body": f"{pull['body']}\n\nRita's note."})
    await crew.quiet()
    chat.reply(ANN, "Please add a test.", answer, mention=True)
    request = await asked(chat, "approve 1.2 or")
    assert f"{BRANCH} of api, which updates" in request.text and "Test files were changed" in request.text
    chat.press(ADMIN, request, "Approve")
    await chat.wait_for("Added.")
    assert "It has that title and description." in results(model, 1)[0]
    (pull,), head = await forge.pull_requests(), await forge.head(BRANCH)
    facts = ("It was low.", f"at `{head[:12]}`", "failed before", "changed: `test_rate.py`", "Rita's note.")
    assert [pull["body"].count(fact) for fact in facts] == [1] * 5 and "No test files" not in pull["body"]
    (runs,) = (crew.folder / "workspace").glob("**/runs")
    assert runs.read_text() == "\n" * 3  # Once without the change, and once for each push.

    await crew.quiet()
    chat.reply(ANN, "Now make it four.", answer, mention=True)
    request = await asked(chat, "approve 1.3 or")
    await forge.merge(1)
    chat.press(ADMIN, request, "Approve")
    await chat.wait_for("Too late.")
    assert all("1 is merged" in text and "open_pull_request" in text for text in results(model, 2))
    assert (await forge.head(BRANCH), await crew.db.value("SELECT count(*) FROM requests")) == (head, 3)


async def test_a_commit_that_a_person_has_taken_off_the_branch_does_not_come_back(crew, chat, model, make_origin):
    origin = make_origin(**{"rate.py": "LIMIT = 1\n"})
    model.on("raise it", bash("echo 2 > rate.py; echo x > leaked"), PUSH, "Pushed.")
    model.on("go on", bash("ls; git status --short"), "Looked.")
    await crew.start(repos={"api": {"url": str(origin)}})
    chat.command(ANN, "/task repo:api raise it")
    chat.press(ADMIN, await asked(chat, "Push commit"), "Approve")
    answer = await chat.wait_for("Pushed.")
    git(origin, "checkout", "-qB", BRANCH, "main")
    commit_to(origin, {"rate.py": "2\n"})
    git(origin, "checkout", "-q", "main")
    await crew.quiet()
    chat.reply(ANN, "go on", answer, mention=True)
    await chat.wait_for("Looked.")
    assert results(model, 1) == ["rate.py\n"]
